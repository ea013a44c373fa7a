"""Counts what one operator does in one step, so that a runaway is stopped before it stalls its worker."""

from collections.abc import Callable, Sized
from typing import TypeVar

from schemas.limits import MAX_STEP_BYTES, MAX_STEP_LOOKS, MAX_STEP_ROWS, MIB
from schemas.suspension import OverLimit

S = TypeVar("S", bound=Sized)

DEAR_LOOK = 10  # what a look counts for where it is slower, or leaves something in memory


class Work:
    def __init__(self) -> None:
        self.looks = 0
        self._rows: Sized = ()
        self._earlier_rows = 0

    @property
    def busy(self) -> bool:
        return bool(self.looks or self._rows)

    def finish(self) -> float:
        """Gives the greatest share of a limit that the step has used, and starts afresh."""
        share = max(self.looks / MAX_STEP_LOOKS, (self._earlier_rows + len(self._rows)) / MAX_STEP_ROWS)
        self.looks, self._rows, self._earlier_rows = 0, (), 0
        return share

    def watch(self, rows: Sized) -> Callable[[S, int], S]:
        """From now on the rows that are made go into this list."""
        self._earlier_rows += len(self._rows)
        self._rows = rows
        return self.counted

    def counted(self, candidates: S, weight: int = 1) -> S:
        self.spend(len(candidates) * weight)
        return candidates

    def spend(self, looks: int) -> None:
        self.looks += looks
        if self.looks > MAX_STEP_LOOKS:
            raise _runaway(f"looked at more than {MAX_STEP_LOOKS:,} held events")
        if self._earlier_rows + len(self._rows) > MAX_STEP_ROWS:
            raise _runaway(f"made more than {MAX_STEP_ROWS:,} combinations")


def too_much_output() -> OverLimit:
    return OverLimit("work", f"one step gave more than {MAX_STEP_BYTES // MIB} MiB of rows")


def _runaway(deed: str) -> OverLimit:
    return OverLimit("work", f"one step {deed}; link its streams by an equality of rarer values, or hold less")
