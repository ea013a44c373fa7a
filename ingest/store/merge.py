"""Merges the pages of several partitions, holding one page of each."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from operator import attrgetter, call

from msgspec.structs import replace

from schemas.reads import Item, Page, Read

Source = Callable[[Read], Awaitable[Page]]


async def merged_items(sources: Sequence[Source], read: Read, limit: int | None) -> AsyncIterator[list[Item]]:
    """A single source keeps its own order, which may be descending."""
    unfinished: dict[Source, bytes] = {}  # with how far each has been read
    lagging = list(sources)
    waiting: list[Item] = []
    while lagging and limit != 0:
        size = read.limit if limit is None else min(limit, read.limit)
        reads = [replace(read, after=unfinished.pop(source, read.after), limit=size) for source in lagging]
        pages = await asyncio.gather(*map(call, lagging, reads))
        for source, page in zip(lagging, pages, strict=True):
            waiting += page.items
            if page.reached is not None:
                unfinished[source] = page.reached
        complete_to = min(unfinished.values(), default=None)
        lagging = [source for source, reached in unfinished.items() if reached == complete_to]
        count = len(waiting)
        if len(sources) > 1:
            waiting.sort()
            if complete_to is not None:
                count = bisect_right(waiting, complete_to, key=attrgetter("position"))
        ready, waiting = waiting[:count][:limit], waiting[count:]
        if limit is not None:
            limit -= len(ready)
        if ready:
            yield ready
