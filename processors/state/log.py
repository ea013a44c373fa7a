"""A queue of stamped rows, stored as numbered segments so that one write or delete serves many rows."""

import struct
from bisect import bisect_left
from collections.abc import Callable

from processors.stamps import NEVER, Row, count_before, start_of, time_of
from processors.state.packing import TooLarge, decode, decode_rows, encode, pieces
from processors.state.store import DiskFailure, State

# About how many rows one step may read, which keeps a long jump of the clock to bounded commits.
STEP_ROWS = 8192

_LAST_STAMP = struct.Struct(">Q")


def _impossible(row: Row) -> None:
    raise AssertionError("a row that passed the size limits does not fit a record")


class Log:
    def __init__(self, state: State, prefix: bytes, too_large: TooLarge = _impossible) -> None:
        self._state = state
        self.step_size = state.step_size
        self._prefix = prefix
        self._too_large = too_large
        bounds = state.get(prefix)
        self.first: int
        self.end: int
        self.first, self.end = decode(bounds) if bounds else (0, 0)
        self._first_ends_at = 0  # a lower bound, which saves reading the first segment at every trim
        self.newest = self._last_stamp(self.end - 1) if self else 0  # the last row's stamp

    def __bool__(self) -> bool:
        return self.first < self.end

    def append(self, rows: list[Row]) -> None:
        for piece, packed in pieces(rows, self._too_large):
            self._state.put(self._key(self.end), _LAST_STAMP.pack(piece[-1][0]) + packed)
            self._state.resize(self._prefix, _LAST_STAMP.size + len(packed))
            self.newest = piece[-1][0]
            self.end += 1
            self._save()

    def trim(self, stamp: int) -> None:
        """Delete the segments that lie wholly before the stamp."""
        while self and self._first_ends_at < stamp:
            segment = self._segment(self.first)
            (self._first_ends_at,) = _LAST_STAMP.unpack_from(segment)
            if self._first_ends_at < stamp:
                self._state.delete(self._key(self.first))
                self._state.resize(self._prefix, -len(segment))
                self.first += 1
                self._save()

    def find(self, stamp: int) -> int:
        """The first segment that reaches the stamp."""
        return self.first + bisect_left(range(self.first, self.end), stamp, key=self._last_stamp)

    def packed_rows(self, number: int) -> memoryview:
        return memoryview(self._segment(number))[_LAST_STAMP.size :]

    def _last_stamp(self, number: int) -> int:
        return int(_LAST_STAMP.unpack_from(self._segment(number))[0])

    def _segment(self, number: int) -> bytes:
        segment = self._state.get(self._key(number))
        if segment is None:
            raise DiskFailure(f"the state lacks segment {number} of log {self._prefix!r}")
        return segment

    def _key(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)

    def _save(self) -> None:
        self._state.put(self._prefix, encode((self.first, self.end)))


class Cursor:
    """Reads a log from a stamp on. It stores nothing, as its position follows from the clock."""

    def __init__(self, log: Log, start: int, read: Callable[[memoryview], list[Row]] = decode_rows) -> None:
        self._log = log
        self._start = start
        self._read = read
        self._next = log.find(start)
        self._rows: list[Row] = []

    def first(self) -> int:
        """The next row's stamp."""
        while not self._rows and self._load():
            pass
        return self._rows[0][0] if self._rows else NEVER

    def reach(self, stamp: int) -> int:
        """How far towards the stamp one step may take. Rows of one millisecond stay together."""
        most = self._log.step_size(STEP_ROWS)
        while len(self._rows) < most and self._ends_before(stamp) and self._load():
            pass
        if len(self._rows) < most:
            return stamp
        return min(stamp, start_of(time_of(self._rows[most - 1][0]) + 1))

    def take(self, stamp: int) -> list[Row]:
        """The unread rows before the stamp."""
        while self._ends_before(stamp) and self._load():
            pass
        count = count_before(self._rows, stamp)
        taken = self._rows[:count]
        del self._rows[:count]
        return taken

    def _ends_before(self, stamp: int) -> bool:
        return not self._rows or self._rows[-1][0] < stamp

    def _load(self) -> bool:
        self._next = max(self._next, self._log.first)
        if self._next == self._log.end:
            return False
        rows = self._read(self._log.packed_rows(self._next))
        self._rows += rows[count_before(rows, self._start) :]
        self._next += 1
        return True
