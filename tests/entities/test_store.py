"""Single cases of storing, folding and reading."""

import json

import pytest

from processors.entities import reader
from processors.entities.store import MAX_PUBLISHED_BYTES
from schemas.envelope import Claim, Envelope, Slice
from schemas.limits import MAX_RECORD_BYTES, MIB
from schemas.reads import FindEvents, GetEntity, ListEntities
from tests.engine.cluster import APP, START
from tests.entities.reference import time_text
from tests.entities.stores import StoreCluster, event, events_slice


def ids(events):
    return [each["eventId"] for each in events]


@pytest.mark.parametrize(
    ("first", "second", "properties"),
    [
        (("$set", {"a": 1}), ("$set", {"a": None}), {"a": None}),
        (("$unset", {"a": 0}), ("$set", {"a": 1}), {}),
        (("$delete", {}), ("$set", {"a": 1}), None),
    ],
)
def test_ties(first, second, properties):
    cluster = StoreCluster()
    cluster.post(*(event(name, "u", 5, values) for name, values in (first, second)))
    cluster.settle()
    entity = cluster.entity("u")
    assert (entity and entity["properties"]) == properties


def test_the_topic_has_each_change_and_nothing_else():
    cluster = StoreCluster()
    cluster.post(event("$unset", "u", 1, {"a": 0}), event("$set", "u", 5, {"a": 1}), event("buy", "u", 6), channel="c")
    cluster.post(event("$set", "u", 3, {"a": 0}), event("$set", "u", 7, {"b": 2}, id="x"), channel="c")
    cluster.post(event("$delete", "u", 8), event("$delete", "u", 9), channel="c")
    cluster.settle()
    shown = {"entityType": "user", "entityId": "u", "firstUpdated": time_text(1)}
    assert cluster.changes[APP] == [
        (("c", "user", "u"), shown | {"properties": {"a": 1}, "lastUpdated": time_text(5)}),
        (("c", "user", "u"), shown | {"properties": {"a": 1, "b": 2}, "lastUpdated": time_text(7)}),
        (("c", "user", "u"), None),
    ]


def test_replacing_the_only_event_gives_no_tombstone():
    cluster = StoreCluster()
    for value in (1, 2):
        cluster.post(event("$set", "u", 5, {"a": value}, id="x"))
        cluster.settle()
    assert [entity["properties"] for _, entity in cluster.changes[APP]] == [{"a": 1}, {"a": 2}]


def test_a_claim_goes_by_the_records_own_time_and_counts_once():
    cluster = StoreCluster(1)
    cluster.post(event("buy", "u", 1, id="first"))
    cluster.now -= 100  # the broker's clock steps back, while the partition's does not
    cluster.post(event("buy", "u", 1, id="older"))
    stored_at = cluster.now
    cluster.post(event("buy", "u", 1, id="newer"))
    cluster.append(0, Envelope([], [Claim(APP, "", stored_at, 1, ["older", "newer"], b"retry")]))
    cluster.append(0, Envelope([], [Claim(APP, "", stored_at + 500, 1, ["older", "newer"], b"retry")]))
    cluster.settle()
    assert ids(cluster.events()) == ["first", "newer"]


def test_a_retried_slice_does_not_undo_a_deletion():
    cluster = StoreCluster()
    bought = event("buy", "u", 1)
    cluster.post(bought, retry_id=b"once")
    cluster.delete(bought)
    cluster.post(bought, retry_id=b"once")
    cluster.settle()
    assert cluster.events() == []


def test_places_grow_within_a_partition_and_a_wrong_clock_does_not_stick():
    cluster = StoreCluster(2)

    def send(partition, name, place):
        cluster.append(partition, Envelope([events_slice([event("buy", name, 1, id=name)], places=place)]))

    send(0, "a", [1 << 62])
    send(0, "b", [-5])
    send(0, "c", [])
    cluster.now += 10_000
    send(0, "d", [cluster.now * 1000])
    send(1, "e", [cluster.now * 1000])
    send(1, "g", [cluster.now * 1000 + 9])
    send(0, "f", [cluster.now * 1000 + 5])
    cluster.settle()
    assert ids(cluster.events()) == list("abcdefg")


def test_malformed_events_are_rejected_and_the_others_are_stored_and_queried():
    cluster = StoreCluster(1)
    cluster.put_query("seen", "select eventId from events")
    cluster.put_query("gone", "select eventId from events_deleted")
    good, doomed = event("$set", "u", 1, {"a": 1}), event("buy", "u", 2)
    deep = json.loads("[" * 300 + "]" * 300)
    faults = [{"eventTime": "2020-01-01T00:00:00"}, {"eventTime": "soon"}, {"properties": []}, {"entityId": 7}]
    bad = [event("$set", "u", 3) | fault for fault in [*faults, {"properties": {"a": deep}}, {"channel": "c" * 300}]]
    cluster.append(0, Envelope([events_slice([*bad, good, {}, doomed])]))
    cluster.append(0, Envelope([Slice(APP, "events", "entityId", None, b"[{")]))
    cluster.append(0, Envelope([Slice(APP, "events_deleted", "entityId", None, b'[{"entityId": "u"}]')]))
    cluster.delete(doomed)
    cluster.run_for(1)
    assert cluster.events() == [good]
    assert cluster.rows("seen") == [{"eventId": each} for each in ids([good, doomed])]
    assert cluster.rows("gone") == [{"eventId": doomed["eventId"]}]
    assert [each["event"] for each in cluster.rejected] == [*bad, {}, None, {"entityId": "u"}]
    assert "eventTime" in cluster.rejected[0]["error"]


