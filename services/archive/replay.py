"""Sends archived events to a gateway again."""

import re
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from schemas.event_store import STORE_STREAMS
from schemas.limits import MIB
from services.archive.journal import Journal, journalled_sources
from services.archive.reading import Moment
from services.archive.store import Store
from services.failure import Failure

_BATCH_EVENTS = 5000
_BATCH_BYTES = MIB
_OPEN_BATCHES = 32


class Ticket(NamedTuple):
    """Fixes a replay's batches and their Idempotency-Keys, so that it can be run again and yet count once."""

    nonce: str
    until: int  # what is archived later, such as the replay's own events, is not part of it

    @classmethod
    def issue(cls, store: Store) -> Self:
        clocks = [Journal(store, source).latest().at for source in journalled_sources(store)]
        return cls(secrets.token_hex(8), max(clocks, default=time.time_ns() // 1_000_000))

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"([0-9a-f]{16})-([0-9]{1,13})", text)):
            raise Failure(f"--resume takes the ticket that a replay printed, not {text!r}")
        return cls(found[1], int(found[2]))

    def __str__(self) -> str:
        return f"{self.nonce}-{self.until}"


class Batch(msgspec.Struct):
    stream: str
    at: int  # of its first event
    number: int  # among the batches that begin at that time
    events: list[msgspec.Raw] = []
    size: int = 0


def batches(moments: Iterable[Moment], slack_ms: int) -> Iterator[Batch]:
    """An event overtakes only events of other streams, and only those that are less than `slack_ms` older.

    The event store's streams never overtake each other.
    """
    filling: dict[str, Batch] = {}
    newest = Batch("", -1, 0)
    for at, stream, events in moments:
        for other in [batch for batch in filling.values() if batch.stream != stream]:
            in_store = stream in STORE_STREAMS and other.stream in STORE_STREAMS
            if in_store or at - other.at >= slack_ms or len(filling) > _OPEN_BATCHES:
                yield filling.pop(other.stream)
        for event in events:
            if (batch := filling.get(stream)) is None:
                batch = filling[stream] = newest = Batch(stream, at, newest.number + 1 if at == newest.at else 0)
            batch.events.append(event)
            batch.size += len(event)
            if batch.size >= _BATCH_BYTES or len(batch.events) >= _BATCH_EVENTS:
                yield filling.pop(stream)
    yield from filling.values()
