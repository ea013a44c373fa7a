"""Picks the earliest rows of several partitions, holding no more than one page of them."""

import heapq
from typing import NamedTuple

from schemas.limits import MIB

PAGE_BYTES = 2 * MIB


class Row(NamedTuple):
    at: int
    partition: int
    offset: int
    json: bytes
    leaving: bool


_Rank = tuple[int, int, int]


class EarliestRows:
    """Takes each partition's rows in order, and the partitions in any interleaving.

    What it keeps of a partition is always a prefix, so one offset for each says where the next page starts.
    """

    def __init__(self, limit: int, most_bytes: int = PAGE_BYTES) -> None:
        self._most_bytes = most_bytes
        self._limit = limit
        self._kept: list[tuple[_Rank, Row]] = []  # ranks are negated, so that the heap's top is the latest row
        self._size = 0
        self._times: dict[int, int] = {}
        self._first_dropped: _Rank | None = None
        self.resume_at: dict[int, int] = {}  # for the partitions that have more than fits

    def offer(self, row: Row) -> None:
        if row.partition in self.resume_at:
            return
        # Should a timestamp ever go back, the partition's own order still wins.
        at = self._times[row.partition] = max(row.at, self._times.get(row.partition, row.at))
        rank = (-at, -row.partition, -row.offset)
        if self._first_dropped is not None and rank < self._first_dropped:
            self.resume_at[row.partition] = row.offset
            return
        heapq.heappush(self._kept, (rank, row))
        self._size += len(row.json)
        while len(self._kept) > self._limit or (self._size > self._most_bytes and len(self._kept) > 1):
            self._first_dropped, dropped = heapq.heappop(self._kept)
            self._size -= len(dropped.json)
            self.resume_at[dropped.partition] = dropped.offset

    def rows(self) -> list[Row]:
        return [row for _, row in sorted(self._kept, reverse=True)]
