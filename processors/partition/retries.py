"""Recognises the slices of a request that was sent again."""

from processors.stamps import Row, start_of, time_of
from processors.state.log import Cursor, Log
from processors.state.store import State, after
from schemas.limits import RETRY_MEMORY_MS

_SEEN = b"r"
_QUEUE = b"R"
_ERASURES = b"a"  # + app: how often it has been erased


class Retries:
    def __init__(self, state: State) -> None:
        self._state = state
        self._log = Log(state, _QUEUE)
        self._oldest = Cursor(self._log, 0)
        self._fresh: list[Row] = []
        self._erasures = {
            key[len(_ERASURES) :].decode(): count for key, count in state.scan(_ERASURES, after(_ERASURES))
        }

    def forget(self, app: str) -> None:
        """A new app of the same name may send the same requests."""
        self._erasures[app] = (int.from_bytes(self._erasures.get(app, b"")) + 1).to_bytes(4)
        self._state.put(_ERASURES + app.encode(), self._erasures[app])

    def is_repeat(self, app: str, retry_id: bytes, at_ms: int) -> bool:
        retry_id += self._erasures.get(app, b"")
        seen = self._state.get(_SEEN + retry_id)
        if seen is not None and int.from_bytes(seen) > at_ms - RETRY_MEMORY_MS:
            return True
        self._state.put(_SEEN + retry_id, at_ms.to_bytes(6))
        self._fresh.append((start_of(at_ms), retry_id))
        return False

    def flush(self, frontier: int) -> None:
        """Queue the new ids, and forget a bounded number of old ones."""
        self._log.append(self._fresh)
        self._fresh = []
        forget_before = start_of(time_of(frontier) - RETRY_MEMORY_MS)
        if self._oldest.first() < forget_before:
            for stamp, retry_id in self._oldest.take(self._oldest.reach(forget_before)):
                if self._state.get(_SEEN + retry_id) == time_of(stamp).to_bytes(6):
                    self._state.delete(_SEEN + retry_id)
            self._log.trim(self._oldest.first())
