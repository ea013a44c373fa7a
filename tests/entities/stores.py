"""A cluster in memory that is written to and read from as a gateway would."""

import json
from collections import defaultdict
from itertools import count

import msgspec

from processors.entities.reader import answer
from processors.runtime.disk import DiskMark, RocksDisk, open_database
from processors.state.store import Changes
from schemas.catalog import Change, Registration, Retention
from schemas.envelope import Claim, Envelope, Erasure, Slice
from schemas.event_store import DELETIONS_STREAM, EVENTS_STREAM, STORE_KEY
from schemas.reads import EventsById, FindEvents, GetEntity, ListEntities
from tests.engine.cluster import APP, START, Cluster, partition_for
from tests.entities.reference import time_text

_ids = count()


def event(name, entity_id, at, properties=None, *, id=None, type="user", **fields):
    return {
        "eventId": id or f"e{next(_ids)}",
        "event": name,
        "entityType": type,
        "entityId": entity_id,
        "properties": properties or {},
        "eventTime": time_text(at),
        "creationTime": time_text(START),
        **fields,
    }


def events_slice(events, app=APP, channel="", places=(), retry_id=None):
    text = msgspec.json.encode([each | {"channel": channel} if channel else each for each in events])
    return Slice(app, EVENTS_STREAM, STORE_KEY, retry_id, text, list(places))


class Rocks(RocksDisk):
    """With what the cluster needs of a disk in order to lose it, or put it back in time."""

    def write(self, changes):
        super().write(changes, DiskMark("", 0, 0))

    @property
    def values(self):
        return dict(self.scan(b"\0", b"~f"))  # all but the mark

    @values.setter
    def values(self, values):
        self.write(Changes(writes=dict.fromkeys(self.values) | values))


class StoreCluster(Cluster):
    """On RocksDB if it is given a folder."""

    def __init__(self, partitions=2, seed=None, crashes=0.0, folder=None):
        self._folder = folder
        self._databases = []
        self._places = count(START * 1000)
        self.changes = defaultdict(list)  # each app's entities topic
        super().__init__(partitions, seed, crashes)

    def new_disk(self):
        if self._folder is None:
            return super().new_disk()
        self._databases.append(open_database(self._folder / str(len(self._databases))))
        return Rocks(self._databases[-1])

    def flush(self):
        """Move what RocksDB has in memory to its files."""
        for database in self._databases:
            database.flush()

    def close(self):
        for database in self._databases:
            database.close()

    def publish(self, effects):
        super().publish(effects)
        for app, changes in effects.entities.items():
            self.changes[app] += [(tuple(json.loads(key)), text and json.loads(text)) for _, key, text in changes]

    def post(self, *events, app=APP, channel="", retry_id=None):
        """No two of the events may have one id and different partitions."""
        self.now += 1
        shares = defaultdict(list)
        for each in events:
            shares[partition_for(STORE_KEY, each, self.partitions)].append((each, next(self._places)))
        for number, share in shares.items():
            own, places = zip(*share, strict=True)
            self.append(number, Envelope([events_slice(own, app, channel, places, retry_id)]))
            claim = Claim(app, channel, self.now, number, [each["eventId"] for each in own])
            for other in set(range(self.partitions)) - {number}:
                self.append(other, Envelope([], [claim]))

    def delete(self, doomed, app=APP, channel=""):
        deletion = {"eventId": doomed["eventId"], "entityId": doomed["entityId"], "channel": channel}
        part = Slice(app, DELETIONS_STREAM, STORE_KEY, None, msgspec.json.encode([deletion]))
        self.append(partition_for(STORE_KEY, deletion, self.partitions), Envelope([part]))

    def erase(self, scope, app=APP, channel=""):
        for number in range(self.partitions):
            self.append(number, Erasure(app, scope, channel))

    def retain(self, app=APP, **rules):
        catalog = self.history.current
        proposal, cut = f"proposal-{catalog.version}", max(self.now, catalog.cut) + 1
        self.write_barriers(proposal)
        registration = Registration(1, retention=Retention(**rules) if rules else None)
        self.history.append(Change(proposal, catalog.version, cut, app, registrations={app: registration}))
        self.now = cut

    def pages(self, read):
        for node in self.nodes:
            node.write_disk()
            asked = read
            while True:
                yield (page := answer(node.disk.view(), asked))
                if page.reached is None:
                    break
                assert page.reached != asked.after
                asked = msgspec.structs.replace(read, after=page.reached)

    def read(self, kind, app=APP, channel="", **fields):
        items = [item for page in self.pages(kind(app=app, channel=channel, **fields)) for item in page.items]
        assert len({item.position for item in items}) == len(items)
        return [json.loads(item.text) for item in sorted(items, reverse=fields.get("newest_first", False))]

    def events(self, **fields):
        return self.read(FindEvents, **fields)

    def by_id(self, *ids, **fields):
        return self.read(EventsById, ids=list(ids), **fields)

    def entities(self, entity_type="user", **fields):
        return self.read(ListEntities, entity_type=entity_type, **fields)

    def entity(self, entity_id, entity_type="user", **fields):
        return next(iter(self.read(GetEntity, entity_type=entity_type, entity_id=entity_id, **fields)), None)

    def compacted(self, app=APP, channel=""):
        """What a consumer of the entities topic ends up with: {(type, id): entity}."""
        return {key[1:]: entity for key, entity in dict(self.changes[app]).items() if entity and key[0] == channel}
