"""What a profile keeps for each kind of window. Generated code calls these by name.

A profile is a dictionary from slots to cells. A time window's cell is `[pane numbers, their summaries]`, and a count
window's is `[events so far, the newest ones' orders, their values]`. An *order* is `[event time, arrival]`.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from schemas.limits import MAX_AHEAD_MS
from schemas.scoring import Window

Profile = dict[int, Any]

CLOCK = 0  # the slot of the newest event time, where no event counts as later than its arrival
TIME_WINDOWS = ("time", "sliding_time")
COUNT_WINDOWS = ("count", "sliding_count")

_MAX_PANES_AHEAD = 3600


class Span(NamedTuple):
    """The windows [k * shift, k * shift + size). A profile shows the oldest that holds its present."""

    size: int
    shift: int

    @classmethod
    def of(cls, window: Window) -> "Span":
        assert window.size is not None
        return cls(window.size, window.shift or window.size)

    @property
    def pane(self) -> int:
        """The longest stretch that no window's end divides."""
        return math.gcd(self.size, self.shift)

    @property
    def panes(self) -> int:
        return self.size // self.pane

    @property
    def panes_ahead(self) -> int:
        """How many panes beyond its arrival an event may lie."""
        return min(MAX_AHEAD_MS // self.pane + 1, _MAX_PANES_AHEAD)

    def first_pane(self, time: str) -> str:
        """Source for where the window that is shown at a time begins."""
        return f"(({time} - {self.size}) // {self.shift} + 1) * {self.shift // self.pane}"


def add_to_pane(
    profile: Profile, slot: int, pane: int, first: int, value: Any, merge: Callable[[Any, Any], Any]
) -> None:
    if (cell := profile.get(slot)) is None:
        profile[slot] = [[pane], [value]]
        return
    panes, summaries = cell
    if panes[-1] == pane:
        summaries[-1] = merge(summaries[-1], value)
        return
    place = bisect_left(panes, pane)
    if place < len(panes) and panes[place] == pane:
        summaries[place] = merge(summaries[place], value)
        return
    panes.insert(place, pane)
    summaries.insert(place, value)
    expired = bisect_left(panes, first)
    del panes[:expired], summaries[:expired]


def in_panes(cell: Any, first: int, count: int) -> Any:
    panes, summaries = cell
    return summaries[bisect_left(panes, first) : bisect_left(panes, first + count)]


def add_to_newest(profile: Profile, slot: int, order: list[int], size: int, value: Any) -> None:
    if (cell := profile.get(slot)) is None:
        cell = profile[slot] = [0, [], []]
    cell[0] += 1
    _, orders, values = cell
    place = len(orders) if not orders or orders[-1] <= order else bisect_right(orders, order)
    orders.insert(place, order)
    values.insert(place, value)
    if len(orders) > size:
        del orders[0], values[0]


def in_newest(cell: Any, size: int, shift: int) -> list[Any]:
    total, _, values = cell
    start = max(((total - 1 - size) // shift + 1) * shift, 0)
    return [value for value in values[start - total :] if value is not None]
