"""Events that wait for their turn, on disk."""

from bisect import bisect_left

from processors.stamps import NEVER, Row, time_of
from processors.state.packing import decode_rows, pieces
from processors.state.store import State
from processors.state.timers import Timers

PIECE_ROWS = 256
STEP_EVENTS = 2048

Position = tuple[int, int]  # an event's time, and what orders the events of that time


def _impossible(row: Row) -> None:
    raise AssertionError("an event that passed the size limits does not fit a record")


class Waiting:
    """A row starts with its position and a number of its own.

    A commit stores the rows in memory as sorted pieces, and a piece comes back when its first row's turn nears.
    """

    def __init__(self, state: State, prefix: bytes) -> None:
        self._state = state
        self._prefix = prefix + b"w"
        self._pieces = Timers(state, prefix + b"t")
        self._rows: list[Row] = []

    def add(self, rows: list[Row]) -> None:
        if rows:
            self._rows += rows
            self._rows.sort()

    def empty(self) -> bool:
        return not self._rows and self._pieces.due() == NEVER

    def look(self, bound: Position) -> tuple[Position, int | None]:
        """How far towards the bound one step may take, and the first time before that. Equal times stay together."""
        rows, most = self._rows, self._state.step_size(STEP_EVENTS)
        while (stored := (time_of(self._pieces.due()), 0)) < bound and bisect_left(rows, stored) < most:
            key = self._key(self._pieces.pop()[1])
            self.add(decode_rows(packed := self._state.get(key) or b""))
            self._state.resize(self._prefix, -len(packed))
            self._state.delete(key)
        bound = min(bound, stored, (rows[most - 1][0] + 1, 0) if len(rows) >= most else bound)
        return bound, rows[0][0] if rows and rows[0] < bound else None

    def take(self, bound: Position) -> list[Row]:
        """The bound is no later than `look` gave."""
        count = bisect_left(self._rows, bound)
        taken = self._rows[:count]
        del self._rows[:count]
        return taken

    def flush(self) -> None:
        for start in range(0, len(self._rows), PIECE_ROWS):
            for rows, packed in pieces(self._rows[start : start + PIECE_ROWS], _impossible):
                self._state.put(self._key(self._pieces.set(rows[0][0], None)[1]), packed)
                self._state.resize(self._prefix, len(packed))
        self._rows = []
        self._pieces.flush()

    def _key(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)
