"""Random writes, with crashes and restores among them, against plain lists."""

import random
from collections import defaultdict
from itertools import product

import pytest

from processors.entities import erasure, fold, heads, reader, retention, store
from tests.entities import reference
from tests.entities.stores import event

# Texts that run into each other if keys are merely joined, and some that are stored as digests.
IDS = ["a", "a\0", "ab", "é" * 40]
TYPES = ["b", "\0b", "t" * 70]
NAMES = ["", "p", "p\0", "q", "p\0\0q"]
STORES = [("a", ""), ("a", "b"), ("ab", "")]
TIMES = range(-3, 6)
MOMENTS = [None, *range(TIMES.start - 1, TIMES.stop + 1)]
FILTERS = {"entityType": "entity_type", "entityId": "entity_id", "event": "event", "targetEntityId": "target_entity_id"}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(store, "_SEGMENT_BYTES", 700)
    monkeypatch.setattr(store, "LARGE_BYTES", 200)
    monkeypatch.setattr(store, "_RUN_EVENTS", 3)
    monkeypatch.setattr(fold, "_REMEMBERED_UNSETS", 1)
    monkeypatch.setattr(heads, "CACHED_BYTES", 1500)
    monkeypatch.setattr(erasure, "STEP_KEYS", 2)
    monkeypatch.setattr(retention, "STEP_EVENTS", 3)
    monkeypatch.setattr(reader, "PAGE_WORK", 9)
    monkeypatch.setattr(reader, "_MERGED_TYPES", 2)


class History:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.draw = draw = random.Random(seed)
        self.lists = defaultdict(list)
        self.stores = draw.sample(STORES, draw.choice((1, 1, 3)))
        self.ids = draw.sample(IDS, draw.choice((1, 2, 4)))
        self.types = draw.sample(TYPES, draw.choice((1, 1, 3)))

    def new_event(self, id=None):
        draw = self.draw
        name = draw.choices(["$set", "$unset", "$delete", "buy", "view"], [8, 5, 1, 2, 1])[0]
        properties = {key: draw.choice((None, 1, "x", {"y": [2]})) for key in draw.sample(NAMES, draw.randrange(4))}
        target = {} if name in reference.TIES else {"targetEntityType": "item", "targetEntityId": draw.choice("xy")}
        made = event(name, draw.choice(self.ids), 0, properties, id=id, type=draw.choice(self.types), **target)
        return made | {"eventTime": reference.time_text(draw.choice(TIMES), draw.choice((0, 0, 330, -480)))}

    def write(self, *, removals):
        cluster, draw = self.cluster, self.draw
        app, channel = where = draw.choice(self.stores)
        kept, chance = self.lists[where], draw.random() if removals else 1
        if kept and chance < 0.3:
            cluster.delete(kept.pop(draw.randrange(len(kept))), app, channel)
        elif chance < 0.5:
            # Perhaps an id that this or another store holds, and perhaps twice in one slice.
            twice = [new := self.new_event(draw.choice(IDS)), self.new_event(new["eventId"])][: draw.choice((1, 2))]
            twice[-1]["entityId"] = new["entityId"]
            cluster.post(*twice, app=app, channel=channel)
            kept[:] = [*(each for each in kept if each["eventId"] != new["eventId"]), twice[-1]]
        elif chance < 0.53:
            scope = draw.choice(("app", "channels", "channel"))
            cluster.erase(scope, app, channel)
            for other in self.stores:
                if other == where or (other[0] == app and scope != "channel"):
                    self.lists[other].clear()
            if scope == "app":
                cluster.settle()
                cluster.changes[app].clear()
        else:
            batch = [self.new_event() for _ in range(draw.randint(1, 5))]
            cluster.post(*batch, app=app, channel=channel)
            kept += batch
        cluster.stir()

    def check_entities(self, windows):
        for (app, channel), entity_type, (start, until) in product(self.stores, self.types, windows):
            where = {"app": app, "channel": channel, "entity_type": entity_type}
            folded = reference.entities(self.lists[app, channel], start, until)
            required = self.draw.sample(NAMES, self.draw.choice((0, 0, 1, 2)))
            assert self.cluster.entities(**where, start=start, until=until, required=required, limit=2) == [
                entity
                for name, entity in sorted(folded.items())
                if name[0] == entity_type and set(required) <= set(entity["properties"])
            ]
            for entity_id in self.ids if start is None else ():
                at = None if until is None else until - 1
                assert self.cluster.entity(entity_id, **where, at=at) == folded.get((entity_type, entity_id))

    def check_topic(self):
        for where in self.stores:
            assert self.cluster.compacted(*where) == reference.entities(self.lists[where])

    def check_events(self):
        draw = self.draw
        for app, channel in self.stores:
            kept, where = self.lists[app, channel], {"app": app, "channel": channel}
            assert self.cluster.events(**where) == reference.found(kept)
            ids = [each["eventId"] for events in self.lists.values() for each in events]
            assert self.cluster.by_id(*ids, *IDS, **where, limit=7) == sorted(kept, key=lambda each: each["eventId"])
            for _ in range(12):
                sample = self.new_event()
                fields = {name: sample[name] for name in FILTERS if name in sample and draw.random() < 0.6}
                times = {name: draw.choice(MOMENTS) for name in ("start", "until") if draw.random() < 0.5}
                backwards = {"entityType", "entityId"} <= set(fields) and draw.random() < 0.5
                asked = {FILTERS[name]: value for name, value in fields.items()}
                found = self.cluster.events(**where, **times, **asked, newest_first=backwards, limit=draw.randint(1, 9))
                assert found == reference.found(kept, **times, **fields)[:: -1 if backwards else 1]


