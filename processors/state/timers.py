"""Durable timers, which fire by time and then in the order in which they were set."""

from typing import Any

from processors.expressions.ranking import new_page, tally
from processors.stamps import NEVER, start_of
from processors.state.log import STEP_ROWS
from processors.state.store import State
from processors.state.table import Table

Timer = list[Any]  # its millisecond, its number, and what it is about


class Timers:
    def __init__(self, state: State, prefix: bytes) -> None:
        self._step_size = state.step_size
        self._heads = Table(state, prefix + b"h", lambda: [[], [], [], 0])  # one ranking, and the last number
        self._pages = Table(state, prefix + b"p", new_page)

    def set(self, at_ms: int, about: Any) -> Timer:
        head = self._heads.edit(None)
        head[3] += 1
        tally(head, timer := [at_ms, head[3], about], 1, self._pages)
        return timer

    def cancel(self, timer: Timer) -> None:
        tally(self._heads.edit(None), timer, -1, self._pages)

    def due(self) -> int:
        first = self._heads.get(None)[0]
        return start_of(first[0][0]) if first else NEVER

    def pop(self) -> Timer:
        timer: Timer = self._heads.get(None)[0][0]
        self.cancel(timer)
        return timer

    def reach(self, frontier: int) -> int:
        """How far one step may go, for a bounded number of the present timers to fire."""
        directory, pages = self._heads.get(None)[2], self._step_size(STEP_ROWS) // 256
        return min(frontier, start_of(directory[pages][0][0] + 1)) if pages < len(directory) else frontier

    def flush(self) -> None:
        head = self._heads.get(None)
        if head[3] and not head[0]:
            self._heads.edit(None)[3] = 0
        self._heads.flush()
        self._pages.flush()
