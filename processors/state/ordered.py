"""Reads a ranking as a sorted set. `tally` adds and removes its values."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain
from typing import Any

from processors.state.table import Record, Table


def new_ranking() -> Record:
    return [[], [], []]


def ascending(ranking: Record, pages: Table) -> Iterator[Any]:
    return chain.from_iterable(pages_of(ranking, pages))


def pages_of(ranking: Record, pages: Table) -> Iterator[list[Any]]:
    yield ranking[0]
    for listed in ranking[2]:
        yield pages.get(listed[1])[0]


def counted_back(ranking: Record, places: int, pages: Table, start: Any = None) -> Any:
    """The value that lies so many places before `start`, or else before the greatest. None if there is none."""
    directory = ranking[2]
    page = len(directory) if start is None else bisect_right(directory, start, key=lambda listed: listed[0])
    for number in range(page, -1, -1):
        values = pages.get(directory[number - 1][1])[0] if number else ranking[0]
        end = len(values) if start is None else bisect_right(values, start)
        if places < end:
            return values[end - 1 - places]
        places -= end
    return None


def drained(ranking: Record, pages: Table) -> list[Any]:
    """All its values. It is then empty."""
    values: list[Any] = ranking[0]
    for listed in ranking[2]:
        values += pages.take(listed[1])[0]
    ranking[:] = new_ranking()
    return values
