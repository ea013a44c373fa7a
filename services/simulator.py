"""Seeded traffic for the transaction study: each transaction shows up as an A, a B and a C, and a few are lost."""

import itertools
import random
from collections.abc import Iterator

from schemas.events import Event

Arrival = tuple[int, str, Event]

STREAMS = ("TxnEventA", "TxnEventB", "TxnEventC")
CUSTOMERS = tuple(f"cust{number}" for number in range(1000))
SUPPLIERS = tuple(f"supp{number}" for number in range(50))
HOP_MS = 1000  # A to B, and B to C, each take less than this
JITTER_MS = 200  # an event arrives less than this after its timestamp, so it may overtake the one before

_HORIZON_MS = 2 * HOP_MS + JITTER_MS


def study_events(
    seed: int, rate: int, *, start_ms: int, loss: tuple[float, float, float] = (1 / 2500, 1 / 500, 1 / 5000)
) -> Iterator[Arrival]:
    """Endless (arrival ms, stream, event) in arrival order. `loss` is the share of A, B and C events that is dropped.

    The flow reaches `rate` events a second after two seconds, once the first transactions have completed.
    """
    return itertools.chain.from_iterable(_milliseconds(random.Random(seed), rate, start_ms, loss))


def _milliseconds(
    source: random.Random, rate: int, start_ms: int, loss: tuple[float, float, float]
) -> Iterator[list[Arrival]]:
    """The arrivals of each millisecond in turn. A ring of lists sorts them at less cost than a heap."""
    draw, bits = source.random, source.getrandbits
    stream_a, stream_b, stream_c = STREAMS
    loss_a, loss_b, loss_c = loss
    per_ms = rate / (3 - sum(loss)) / 1000
    ring: list[list[Arrival]] = [[] for _ in range(_HORIZON_MS)]
    begun = 0
    for now in itertools.count(start_ms):
        due = int((now - start_ms) * per_ms) + 1
        for _ in range(due - begun):
            identity = f"{bits(128) % 10**32:032d}"
            time_b = now + int(draw() * HOP_MS)
            time_c = time_b + int(draw() * HOP_MS)
            if draw() >= loss_a:
                at = now + int(draw() * JITTER_MS)
                customer = CUSTOMERS[int(draw() * len(CUSTOMERS))]
                event = {"transactionId": identity, "timestamp": now, "customerId": customer}
                ring[at % _HORIZON_MS].append((at, stream_a, event))
            if draw() >= loss_b:
                at = time_b + int(draw() * JITTER_MS)
                ring[at % _HORIZON_MS].append((at, stream_b, {"transactionId": identity, "timestamp": time_b}))
            if draw() >= loss_c:
                at = time_c + int(draw() * JITTER_MS)
                supplier = SUPPLIERS[int(draw() * len(SUPPLIERS))]
                event = {"transactionId": identity, "timestamp": time_c, "supplierId": supplier}
                ring[at % _HORIZON_MS].append((at, stream_c, event))
        begun = due
        yield ring[now % _HORIZON_MS]
        ring[now % _HORIZON_MS] = []
