"""When a batch window releases what it has gathered."""

from typing import Any

from processors.expressions.values import MAX_LONG, BadValue, number
from processors.periods import Period
from processors.queries.syntax import Window
from processors.state.table import Record
from schemas.limits import MAX_TIME_MS

# A clock's record. DUE is the time of the next release, and EDGE the timestamp that brings one about.
_ORIGIN, DUE, _EDGE, _FILLED = range(4)


def new_clock() -> Record:
    return [None, None, None, False]


def timestamp(value: Any, period: Period) -> int:
    low, high = (0, MAX_TIME_MS) if period.months else (-MAX_LONG // 2, MAX_LONG // 2)
    if number(value) is None or not low <= value <= high:
        shown = "null" if value is None else value
        raise BadValue(f"the window's timestamp must be a number of milliseconds, but is {shown}")
    return int(value)


class Batching:
    def __init__(self, window: Window, origin_ms: int | None) -> None:
        """Without an origin of the window's own or this one, the grid starts at the first event."""
        self.window = window
        self.period = window.period or Period(0, 1)
        self.by_timestamp = window.kind == "ext_timed_batch"
        self._on_grid = window.kind == "time_batch"
        self._timed = self._on_grid or window.kind == "time_length_batch"
        own_ms = None if window.eager else window.origin_ms
        self._origin_ms = origin_ms if own_ms is None and self._on_grid else own_ms

    def start(self, clock: Record, now_ms: int) -> None:
        """Set the time of the next release, unless there is one."""
        if self._timed and clock[DUE] is None:
            clock[DUE] = self._next_on_grid(clock, now_ms) if self._on_grid else self.period.after(now_ms)

    def is_past(self, clock: Record, at_ms: int) -> bool:
        """Whether an event with this timestamp releases the batch, and begins the next."""
        edge = clock[_EDGE]
        if edge is None or at_ms >= edge:
            clock[_EDGE] = self._next_on_grid(clock, at_ms)
            return edge is not None
        return False

    def released(self, clock: Record, now_ms: int, filled: bool) -> None:
        # As in Esper, a timer that is not on a grid runs on for one interval after the last update.
        runs_on = filled or self.window.forced or clock[_FILLED]
        clock[DUE], clock[_FILLED] = None, filled and self._timed and not self._on_grid
        if runs_on:
            self.start(clock, now_ms)

    def _next_on_grid(self, clock: Record, at_ms: int) -> int:
        if self._origin_ms is not None:
            return self.period.next_on_grid(self._origin_ms, at_ms)
        if clock[_ORIGIN] is None:
            clock[_ORIGIN] = at_ms
        return self.period.next_on_grid(clock[_ORIGIN], at_ms)
