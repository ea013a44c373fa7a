"""Partitions over logs in memory, with a clock, a scheduler and crashes that a test drives."""

import json
import random
from collections import defaultdict
from itertools import islice

import msgspec

from processors.entities.recovery import with_indexes
from processors.partition.machine import Partition
from processors.partition.supervision import Oversight
from processors.partition.warming import warm_up
from processors.queries import revisions
from processors.state.store import LOCAL, MemoryDisk
from schemas.catalog import Change, History, Stream
from schemas.envelope import Barrier, Envelope, Slice, Tick
from schemas.limits import MAX_STATE_BYTES
from schemas.partitioner import home_partition, key_bytes, partition_of
from schemas.scoring import ScoringPatch, difference
from schemas.wire import pack

APP = "shop"
START = 1_800_000_000_000


class Node:
    """One partition: its share of the logs, its disk, and the process that follows them."""

    def __init__(self, cluster, number):
        self.cluster = cluster
        self.number = number
        self.events = []  # (time, record)
        self.shuffle = []
        self.changelog = {}  # compacted
        self.disk = cluster.new_disk()
        self._earlier_disk = {}
        self._standby = MemoryDisk()
        self.restart()

    def restart(self, disk="kept"):
        """Lose all that is not committed. A stale disk is one from an earlier commit, with the changelog on top."""
        if disk != "kept":
            self.disk.values = dict({"stale": self._earlier_disk, "standby": self._standby.values, "wiped": {}}[disk])
            self._restore(self.disk)
        self.partition = Partition(
            self.number,
            self.cluster.partitions,
            self.disk,
            self.cluster.history,
            Oversight(self.cluster.max_state_bytes),
        )
        self._next_event = self.partition.checkpoint.events_offset
        self._next_parcel = self.partition.checkpoint.shuffle_offset
        self._unwritten = None
        self.asked = set()

    def remember_disk(self):
        self._earlier_disk = dict(self.disk.values)

    def follow(self, steps=None):
        """Bring the standby up to date, or interrupt it after some steps."""
        self._restore(self._standby)
        for changes in islice(warm_up(self.number, self._standby, self.cluster.history), steps):
            if changes:
                self._standby.write(changes)

    def _restore(self, disk):
        gone = dict.fromkeys(key for key in disk.values if not key.startswith(LOCAL))
        disk.write(with_indexes(disk, gone | self.changelog))

    def fetch(self, events=1 << 30, parcels=1 << 30):
        for at, record in self.events[self._next_event :][:events]:
            self.partition.take_event_record(self._next_event, at, record)
            self._next_event += 1
        for record in self.shuffle[self._next_parcel :][:parcels]:
            self.partition.take_shuffle_record(self._next_parcel, record)
            self._next_parcel += 1

    def work(self, steps=100_000):
        done = 0
        while done < steps and not self.partition.full and self.partition.work():
            done += 1
        assert done < 100_000, "the partition works for ever"
        return done > 0

    def commit(self):
        """The disk gets each commit as late as it may: just before the next."""
        self.write_disk()
        commit = self.partition.seal()
        if commit is None:
            return False
        self._unwritten = commit.changes
        for key, value in commit.changes.durable():
            if value is None:
                self.changelog.pop(key, None)
            else:
                self.changelog[key] = value
        self.cluster.publish(commit.effects)
        return True

    def write_disk(self):
        if self._unwritten:
            self.disk.write(self._unwritten)
            self._unwritten = None

    def crash(self, disk):
        self.write_disk()
        self.restart(disk)

    def ask(self):
        """Append the ticks that the partition needs, each once in a millisecond."""
        now, before = self.cluster.now, len(self.asked)
        for need in self.partition.needs():
            for other in need.partitions if need.after_ms <= now else ():
                if (request := (now, need.stage, need.frontier, other)) not in self.asked:
                    self.asked.add(request)
                    self.cluster.append(other, Tick([(need.stage, self.number)]))
        return len(self.asked) > before


