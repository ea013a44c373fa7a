"""The benchmark's input: the simulator's events in the batches that a client would post, split as the gateway does."""

import time
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from schemas.partitioner import key_bytes, partition_of
from services.simulator import study_events

SEED = 1
RATE = 10_000
BATCH_EVENTS = 500
PARTITIONS = 8
KEY = "transactionId"


@dataclass(frozen=True)
class Batch:
    at: int
    stream: str
    size: int
    arrays: dict[int, bytes]  # each partition's events, as JSON


def driven_origin():
    """Where a driven clock starts. It is tomorrow, so a worker that catches up finds no timer due by the wall clock."""
    return (int(time.time()) + 24 * 3600) * 1000


def requests(start_ms, seed=SEED, rate=RATE, batch_events=BATCH_EVENTS):
    """Endless (time, stream, events). A client posts a stream's events as soon as it has a full batch."""
    pending = defaultdict(list)
    for at, stream, event in study_events(seed, rate, start_ms=start_ms):
        pending[stream].append(event)
        if len(pending[stream]) == batch_events:
            yield at, stream, pending.pop(stream)


def split(at, stream, events, key=KEY, partitions=PARTITIONS):
    shares = defaultdict(list)
    for event in events:
        shares[partition_of(key_bytes(event[key]), partitions)].append(event)
    return Batch(at, stream, len(events), {number: msgspec.json.encode(share) for number, share in shares.items()})


def resplit(batch, partitions):
    events = [event for _, _, event in arrivals([batch])]
    return split(batch.at, batch.stream, events, partitions=partitions)


def paced(batches):
    """Each batch when its time has come, counting from the first."""
    start = None
    for batch in batches:
        start = start or time.monotonic() - batch.at / 1000
        time.sleep(max(start + batch.at / 1000 - time.monotonic(), 0))
        yield batch


def arrivals(batches):
    """The (time, stream, event) that the reference takes. Every event has its batch's time."""
    for batch in batches:
        for array in batch.arrays.values():
            for event in msgspec.json.decode(array):
                yield batch.at, batch.stream, event


class Traffic:
    """Hands out the input stretch by stretch."""

    # A stretch runs on past its last second, so that every partition's clock has passed that second.
    OVERRUN_MS = 500

    def __init__(self, origin):
        self._origin = origin
        self._requests = requests(origin)

    def until(self, seconds):
        for request in self._requests:
            yield split(*request)
            if request[0] >= self._origin + seconds * 1000 + self.OVERRUN_MS:
                return
