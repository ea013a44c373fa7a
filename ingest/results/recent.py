"""Finds a stream's latest events by reading the events topic backwards, within a budget. Everything here blocks."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from confluent_kafka import Message

from ingest.results.merge import PAGE_BYTES
from ingest.results.scan import Scanner, Span
from schemas.envelope import RECORD, Envelope, Erasure, Slice
from schemas.event_store import CHANNEL_FIELD, DEFAULT_CHANNEL, DELETIONS_STREAM, EVENTS_STREAM
from schemas.http.streams import Arrival, RecentEvents
from schemas.limits import MAX_SEARCHED_BYTES, MAX_SEARCHED_RECORDS
from schemas.wire import unpack

_GROWTH = 4  # of each stretch that is read, over the one before
_SEARCH_S = 4.0
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class _Stored(NamedTuple):
    at: int
    what: Slice | Erasure


class _Partition:
    """Is shown its records backwards, so it meets an erasure or a deletion before the events that it hides."""

    def __init__(self, stream: str, end: int) -> None:
        self.start = end  # of what it has been shown
        self.oldest_at: float = float("inf")
        self._stream = stream
        self._erasures: list[Erasure] = []
        self._deleted: set[tuple[object, object]] = set()
        self._retries: set[bytes] = set()

    def arrivals(self, stretch: list[_Stored]) -> Iterator[Arrival]:
        for at, what in reversed(stretch):
            if isinstance(what, Erasure):
                self._erasures += [what] if what.touches(self._stream) else []
            elif what.stream != self._stream:
                self._deleted.update(map(_identity, msgspec.json.decode(what.events)))
            elif what.retry_id not in self._retries:
                self._retries.update([what.retry_id] if what.retry_id else [])
                yield from (Arrival(at, text.copy()) for text in reversed(_split(what.events)) if self._stands(text))

    def _stands(self, text: msgspec.Raw) -> bool:
        if not self._erasures and not self._deleted:
            return True
        event = msgspec.json.decode(text)
        erased = any(erasure.covers(self._stream, event) for erasure in self._erasures)
        return not erased and not (self._deleted and _identity(event) in self._deleted)


def _identity(event: dict[str, object]) -> tuple[object, object]:
    return event.get(CHANNEL_FIELD, DEFAULT_CHANNEL), event.get("eventId")


class Search:
    def __init__(self, topic: str, ends: list[int], app: str, stream: str, limit: int) -> None:
        self._topic = topic
        self._app = app
        self._streams = {stream, DELETIONS_STREAM} if stream == EVENTS_STREAM else {stream}
        self._limit = limit
        self._partitions = [_Partition(stream, end) for end in ends]
        self._found: list[Arrival] = []
        self._full = False
        self._bytes = self._records = 0
        self._deadline = float("inf")

    def run(self, scanner: Scanner) -> RecentEvents:
        self._deadline, size = time.monotonic() + _SEARCH_S, 1
        while (spans := self._next_stretches(size)) and not self._spent():
            self._read(scanner, spans)
            size *= _GROWTH
        return RecentEvents(self._found, cut_short=bool(spans))

    def _next_stretches(self, size: int) -> list[Span]:
        return [
            Span(self._topic, number, max(0, partition.start - size), partition.start, 0)
            for number, partition in enumerate(self._partitions)
            if partition.start and not (self._full and partition.oldest_at <= self._found[-1].at)
        ]

    def _spent(self) -> bool:
        too_much = self._bytes > MAX_SEARCHED_BYTES or self._records > MAX_SEARCHED_RECORDS
        return too_much or time.monotonic() > self._deadline

    def _read(self, scanner: Scanner, spans: list[Span]) -> None:
        stretches: list[list[_Stored]] = [[] for _ in spans]
        first_times: dict[int, int] = {}
        abandoned: set[int] = set()

        def take(number: int, message: Message) -> bool:
            if self._spent():
                abandoned.add(number)
                return False
            at, value = message.timestamp()[1], message.value() or b""
            self._bytes, self._records = self._bytes + len(value), self._records + 1
            first_times.setdefault(number, at)
            stretches[number] += [_Stored(at, what) for what in self._concerning(value)]
            return True

        scanner.scan(spans, take)
        # What is missing from an abandoned stretch could be the erasure of the rest.
        for number in sorted(set(range(len(spans))) - abandoned):
            partition = self._partitions[spans[number].partition]
            partition.start = spans[number].start
            partition.oldest_at = first_times.get(number, partition.oldest_at)
            self._keep(partition.arrivals(stretches[number]))

    def _concerning(self, value: bytes) -> list[Slice | Erasure]:
        try:
            record = unpack(value, RECORD)
        except msgspec.DecodeError:  # a stray record, which workers skip too
            return []
        match record:
            case Envelope():
                return [part for part in record.slices if part.app == self._app and part.stream in self._streams]
            case Erasure() if record.app == self._app:
                return [record]
        return []

    def _keep(self, arrivals: Iterator[Arrival]) -> None:
        merged = sorted([*self._found, *self._page_of(arrivals)], key=lambda each: -each.at)
        self._found = self._page_of(iter(merged))

    def _page_of(self, arrivals: Iterator[Arrival]) -> list[Arrival]:
        page, size = [], 0
        for arrival in arrivals:
            page.append(arrival)
            size += len(arrival.event)
            if len(page) == self._limit or size >= PAGE_BYTES:
                self._full = True
                break
        return page