class Cluster:
    """With a seed, `stir` and `settle` interleave the partitions at random, and crash them if asked to."""

    expects_failures = False

    def __init__(self, partitions=8, seed=None, crashes=0.0, max_state_bytes=MAX_STATE_BYTES):
        self.max_state_bytes = max_state_bytes
        self.partitions = partitions
        self.now = START
        self.history = History()
        self.results = defaultdict(list)  # by (app, query): (time, leaving, key, row)
        self.rejected = []
        self.nodes = [Node(self, number) for number in range(partitions)]
        self._random = None if seed is None else random.Random(seed)
        self._crashes = crashes

    def new_disk(self):
        return MemoryDisk()

    def put_stream(self, name, key=None, *, app=APP, reset=False, **timing):
        self.revise(lambda old, at: revisions.put_stream(old, name, Stream(key, **timing), reset=reset, at=at), app)

    def put_query(self, name, epl, *, app=APP, reset=False, **options):
        self.revise(lambda old, at: revisions.put_query(old, name, epl, reset=reset, at=at, **options), app)

    def revise(self, plan, app=APP):
        """Barriers first and the change after them, as the gateway does. The clock moves on to the cut."""
        catalog = self.history.current
        cut = max(self.now, catalog.cut) + 1
        old = catalog.app(app)
        new = plan(old, cut)
        if new != old:
            proposal = f"proposal-{catalog.version}"
            self.write_barriers(proposal)
            self.stir()
            streams, queries = difference(old.streams, new.streams), difference(old.queries, new.queries)
            scoring = ScoringPatch.between(old.scoring, new.scoring)
            self.history.append(Change(proposal, catalog.version, cut, app, streams, queries, scoring=scoring))
            self.now = cut

    def write_barriers(self, proposal):
        for number in range(self.partitions):
            self.append(number, Barrier(proposal))

    def send(self, stream, *events, app=APP, retry_id=None):
        self.send_mixed([(stream, event) for event in events], app, retry_id)

    def send_mixed(self, events, app=APP, retry_id=None):
        """One envelope for each partition, with a slice for each run of one stream's events."""
        stream_of = self.history.current.app(app).stream
        runs = defaultdict(list)
        for stream, event in events:
            key = stream_of(stream).key
            own = runs[partition_for(key, event, self.partitions, app)]
            if not own or own[-1][0] != stream:
                own.append((stream, key, []))
            own[-1][2].append(event)
        for number, own in runs.items():
            slices = [Slice(app, stream, key, retry_id, msgspec.json.encode(run)) for stream, key, run in own]
            self.append(number, Envelope(slices))

    def append(self, number, record):
        self.nodes[number].events.append((self.now, pack(record)))

    def publish(self, effects):
        for app, query, rows in effects.results + [results for _, results in effects.dated_results]:
            self.results[app, query] += [(at, leaving, key, json.loads(text)) for at, leaving, key, text in rows]
        self.rejected += [json.loads(each.as_json()) for each in effects.rejected]
        failures = [each for each in effects.rejected if each.suspension and each.suspension.cause == "failure"]
        assert self.expects_failures or not failures
        for number, parcel in effects.parcels:
            self.nodes[number].shuffle.append(parcel)

    def stir(self):
        """Let some partitions do some of their work."""
        draw = self._random
        for _ in range(draw.choice((0, 0, 1, 2, 4)) * self.partitions if draw else 0):
            node = draw.choice(self.nodes)
            node.fetch(draw.choice((0, 1, 3, 50)), draw.choice((0, 1, 3, 50)))
            node.work(draw.choice((1, 1, 2, 5, 50)))
            if draw.random() < 0.7:
                node.commit()
            if draw.random() < 0.3:
                node.ask()
            if draw.random() < 0.2:
                node.remember_disk()
            if draw.random() < 2 * self._crashes:
                node.follow(draw.choice((None, None, 2)))
            if draw.random() < self._crashes:
                node.crash(draw.choice(("kept", "stale", "wiped", "standby")))

    def settle(self):
        """Run until nothing more can happen before the clock moves."""
        for _ in range(3):
            self.stir()
        unmet = None
        for _ in range(10_000):
            moved = False
            for node in self.nodes:
                node.fetch()
                moved |= node.work() | node.commit()
            if not moved and not sum(node.ask() for node in self.nodes):
                # A crash loses what a partition owes, so those who wait ask again while that changes anything.
                before, unmet = unmet, [node.partition.needs() for node in self.nodes]
                if unmet == before:
                    return
                for node in self.nodes:
                    node.asked.clear()
        raise AssertionError("the cluster does not come to rest")

    def run_for(self, ms):
        """Afterwards, all that happens before the new time is committed."""
        self.now += ms
        self.settle()

    def rows(self, query, app=APP):
        return [row for _, _, _, row in self.results[app, query]]

    def timed_rows(self, query, app=APP):
        return [(at, row) for at, _, _, row in self.results[app, query]]

    def stored(self):
        """The keys and values on all disks."""
        for node in self.nodes:
            node.write_disk()
        return [item for node in self.nodes for item in node.disk.values.items()]


def partition_for(key, event, partitions, app=APP):
    return home_partition(app, partitions) if key is None else partition_of(key_bytes(event[key]), partitions)
