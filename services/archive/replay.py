"""Sends archived events to a gateway again."""

import re
import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import msgspec

from schemas.limits import MIB
from services.archive.journal import Journal, journalled_sources
from services.archive.reading import Moment
from services.archive.store import Store
from services.failure import Failure

_BATCH_EVENTS = 5000
_BATCH_BYTES = MIB


class Ticket(NamedTuple):
    """Fixes a replay's batches and their Idempotency-Keys, so that it can be run again and yet count once."""

    nonce: str
    until: int  # what is archived later, such as the replay's own events, is not part of it

    @classmethod
    def issue(cls, store: Store) -> Self:
        clocks = [Journal(store, source).latest().at for source in journalled_sources(store)]
        return cls(secrets.token_hex(8), max(clocks, default=0))

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"([0-9a-f]{16})-([0-9]{1,13})", text)):
            raise Failure(f"--resume takes the ticket that a replay printed, not {text!r}")
        return cls(found[1], int(found[2]))

    def __str__(self) -> str:
        return f"{self.nonce}-{self.until}"


class Batch(NamedTuple):
    stream: str
    at: int  # of its first event
    number: int  # among the batches that begin at that time
    events: list[msgspec.Raw]


def batches(moments: Iterable[Moment]) -> Iterator[Batch]:
    """A batch ends where the stream changes, which keeps the order across streams."""
    batch, size = Batch("", -1, 0, []), 0
    for at, stream, events in moments:
        for event in events:
            if stream != batch.stream or size >= _BATCH_BYTES or len(batch.events) >= _BATCH_EVENTS:
                if batch.events:
                    yield batch
                batch, size = Batch(stream, at, batch.number + 1 if at == batch.at else 0, []), 0
            batch.events.append(event)
            size += len(event)
    if batch.events:
        yield batch
