"""Rebuilds a replaced statement's aggregates from the windows that it kept."""

from processors.queries.operators.base import Context, durable_prefix
from processors.stamps import NEVER, Row, oldest_held
from processors.state.log import Cursor, Log
from processors.state.packing import decode, encode


class Seeder:
    """Reads a window once for each new set of aggregates. Its progress is stored, and dropped, with them."""

    def __init__(self, context: Context, aggregates_id: str, log: Log, window_ms: int, since: int) -> None:
        self._state = context.state
        self._key = durable_prefix(aggregates_id) + b"seeded"
        stored = self._state.get(self._key)
        start = max(since, oldest_held(context.frontier, window_ms)) if stored is None else decode(stored)
        self._cursor = None if start is None else Cursor(log, start)

    def next_rows(self) -> list[Row] | None:
        if self._cursor is None:
            return None
        reached = self._cursor.reach(NEVER)
        rows = self._cursor.take(reached)
        if reached == NEVER:
            self._cursor = None
        self._state.put(self._key, encode(self._cursor and reached))
        return rows
