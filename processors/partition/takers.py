"""Hands the slices of envelopes to the processors that want them."""

from dataclasses import dataclass

import msgspec

from processors.effects import Effects, Rejected
from processors.entities.incoming import readable, split
from processors.entities.stores import Stores
from processors.partition.engine import Arrival, Engine
from processors.scoring.desk import Desk
from schemas.activity import SCORING_STREAMS
from schemas.catalog import Catalog
from schemas.envelope import Slice
from schemas.event_store import STORE_STREAMS
from schemas.events import Event, read_event

_KEY_CHANGED = "the stream's key changed while the event was on its way"
_decode_events = msgspec.json.Decoder(list[Event]).decode


@dataclass(slots=True)
class Batch:
    """A slice on its way through the takers. It holds its events in one of two forms, and the other list is empty."""

    part: Slice
    stored_at: int
    at_ms: int  # the partition's clock
    effects: Effects
    texts: list[msgspec.Raw]
    events: list[Event]

    def decoded(self, reader: str) -> list[Event]:
        return self.events or list(readable(self.texts, read_event, reader, self.reject).values())

    def reject(self, reason: str, event: object, *, uncounted: bool = False) -> None:
        origin = {"stream": self.part.stream}
        self.effects.rejected.append(Rejected(self.part.app, self.at_ms, reason, origin, event, None, uncounted))
        self.effects.rows += 1


class Taker:
    reads_text = False

    def wants(self, part: Slice) -> bool:
        raise NotImplementedError

    def take(self, batch: Batch) -> None:
        """What it removes from the batch, later takers do not get."""
        raise NotImplementedError

    def refuse(self, batch: Batch, reason: str) -> None:
        """All the events have been rejected."""


@dataclass
class StoreTaker(Taker):
    stores: Stores
    reads_text = True

    def wants(self, part: Slice) -> bool:
        return part.stream in STORE_STREAMS

    def take(self, batch: Batch) -> None:
        taken = self.stores.take(batch.part, batch.texts, batch.stored_at, batch.at_ms, batch.reject)
        if len(taken) < len(batch.texts):
            batch.texts = [batch.texts[number] for number in taken]


@dataclass
class ScoringTaker(Taker):
    desk: Desk

    def wants(self, part: Slice) -> bool:
        return part.stream in SCORING_STREAMS

    def take(self, batch: Batch) -> None:
        self.desk.take(batch.part, batch.decoded("scoring"), batch.at_ms)

    def refuse(self, batch: Batch, reason: str) -> None:
        self.desk.refuse(batch.part, len(batch.events), reason, batch.at_ms)


class QueryTaker(Taker):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._arrivals: list[Arrival] = []

    def wants(self, part: Slice) -> bool:
        plan = self._engine.plans.get(part.app)
        return plan is not None and part.stream in plan.inputs

    def take(self, batch: Batch) -> None:
        flow = self._engine.plans[batch.part.app].inputs[batch.part.stream]
        self._arrivals.append((batch.at_ms, flow, batch.decoded("queries")))

    def end_step(self, at_ms: int) -> None:
        arrivals, self._arrivals = self._arrivals, []
        self._engine.arrive([*arrivals, (at_ms, None, [])])


def deliver(batch: Batch, takers: list[Taker], catalog: Catalog) -> int:
    """Fills an empty batch from its slice, and hands it on. Gives the number of events read."""
    part = batch.part
    if not (wanting := [taker for taker in takers if taker.wants(part)]):
        return 0
    try:
        if wanting[0].reads_text:
            batch.texts = split(part.events)
        else:
            batch.events = _decode_events(part.events)
    except (ValueError, RecursionError) as error:
        batch.reject(f"the events are unreadable: {error}", None)
        return 0
    read = batch.texts or batch.events
    if part.routed_by == catalog.app(part.app).stream(part.stream).key:
        for taker in wanting:
            taker.take(batch)
    else:
        for event in read:
            batch.reject(_KEY_CHANGED, event, uncounted=True)
        for taker in wanting:
            taker.refuse(batch, _KEY_CHANGED)
    return len(read)
