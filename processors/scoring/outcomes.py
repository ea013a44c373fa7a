"""Keeps what came of a request's events until its gateway has had time to ask."""

from itertools import count, takewhile

from processors.stamps import Row, start_of
from processors.state.log import Cursor, Log
from processors.state.packing import PIECE_BYTES, encode
from processors.state.store import State
from schemas.limits import OUTCOME_MEMORY_MS

_PIECES = b"po"
_QUEUE = b"pq"


def _key(app: str, ticket: bytes, piece: int) -> bytes:
    return _PIECES + encode((app, ticket, piece))


class Outcomes:
    def __init__(self, state: State) -> None:
        self._state = state
        self._log = Log(state, _QUEUE)
        self._oldest = Cursor(self._log, 0)
        self._fresh: list[Row] = []

    def put(self, app: str, ticket: bytes, text: bytes, at_ms: int) -> None:
        for piece, start in enumerate(range(0, len(text), PIECE_BYTES)):
            self._state.put(key := _key(app, ticket, piece), text[start : start + PIECE_BYTES])
            self._fresh.append((start_of(at_ms), key))

    def get(self, app: str, ticket: bytes) -> bytes:
        """Empty if it is not known."""
        pieces = (self._state.get(_key(app, ticket, piece)) or b"" for piece in count())
        return b"".join(takewhile(bool, pieces))

    def flush(self, now_ms: int) -> None:
        """Queue the new ones, and forget a bounded number of old ones."""
        self._log.append(self._fresh)
        self._fresh = []
        forget_before = start_of(now_ms - OUTCOME_MEMORY_MS)
        if self._oldest.first() < forget_before:
            for _, key in self._oldest.take(self._oldest.reach(forget_before)):
                self._state.delete(key)
            self._log.trim(self._oldest.first())
