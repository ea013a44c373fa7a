"""The unfetched output of queries: what lies on their result topics beyond the ledger's positions."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ingest.norikra.ends import OutputEnds
from ingest.norikra.ledger import Ledger, Positions
from ingest.offsets import Place
from ingest.results.merge import EarliestRows, Row
from ingest.results.reader import ResultReader
from ingest.results.scan import Span
from schemas.catalog import Query
from schemas.limits import MIB
from schemas.topics import Topics

MAX_REPLY_ROWS = 200_000
_MAX_REPLY_BYTES = 32 * MIB

Output = dict[str, list[Row]]  # by query, oldest first
_Ends = dict[str, dict[int, int]]  # by query and partition, where there is something new


class _Reading(NamedTuple):
    token: bytes
    queries: Mapping[str, Query]
    rows: Output
    reached: Positions


class Pools:
    """Rows that were claimed but could not be handed over wait here for the next fetch."""

    def __init__(self, app: str, topics: Topics, partitions: int, results: ResultReader, ledger: Ledger) -> None:
        self._app = app
        self._topics = topics
        self._results = results
        self._ledger = ledger
        self._output_ends = OutputEnds(results, topics.changelog, partitions)
        self._turn = asyncio.Lock()
        self._firsts: dict[str, tuple[int, list[int]]] = {}  # by query: when it was created, and where its rows begin
        self._unsettled: _Reading | None = None
        self._held: dict[str, tuple[int, list[Row]]] = {}  # by query: when it was created, and the rows
        self.delivered = 0

    async def see(self, queries: Mapping[str, Query], limit: int = MAX_REPLY_ROWS) -> Output:
        await self._ledger.sync()
        rows = (await self._read(queries, await self._ends(queries), limit)).rows
        return {name: found for name in queries if (found := self._held_for(name, queries[name]) + rows.get(name, []))}

    async def take(self, queries: Mapping[str, Query], is_awaited: Callable[[], bool]) -> Output:
        """No row is given twice, by this gateway or another."""
        ends = await self._ends(queries)
        async with self._turn:
            await self._settle()
            if not any(self._held_for(name, query) for name, query in queries.items()):
                reading = await self._read(queries, ends, MAX_REPLY_ROWS)
                if reading.reached:
                    self._unsettled = reading
                    await self._settle()
            if not is_awaited():
                return {}
            output = {name: rows for name, query in queries.items() if (rows := self._held_for(name, query))}
            self._held = {name: held for name, held in self._held.items() if name not in queries}
        self.delivered += sum(map(len, output.values()))
        return output

    def _held_for(self, name: str, query: Query) -> list[Row]:
        created, rows = self._held.get(name, (None, []))
        return rows if created == query.created else []

    async def _settle(self) -> None:
        if (reading := self._unsettled) is None:
            return
        taken = await self._ledger.claim(reading.token, {self._topic(name): to for name, to in reading.reached.items()})
        self._unsettled = None
        for name, rows in reading.rows.items():
            before = taken.get(self._topic(name))
            won = [row for row in rows if row.offset >= before[row.partition]] if before else rows
            self._held[name] = reading.queries[name].created, won

    async def _ends(self, queries: Mapping[str, Query]) -> _Ends:
        names, positions = {self._topic(name): name for name in queries}, self._ledger.positions

        def position(place: Place) -> int:
            return positions[place[0]][place[1]] if place[0] in positions else 0

        ends: _Ends = defaultdict(dict)
        for (topic, partition), end in (await self._output_ends.beyond(names, position)).items():
            ends[names[topic]][partition] = end
        await asyncio.gather(*(self._find_first(name, queries[name].created) for name in ends))
        return ends

    async def _find_first(self, name: str, created: int) -> None:
        """A name that is registered again keeps its topic, with the rows that were never fetched."""
        if name not in self._firsts or self._firsts[name][0] < created:
            self._firsts[name] = created, (await self._results.seek(self._topic(name), created, None)).offsets

    async def _read(self, queries: Mapping[str, Query], ends: _Ends, limit: int) -> _Reading:
        starts, names, spans = {}, [], []
        for name, offsets in ends.items():
            topic, first = self._topic(name), self._firsts[name][1]
            starts[name] = list(map(max, first, self._ledger.positions.get(topic, first)))
            for partition, end in offsets.items():
                if (start := starts[name][partition]) < end:
                    names.append(name)
                    spans.append(Span(topic, partition, start, end, queries[name].created))
        found, resumes = await self._results.read(spans, EarliestRows(limit, _MAX_REPLY_BYTES)) if spans else ([], [])
        rows = defaultdict(list)
        for at, number, offset, json, leaving in found:
            if not leaving:
                rows[names[number]].append(Row(at, spans[number].partition, offset, json, False))
        for name, span, resume in zip(names, spans, resumes, strict=True):
            starts[name][span.partition] = resume
        return _Reading(secrets.token_bytes(16), queries, rows, {name: starts[name] for name in names})

    def _topic(self, name: str) -> str:
        return self._topics.results(self._app, name)
