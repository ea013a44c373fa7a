"""Ordered collections of any size, in which a change rewrites little."""

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Any

from processors.state.store import State
from processors.state.table import Table

PAGE_ITEMS = 256

Item = list[Any]  # its number, which is greater than that of any item before it, and then its contents
Bag = list[Item]  # the newest items. Before them may stand the directory: the first number of each page of older ones

_DIRECTORY = -1
_number = itemgetter(0)


class Bags:
    """A bag lies in a record of its owner, and only its pages lie here. No number may be in two bags."""

    def __init__(self, state: State, prefix: bytes) -> None:
        self._pages = Table(state, prefix, list)

    def add(self, bag: Bag, item: Item) -> None:
        bag.append(item)
        if len(bag) > PAGE_ITEMS:
            if bag[0][0] != _DIRECTORY:
                bag.insert(0, [_DIRECTORY, []])
            bag[0][1].append(bag[1][0])
            self._pages.create(bag[1][0], bag[1:])
            del bag[1:]

    def remove(self, bag: Bag, number: int) -> Item | None:
        if bag and bag[0][0] == number:
            return bag.pop(0)
        if not bag or bag[0][0] != _DIRECTORY or (len(bag) > 1 and number >= bag[1][0]):
            return _taken(bag, number)
        directory = bag[0][1]
        place = max(bisect_right(directory, number) - 1, 0)
        item = _taken(page := self._pages.edit(directory[place]), number)
        if not page:
            del directory[place]
            if not directory:
                del bag[0]
        return item

    def items(self, bag: Bag) -> list[Item]:
        """A copy, oldest first."""
        if not bag or bag[0][0] != _DIRECTORY:
            return bag[:]
        self._pages.load(bag[0][1])
        return [item for first in bag[0][1] for item in self._pages.records[first]] + bag[1:]

    def flush(self) -> None:
        self._pages.flush()


def _taken(items: list[Item], number: int) -> Item | None:
    place = bisect_left(items, number, key=_number)
    return items.pop(place) if place < len(items) and items[place][0] == number else None
