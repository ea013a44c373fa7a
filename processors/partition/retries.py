"""Recognises the slices of a request that was sent again."""

from processors.stamps import NEVER, Row, start_of, time_of
from processors.state.log import Cursor, Log
from processors.state.store import State
from schemas.limits import RETRY_MEMORY_MS

IDLE_SWEEP_MS = 600_000  # so that one tick serves many ids

_SEEN = b"r"
_QUEUE = b"R"


class Retries:
    def __init__(self, state: State) -> None:
        self._state = state
        self._log = Log(state, _QUEUE)
        self._oldest = Cursor(self._log, 0)
        self._fresh: list[Row] = []

    def is_repeat(self, retry_id: bytes, at_ms: int) -> bool:
        seen = self._state.get(_SEEN + retry_id)
        if seen is not None and int.from_bytes(seen) > at_ms - RETRY_MEMORY_MS:
            return True
        self._state.put(_SEEN + retry_id, at_ms.to_bytes(6))
        self._fresh.append((start_of(at_ms), retry_id))
        return False

    def due_ms(self) -> int:
        """When the clock should be moved, if no event does it."""
        first = self._oldest.first()
        return NEVER if first == NEVER else time_of(first) + RETRY_MEMORY_MS + IDLE_SWEEP_MS

    def forget(self, now_ms: int) -> bool:
        """A bounded number of old ids. Says whether there were any."""
        before = start_of(now_ms - RETRY_MEMORY_MS)
        if self._oldest.first() >= before:
            return False
        for stamp, retry_id in self._oldest.take(self._oldest.reach(before)):
            if self._state.get(_SEEN + retry_id) == time_of(stamp).to_bytes(6):
                self._state.delete(_SEEN + retry_id)
        self._log.trim(self._oldest.first())
        return True

    def flush(self) -> None:
        self._log.append(self._fresh)
        self._fresh = []
