"""Stamps: one integer that orders everything that happens, across all partitions.

The high bits are the engine's time in milliseconds. The low bits order what happens within one: 0 is for timers,
1 + p for events that timers derive on partition p, and the rest is shared out among the partitions for arrivals.
A *frontier* is a stamp below which everything has happened.
"""

from bisect import bisect_left
from operator import itemgetter
from typing import Any

SHIFT = 22
LOW = (1 << SHIFT) - 1
NEVER = 1 << 80
AT_ONCE = -1  # as the time when something is due: it needs another step, but no later frontier

# A row's first item is its stamp, and every list of rows is in stamp order.
Row = tuple[Any, ...]
stamp_of = itemgetter(0)


def start_of(ms: int) -> int:
    return ms << SHIFT


def time_of(stamp: int) -> int:
    return stamp >> SHIFT


def next_timer_ms(frontier: int) -> int:
    """The first millisecond whose timers have not fired."""
    return (frontier + LOW) >> SHIFT


def oldest_held(frontier: int, window_ms: int) -> int:
    """The least stamp that is still in a time window."""
    return start_of(next_timer_ms(frontier) - window_ms)


def leaves_at(stamp: int, window_ms: int) -> int:
    return start_of(time_of(stamp) + window_ms)


def count_before(rows: list[Row], stamp: int) -> int:
    return bisect_left(rows, stamp, key=stamp_of)


def merged(flows: list[list[Row]]) -> list[Row]:
    """Rows with equal stamps keep the order of their flows. The result may be one of the given lists."""
    filled = [rows for rows in flows if rows]
    if len(filled) == 1:
        return filled[0]
    everything: list[Row] = []
    for rows in filled:
        everything += rows
    everything.sort(key=stamp_of)
    return everything


def arrival_slots(partition: int, partitions: int) -> range:
    """The low bits that a partition may give to arrivals."""
    share = (LOW - 1 - partitions) // partitions
    first = 1 + partitions + partition * share
    return range(first, first + share)
