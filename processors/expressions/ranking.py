"""Sorted values with a mark each: what min and max need to undo a leaving event, and what timers wait in.

A ranking is `[values, marks, directory]`. It holds its least values itself. The rest lie in pages of the same
layout, listed in the directory as `[least value, page number, last mark]`, so a change never rewrites much.
Generated code calls these functions by name.
"""

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Any

from processors.expressions.values import MAX_LONG
from processors.state.table import Record, Table

PAGE_VALUES = 256

_LEAST = itemgetter(0)
_PAGE_COUNTER = 0  # the page number under which the count of pages is kept
_FLIPPED = bytes(range(254, -1, -1)) + b"\xff"


def new_page() -> Record:
    return [[], []]


def new_number(pages: Table) -> int:
    """One that no page has had."""
    counter = pages.edit(_PAGE_COUNTER)
    counter[0] = (counter[0] or 0) + 1
    return int(counter[0])


def take_page(number: int, pages: Table) -> Record:
    page = pages.edit(number)
    contents = page[:]
    page[:] = new_page()
    return contents


def admit(ranking: Record, value: Any, born: int, pages: Table) -> None:
    """Add to a ranking whose values leave oldest first. It keeps only those that may yet become the least."""
    directory = ranking[2]
    page, place = _locate(ranking, value, pages) if directory else (ranking, 0)
    values, marks = page[0], page[1]
    start = bisect_right(values, value)
    if start and marks[start - 1] >= born:
        return
    end = bisect_right(marks, born, start)
    if start and values[start - 1] == value:
        start -= 1
    values[start:end] = (value,)
    marks[start:end] = (born,)
    if directory:
        if place:
            directory[place - 1][2] = marks[-1]
        while place < len(directory) and directory[place][2] <= born:
            _take_page(directory, place, pages)
    if len(values) > PAGE_VALUES:
        _split(directory, page, place, pages)


def expire(ranking: Record, born: int, pages: Table) -> None:
    """Remove what `admit` added with this birth or an earlier one."""
    while True:
        gone = bisect_right(ranking[1], born)
        del ranking[0][:gone], ranking[1][:gone]
        if ranking[0] or not ranking[2]:
            return
        ranking[:2] = _take_page(ranking[2], 0, pages)


def tally(ranking: Record, value: Any, change: int, pages: Table) -> bool:
    """Count a value in or out, in any order. Says whether it is the first to come or the last to go."""
    directory = ranking[2]
    page, place = _locate(ranking, value, pages)
    values, counts = page[0], page[1]
    at = bisect_left(values, value)
    if at == len(values) or values[at] != value:
        if change < 0:  # an outer join's old rows need not mirror its new ones
            return False
        values.insert(at, value)
        counts.insert(at, 1)
        if len(values) > PAGE_VALUES:
            _split(directory, page, place, pages)
        return True
    counts[at] += change
    if counts[at]:
        return False
    del values[at], counts[at]
    if not values and place:
        del directory[place - 1]
    elif not values and directory:
        ranking[:2] = _take_page(directory, 0, pages)
    return True


def reverse(value: Any) -> Any:
    """A stand-in that sorts the other way round, so that max can be a min. It is its own inverse."""
    if type(value) is str:
        return value.encode().translate(_FLIPPED) + b"\xff"
    if type(value) is bytes:
        return value[:-1].translate(_FLIPPED).decode()
    return -value if type(value) is float or value <= MAX_LONG else -float(value)


def _locate(ranking: Record, value: Any, pages: Table) -> tuple[Record, int]:
    place = bisect_right(ranking[2], value, key=_LEAST)
    return (pages.edit(ranking[2][place - 1][1]) if place else ranking), place


def _split(directory: list[Any], page: Record, place: int, pages: Table) -> None:
    number = new_number(pages)
    half = PAGE_VALUES // 2
    values, marks = page[0][half:], page[1][half:]
    del page[0][half:], page[1][half:]
    pages.edit(number)[:] = values, marks
    directory.insert(place, [values[0], number, marks[-1]])
    if place:
        directory[place - 1][2] = page[1][-1]


def _take_page(directory: list[Any], place: int, pages: Table) -> Record:
    return take_page(directory.pop(place)[1], pages)
