"""Times updates and reads of an entity with 100,000 events, and of entities with 10, on one partition's RocksDB.

An update is one event from its record to the disk. Kafka and HTTP, which cost both sizes the same, are left out.
"""

import random
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

import msgspec

from processors.entities.reader import answer
from schemas.reads import GetEntity
from tests.bench.entity_traffic import START_MS, change, creation
from tests.bench.report import BenchmarkFailure, say
from tests.bench.traffic import SEED
from tests.engine.cluster import APP
from tests.entities import reference
from tests.entities.stores import StoreCluster

LARGE, SMALL = 100_000, 10
SAMPLES = 1000  # each has a small entity of its own, so that those stay small

_SPAN_MS = 10_000_000
_KINDS = {"$set": 85, "$unset": 15}  # a $delete would spare the large entity most of its history
_CHECKED_SAMPLES = 5  # of the large entity's past, since the reference folds all of it


def measure(folder):
    say(f"timing an entity with {LARGE:,} events")
    draw = random.Random(SEED)
    sizes = {"large": LARGE} | {f"small-{number}": SMALL for number in range(SAMPLES)}
    # All start with the same properties, so that they differ in the length of their history and not in their size.
    histories = {name: [creation(draw, name, START_MS)] for name in sizes}
    for name, history in histories.items():
        history += [change(draw, name, START_MS + draw.randrange(_SPAN_MS), _KINDS) for _ in range(sizes[name] - 1)]
    times = defaultdict(lambda: {LARGE: [], SMALL: []})
    with closing(StoreCluster(1, folder=folder)) as cluster:
        (node,) = cluster.nodes
        events = [event for history in histories.values() for event in history]
        for first in range(0, len(events), 500):
            cluster.post(*events[first : first + 500])
        cluster.settle()
        node.write_disk()
        cluster.flush()

        def update(operation, name):
            node.fetch()
            started = time.perf_counter()
            node.work()
            node.disk.write(node.partition.seal().changes)
            times[operation][sizes[name]].append(time.perf_counter() - started)

        def read(operation, name, at, checked):
            asked = GetEntity(app=APP, channel="", entity_type="user", entity_id=name, at=at)
            started = time.perf_counter()
            page = answer(node.disk.view(), asked)
            times[operation][sizes[name]].append(time.perf_counter() - started)
            if checked:
                expected = reference.entities(histories[name], until=at and at + 1)
                if [msgspec.json.decode(item.text) for item in page.items] != list(expected.values()):
                    raise BenchmarkFailure(f"{name} at {at} is {page.items} instead of {expected}")

        for number in range(SAMPLES):
            for name in draw.sample(["large", f"small-{number}"], 2):
                checked = name != "large" or (number + 1) % (SAMPLES // _CHECKED_SAMPLES) == 0
                read("read", name, None, checked)
                moment = START_MS + draw.randrange(_SPAN_MS)
                read("read_at", name, moment, checked)
                read("read_at_again", name, moment, False)  # with its blocks in RocksDB's cache
                history = histories[name]
                for operation, at in ("update", _SPAN_MS + number), ("late_update", draw.randrange(_SPAN_MS)):
                    history.append(change(draw, name, START_MS + at, _KINDS))
                    cluster.post(history[-1])
                    update(operation, name)
                cluster.delete(history.pop(draw.randrange(len(history))))
                update("deletion", name)

    figures = {}
    for operation, by_size in times.items():
        large, small = (median(by_size[size]) * 1e6 for size in (LARGE, SMALL))
        figures[operation] = {
            "large_us": round(large, 1),
            "small_us": round(small, 1),
            "ratio": round(large / small, 2),
        }
        say(f"{operation:>12}: {figures[operation]}")
    return figures
