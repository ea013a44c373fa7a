"""What a profile keeps for each kind of window. Generated code calls these by name.

A profile is a dictionary from slots to cells. A time window's cell is `[pane numbers, their summaries]`, and a count
window's is `[events so far, the newest ones' orders, their values]`. The orders are joined into one string,
since unpacking many small objects would be most of a bid's cost.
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
_ORDER_BYTES = 12


def order_of(time: int, at_ms: int, is_bid: bool) -> bytes:
    """Sorts events by their time, and then by arrival.

    The archive does not keep the order between two streams within a millisecond, so none is relied on.
    """
    return (time << 48 | at_ms << 1 | is_bid).to_bytes(_ORDER_BYTES)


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


def add_to_newest(profile: Profile, slot: int, order: bytes, size: int, value: Any) -> None:
    total, orders, values = profile.get(slot) or (0, b"", [])
    if orders[-_ORDER_BYTES:] <= order:
        orders += order
        values.append(value)
    else:
        place = _place_among(orders, order)
        orders = orders[: place * _ORDER_BYTES] + order + orders[place * _ORDER_BYTES :]
        values.insert(place, value)
    if total >= size:
        orders = orders[_ORDER_BYTES:]
        del values[0]
    profile[slot] = [total + 1, orders, values]


def _place_among(orders: bytes, order: bytes) -> int:
    starts = range(0, len(orders), _ORDER_BYTES)
    return bisect_right(starts, order, key=lambda start: orders[start : start + _ORDER_BYTES])


def in_newest(cell: Any, size: int, shift: int) -> list[Any]:
    total, _, values = cell
    start = max(((total - 1 - size) // shift + 1) * shift, 0)
    shown: list[Any] = values[start - total :]
    return [value for value in shown if value is not None] if None in shown else shown