def test_numbers_keep_their_text_and_one_that_queries_cannot_hold_is_still_stored():
    cluster = StoreCluster(1)
    cluster.put_query("held", "select count(*) as n from events.win:time(1 hour)")
    cluster.post(event("$set", "u", 1, {"n": 1 << 70}))
    cluster.run_for(1)
    assert cluster.entity("u")["properties"] == {"n": 1 << 70}
    assert ["64 bits" in each["error"] for each in cluster.rejected] == [True]


def test_the_far_past_and_future_sort_and_any_bound_is_taken():
    cluster = StoreCluster()
    times = ["0001-01-01T00:00:00.000+23:59", "1969-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999-23:59"]
    cluster.post(*(event("$set", "u", 0) | {"eventTime": time} for time in reversed(times)))
    cluster.settle()
    assert [each["eventTime"] for each in cluster.events(start=-(1 << 63), until=(1 << 63) - 1)] == times
    assert cluster.entity("u", at=-1)["lastUpdated"] == times[1]


def test_an_entity_that_outgrows_a_record_is_still_read(new_cluster):
    cluster = new_cluster(1)
    properties = {f"p{number}": "x" * (MIB - 1000) for number in range(10)}
    events = [event("$set", "u", 1, {name: value}) for name, value in properties.items()]
    for each in events:
        cluster.post(each)
    cluster.retain(compress_properties=True)
    cluster.run_for(10_000)
    (node,) = cluster.nodes
    node.crash("wiped")
    assert cluster.entity("u")["properties"] == properties
    assert max(map(len, node.changelog.values())) < MAX_RECORD_BYTES // 2
    assert max(len(json.dumps(entity)) for _, entity in cluster.changes[APP]) < MAX_PUBLISHED_BYTES + 100
    assert cluster.compacted()["user", "u"]["properties"] is None
    for each in events[1:]:
        cluster.delete(each)
    cluster.settle()
    assert list(cluster.compacted()["user", "u"]["properties"]) == ["p0"]


def test_pages_are_bounded_in_bytes_and_in_work(monkeypatch):
    monkeypatch.setattr(reader, "PAGE_BYTES", 5000)
    monkeypatch.setattr(reader, "PAGE_WORK", 100)
    cluster = StoreCluster(1)
    cluster.post(*(event("$set", f"u{number}", number, {"a": "x" * 900}) for number in range(300)))
    cluster.settle()
    where = {"app": APP, "channel": ""}
    for read in (FindEvents(**where), ListEntities(**where, entity_type="user")):
        sizes = [len(page.items) for page in cluster.pages(read)]
        assert (sum(sizes), max(sizes)) == (300, 5)
    for read in (FindEvents(**where, entity_type="item"), ListEntities(**where, entity_type="user", required=["b"])):
        pages = list(cluster.pages(read))
        assert len(pages) >= 3 and not any(page.items for page in pages)


def test_the_past_takes_as_many_seeks_for_a_long_history_as_for_a_short_one():
    cluster = StoreCluster(1)
    for name, count in ("short", 10), ("long", 3000):
        cluster.post(*(event("$set", name, at, {f"p{at % 3}": at}) for at in range(count)))
    cluster.settle()
    cluster.stored()
    view = cluster.nodes[0].disk.view()
    scan, taken = view.scan, []
    view.scan = lambda *arguments: (taken.append(item) or item for item in scan(*arguments))

    def items_read(name, at):
        taken.clear()
        (item,) = reader.answer(view, GetEntity(app=APP, channel="", entity_type="user", entity_id=name, at=at)).items
        assert json.loads(item.text)["properties"] == {"p0": at - 2, "p1": at - 1, "p2": at}
        return len(taken)

    assert items_read("long", 2000) == items_read("short", 5) > 0


def test_a_view_does_not_see_later_writes(new_cluster):
    cluster = new_cluster(1)
    cluster.post(old := event("$set", "u", 1, {"a": 1}))
    cluster.settle()
    cluster.stored()
    view = cluster.nodes[0].disk.view()
    cluster.delete(old)
    cluster.post(new := event("$set", "u", 0, {"a": 2}))
    cluster.settle()
    assert cluster.events() == [new]
    assert [json.loads(item.text) for item in reader.answer(view, FindEvents(app=APP, channel="")).items] == [old]


def test_a_batch_makes_few_changelog_records():
    cluster = StoreCluster(1)
    cluster.post(*(event("$set", f"u{number}", START, {"a": 1, "b": 2}) for number in range(1000)))
    cluster.settle()
    assert len(cluster.compacted()) == 1000
    assert len(cluster.nodes[0].changelog) < 20
