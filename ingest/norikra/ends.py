"""Finds where many result topics end, without asking Kafka about every partition of each every time."""

import asyncio
import time
from collections.abc import Callable, Iterable

from ingest.offsets import Place
from ingest.results.reader import ResultReader

_COMMIT_WAIT_S = 0.2
_COMMIT_POLL_S = 0.01


class OutputEnds:
    """A commit with rows also has a checkpoint, so a partition whose changelog has not grown has no new rows."""

    def __init__(self, results: ResultReader, changelog: str, partitions: int) -> None:
        self._results = results
        self._changelogs = [(changelog, partition) for partition in range(partitions)]
        self._written: dict[Place, tuple[int, int]] = {}  # the changelog's end, and then the topic's

    async def beyond(self, topics: Iterable[str], position: Callable[[Place], int]) -> dict[Place, int]:
        """How far a `read_committed` consumer can read, for the partitions that go on past their positions."""
        marks = list((await self._results.ends(self._changelogs, committed=False)).values())
        places = [(topic, partition) for topic in topics for partition in range(len(marks))]
        stale = [place for place in places if self._written.get(place, (None, 0))[0] != marks[place[1]]]
        for place, end in (await self._results.ends(stale, committed=False)).items():
            self._written[place] = marks[place[1]], end
        written = {place: end for place in places if (end := self._written[place][1]) > position(place)}
        ends = await self._results.ends(list(written), committed=True)
        # Kafka confirms a commit to the worker a moment before it lets the rows be read.
        deadline = time.monotonic() + _COMMIT_WAIT_S
        while (behind := [place for place in ends if ends[place] < written[place]]) and time.monotonic() < deadline:
            await asyncio.sleep(_COMMIT_POLL_S)
            ends |= await self._results.ends(behind, committed=True)
        return ends
