"""When the intervals of an output clause end: on a grid of time, or after a number of events."""

from dataclasses import dataclass

from processors.queries.operators.base import Context, durable_prefix
from processors.queries.syntax import Rate
from processors.stamps import NEVER, Row, next_timer_ms, start_of, time_of
from processors.state.log import STEP_ROWS
from processors.state.packing import decode, encode


@dataclass(frozen=True)
class CadenceSpec:
    id: str
    rate: Rate
    origin_ms: int | None  # None: the first update


def count_events(counts: list[int], update: list[Row], enough: int) -> bool:
    """Entering and leaving events are counted apart. Says whether either has enough, and then starts again."""
    counts[0] += sum(row[1] > 0 for row in update)
    counts[1] += sum(row[1] < 0 for row in update)
    if reached := max(counts) >= enough:
        counts[:] = 0, 0
    return reached


class Cadence:
    def __init__(self, spec: CadenceSpec, context: Context) -> None:
        self._period, self.events = spec.rate.period, spec.rate.events
        self._state = context.state
        self._key = durable_prefix(spec.id)
        stored = self._state.get(self._key)
        self._origin_ms: int | None
        self._counts: list[int]
        self._origin_ms, self._counts = decode(stored) if stored else (spec.origin_ms, [0, 0])

    def ends_with(self, update: list[Row]) -> bool:
        """Take note of an update. On a grid, only the first matters."""
        if not self.events and self._origin_ms is not None:
            return False
        ends = bool(self.events and count_events(self._counts, update, self.events))
        if self._origin_ms is None:
            self._origin_ms = time_of(update[0][0])
        self._state.put(self._key, encode((self._origin_ms, self._counts)))
        return ends

    def next_end(self, position: int) -> int:
        """The first end on the grid that does not lie before the stamp."""
        if self._origin_ms is None or self._period is None:
            return NEVER
        return start_of(self._period.next_on_grid(self._origin_ms, max(self._origin_ms, next_timer_ms(position) - 1)))

    def reach(self, position: int, frontier: int, rows_each: int) -> int:
        """How far one step may go, if every interval gives about so many rows."""
        if self._period is None:
            return frontier
        intervals = self._state.step_size(STEP_ROWS) // max(rows_each, 1)
        return min(frontier, self.next_end(position) + start_of(1 + intervals * self._period.after(0)))