@pytest.mark.parametrize("seed", range(30))
def test_reads_and_the_topic_equal_the_reference(new_cluster, seed):
    history = History(new_cluster(1 + seed % 3, seed, crashes=0.1), seed)
    for _ in range(4):
        for _ in range(15):
            history.write(removals=True)
        history.cluster.settle()
        history.check_topic()
        history.check_entities([(None, None)])
    windows = [(history.draw.choice(MOMENTS), history.draw.choice(MOMENTS)) for _ in range(8)]
    history.check_entities([*product([None], MOMENTS), *windows])
    history.check_events()
    assert not history.cluster.rejected


@pytest.mark.parametrize("seed", range(20))
def test_retention_leaves_the_fold_as_it_is_whatever_arrives_later(new_cluster, seed):
    history = History(cluster := new_cluster(1 + seed % 2, seed, crashes=0.1), seed)
    for _ in range(5):
        rules = {"compress_properties": seed % 4 > 0, "remove_duplicates": history.draw.random() < 0.5}
        for app in {app for app, _ in history.stores}:
            cluster.retain(app, duration_ms=history.draw.choice((None, 1000)), **rules)
        for _ in range(8):
            history.write(removals=False)
        cluster.run_for(history.draw.choice((10, 10_000)))
        for (app, channel), entity_type in product(history.stores, history.types):
            expected = reference.entities(history.lists[app, channel])
            listed = {
                (entity_type, each["entityId"]): each
                for each in cluster.entities(entity_type, app=app, channel=channel)
            }
            assert _properties(listed) == {
                name: each for name, each in _properties(expected).items() if name[0] == entity_type
            }
            assert listed == {
                name: each for name, each in cluster.compacted(app, channel).items() if name[0] == entity_type
            }


@pytest.mark.parametrize("seed", range(10))
def test_compression_leaves_one_event_that_folds_to_the_same_entity(new_cluster, seed):
    history = History(cluster := new_cluster(2, seed, crashes=0.1), seed)
    for _ in range(20):
        history.write(removals=False)
    for app in {app for app, _ in history.stores}:
        cluster.retain(app, compress_properties=True)
    cluster.run_for(10_000)
    history.check_topic()
    history.check_entities([(None, None)])
    for app, channel in history.stores:
        sent, left = history.lists[app, channel], cluster.events(app=app, channel=channel)
        changers = [(each["entityType"], each["entityId"]) for each in left if each["event"] in ("$set", "$unset")]
        assert len(set(changers)) == len(changers) > 0
        assert _properties(reference.entities(left)) == _properties(reference.entities(sent))
        assert reference.found(left, event="buy") == reference.found(sent, event="buy")


@pytest.mark.parametrize("seed", range(10))
def test_expiry_leaves_what_a_filter_would(new_cluster, seed):
    history = History(cluster := new_cluster(2, seed, crashes=0.1), seed)
    for _ in range(3):
        for _ in range(20):
            history.write(removals=True)
        last_expired = history.draw.choice(TIMES)
        cluster.run_for(10_000)
        for app in {app for app, _ in history.stores}:
            cluster.retain(app, duration_ms=cluster.now + 1 - last_expired)
            cluster.settle()
            cluster.retain(app)
        for kept in history.lists.values():
            kept[:] = [
                each for each in kept if each["event"] in reference.TIES or reference.time_of(each) > last_expired
            ]
        cluster.settle()
        history.check_events()


def _properties(entities):
    return {name: entity["properties"] for name, entity in entities.items()}
