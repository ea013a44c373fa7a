"""Serves pages of results to many readers from a few consumers."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self, TypeVar

from ingest.errors import HttpError
from ingest.offsets import Offsets, Place
from ingest.results.cursor import FOREIGN, Cursor, parse_cursor
from ingest.results.merge import EarliestRows, Row
from ingest.results.scan import Scanner, Span
from schemas.cluster import Cluster
from schemas.errors import Refusal, Unavailable

T = TypeVar("T")

MAX_READERS = 64  # each holds a page at most

_RECENT_RECORDS = 500  # of each partition, transaction markers included
_CONSUMERS = 4
_CONSUMER_WAIT_S = 5
_SEARCH_WAIT_S = 15


class ResultReader:
    """A reader holds a consumer only while a page is fetched, and none at all while it is caught up."""

    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._offsets = Offsets(cluster)
        self._threads = ThreadPoolExecutor(_CONSUMERS, "results")
        self._turns = asyncio.Semaphore(_CONSUMERS)
        self._searching = asyncio.Lock()
        self._idle: list[Scanner] = []
        self.readers = 0

    async def __aenter__(self) -> Self:
        await self._offsets.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        for scanner in self._idle:
            await asyncio.to_thread(scanner.close)

    @contextmanager
    def seat(self) -> Iterator[None]:
        """To be held from before the first page until the last is sent."""
        if self.readers >= MAX_READERS:
            raise HttpError(429, f"this gateway is already serving {MAX_READERS} readers of results")
        self.readers += 1
        try:
            yield
        finally:
            self.readers -= 1

    async def seek(self, topic: str, created: int, after: str | None) -> Cursor:
        """`after` is a cursor's text, "end", "recent", or None for the query's oldest row."""
        if after and after not in ("end", "recent"):
            cursor = parse_cursor(after, topic, self._partitions)
            if cursor.created == created:
                return cursor
        # The ends come first, so that a row written between the two look-ups is not jumped over.
        offsets = ends = await self.ends_on(topic)
        if after != "end":
            firsts = await self._offsets.first_since(topic, self._partitions, created)
            offsets = [end if first < 0 else min(first, end) for first, end in zip(firsts, offsets, strict=True)]
        if after == "recent":
            offsets = [max(first, end - _RECENT_RECORDS) for first, end in zip(offsets, ends, strict=True)]
        return Cursor.on(topic, created, offsets)

    async def page(self, topic: str, cursor: Cursor, limit: int) -> tuple[list[Row], Cursor]:
        ends = await self.ends_on(topic)
        if any(offset > end for offset, end in zip(cursor.offsets, ends, strict=True)):
            raise Refusal(FOREIGN)
        if cursor.offsets == ends:
            return [], cursor
        spans = [Span(topic, number, cursor.offsets[number], end, cursor.created) for number, end in enumerate(ends)]
        rows, offsets = await self.read(spans, EarliestRows(limit))
        return rows, cursor.moved_to(offsets)

    async def ends_on(self, topic: str) -> list[int]:
        return await self._offsets.ends(topic, self._partitions)

    async def ends(self, places: Sequence[Place], *, committed: bool) -> dict[Place, int]:
        found = await self._offsets.ends_of(places, committed=committed) if places else []
        return dict(zip(places, found, strict=True))

    async def read(self, spans: Sequence[Span], earliest: EarliestRows) -> tuple[list[Row], list[int]]:
        """As `Scanner.page`."""
        return await self._with_scanner(lambda scanner: scanner.page(spans, earliest))

    async def search(self, work: Callable[[Scanner], T]) -> T:
        """A search may take seconds. They take turns, which leaves the other consumers to the readers of results."""
        try:
            await asyncio.wait_for(self._searching.acquire(), _SEARCH_WAIT_S)
        except TimeoutError:
            raise HttpError(429, "this gateway is busy with other searches for events") from None
        try:
            return await self._with_scanner(work)
        finally:
            self._searching.release()

    async def _with_scanner(self, work: Callable[[Scanner], T]) -> T:
        try:
            await asyncio.wait_for(self._turns.acquire(), _CONSUMER_WAIT_S)
        except TimeoutError:
            raise Unavailable("the gateway's consumers are all busy") from None
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._scan, work)
        finally:
            self._turns.release()

    def _scan(self, work: Callable[[Scanner], T]) -> T:
        try:
            scanner = self._idle.pop()
        except IndexError:
            scanner = Scanner(self._cluster)
        try:
            return work(scanner)
        finally:
            self._idle.append(scanner)
