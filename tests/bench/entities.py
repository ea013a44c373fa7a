"""The `entities` workload: Headrace and plain Faust fold the same changes, and each one's topic is checked."""

import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

import msgspec

from schemas.cluster import Cluster
from schemas.envelope import Envelope
from schemas.partitioner import partition_of
from schemas.wire import pack
from services.kafka_admin import ensure_entities_topic
from tests.bench import entity_sizes, entity_traffic, report
from tests.bench.broker import local_broker
from tests.bench.headrace_side import APP, Headrace
from tests.bench.job import COMMIT_MS
from tests.bench.peers import Faust
from tests.bench.report import BenchmarkFailure, say
from tests.bench.side import OneStage
from tests.bench.traffic import PARTITIONS, SEED
from tests.entities import reference
from tests.entities.stores import events_slice

REQUEST_EVENTS = 50  # the Event API's limit on a batch
LINGERING_REQUESTS = 10  # concurrent ones, which the gateway joins into one envelope for each partition
ROUNDS = 4
# Events of the warm-up and of each round. Faust gets the start of the same input.
SIZES = {"headrace": (100_000, 125_000), "faust": (10_000, 10_000)}


@dataclass(frozen=True)
class Batch:
    first: int  # the number of its first event
    events: list

    @property
    def size(self):
        return len(self.events)


def _partition(event):
    return partition_of(event["entityId"].encode(), PARTITIONS)


class HeadraceFolding(OneStage, Headrace):
    def prepare(self):
        self.entities_topic = self.topics.entities(APP)
        ensure_entities_topic(Cluster(self.broker.bootstrap, self.topics), PARTITIONS, APP)
        return super().prepare()

    def register_queries(self):
        """It has none."""

    def records(self, batch):
        now = time.time_ns() // 1_000_000
        requests = defaultdict(lambda: defaultdict(list))
        for number, event in enumerate(batch.events, batch.first):
            requests[_partition(event)][number // REQUEST_EVENTS].append(
                (event, entity_traffic.START_MS * 1000 + number)
            )
        for partition, shares in requests.items():
            columns = (zip(*share, strict=True) for share in shares.values())
            slices = [events_slice(events, APP, places=places) for events, places in columns]
            yield partition, now, None, pack(Envelope(slices)), None


class FaustFolding(OneStage, Faust):
    def prepare(self):
        self.entities_topic = f"{self.name}.entities"
        self.broker.create([self.events_topic, self.entities_topic])
        return [sys.executable, "-m", "tests.bench.faust_entities", self.settings()]

    def records(self, batch):
        now = time.time_ns() // 1_000_000
        return [
            (_partition(each), now, each["entityId"].encode(), msgspec.json.encode(each), None) for each in batch.events
        ]


SIDES = {"headrace": HeadraceFolding, "faust": FaustFolding}


def run(folder):
    say("making the input")
    totals = {name: warm_up + ROUNDS * each for name, (warm_up, each) in SIZES.items()}
    events = list(islice(entity_traffic.changes(), max(totals.values())))

    def batches(start, count):
        step = REQUEST_EVENTS * LINGERING_REQUESTS
        return [Batch(first, events[first : first + step]) for first in range(start, start + count, step)]

    with local_broker(folder / "kafka") as broker, ExitStack() as running:
        sides = {
            name: running.enter_context(side(f"{name}-entities", broker, None, folder)) for name, side in SIDES.items()
        }
        for name, side in sides.items():
            side.feed(batches(0, SIZES[name][0]))
            side.drain(None)
        for number in range(ROUNDS):
            for name, side in sides.items():
                warm_up, each = SIZES[name]
                side.measure(batches(warm_up + number * each, each), None)
        runs = {name: _checked_figures(side, events[: totals[name]]) for name, side in sides.items()}
    figures = {name: run["events_per_cpu_second"] for name, run in runs.items()}
    say(f"events per CPU second: {figures}, or {figures['headrace'] / figures['faust']:.1f} to 1")
    times = entity_sizes.measure(folder / "sizes")
    report.save("bench.json", "entities", figures)
    report.save("bench.json", "entity-size-ratio", {name: each["ratio"] for name, each in times.items()})
    conditions = {
        "seed": SEED,
        "entities": entity_traffic.ENTITIES,
        "events_per_request": REQUEST_EVENTS,
        "requests_per_envelope": LINGERING_REQUESTS,
        "partitions": PARTITIONS,
        "commit_interval_ms": COMMIT_MS,
    }
    report.save_details("entities", {"conditions": conditions, "sides": runs, "by_entity_size": times})


def _checked_figures(side, events):
    figures = side.figures()
    side.stop()
    latest = {message.key(): message.value() for message in side.broker.messages(side.entities_topic)}
    found = {tuple(msgspec.json.decode(key)[1:]): msgspec.json.decode(text) for key, text in latest.items() if text}
    expected = reference.entities(events)
    if wrong := [name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name)]:
        name = wrong[0]
        raise BenchmarkFailure(
            f"{side.name} has {len(wrong)} wrong entities: {found.get(name)} for {expected.get(name)}"
        )
    say(f"{side.name}: {figures}")
    return {**figures, "entities_checked": len(expected)}
