"""Events that have waited too long to stay in memory, by key and in order of arrival. It is local state."""

from collections.abc import Callable, Hashable
from typing import Any

from processors.queries.patterns.bags import Bags
from processors.stamps import Row
from processors.state.log import Cursor, Log
from processors.state.packing import decode, encode
from processors.state.store import State
from processors.state.table import Table


class Shelf:
    def __init__(self, state: State, prefix: bytes) -> None:
        self._state = state
        self._prefix = prefix
        self._keys = Table(state, prefix + b"k", list)  # a bag of [number, stamp, event] for each
        self._bags = Bags(state, prefix + b"b")
        self._queue = Log(state, prefix + b"q")  # of (stamp, key, number)
        self._cursor = Cursor(self._queue, 0)
        self.first, self.reach = self._cursor.first, self._cursor.reach
        stored = state.get(prefix)
        self.filled_to: int
        self._count: int
        self.filled_to, self._count = decode(stored) if stored else (0, 0)

    def __bool__(self) -> bool:
        return bool(self._queue)

    def fill(self, rows: list[list[Any]], end: int) -> None:
        """Take the offered rows that still wait, of all those before the end."""
        self._keys.load_to_edit({row[3] for row in rows})
        records, add = self._keys.records, self._bags.add
        for number, (stamp, _, event, key, _) in enumerate(rows, self._count):
            add(records[key], [number, stamp, event])
        self._queue.append([(row[0], row[3], number) for number, row in enumerate(rows, self._count)])
        self.filled_to, self._count = end, self._count + len(rows)
        self._state.put(self._prefix, encode((self.filled_to, self._count)))

    def holding(self, keys: set[Hashable]) -> set[Hashable]:
        self._keys.load(keys)
        return set(filter(self._keys.records.__getitem__, keys))

    def take(self, key: Hashable, too_old: int, wanted: Callable[[Any], bool] | None) -> list[Any]:
        """Remove the wanted events of a key that is held."""
        bag, events = self._keys.edit(key), []
        for number, stamp, event in self._bags.items(bag):
            if stamp > too_old and (wanted is None or wanted(event)):
                self._bags.remove(bag, number)
                events.append(event)
        return events

    def expire(self, stamp: int, wanted: bool) -> list[Row]:
        """Remove the events before the stamp."""
        rows = self._cursor.take(stamp)
        self._queue.trim(stamp)
        held = self.holding({row[1] for row in rows})
        items = [self._bags.remove(self._keys.edit(key), number) for _, key, number in rows if key in held]
        return [(item[1], item[2]) for item in items if item] if wanted else []

    def flush(self) -> None:
        self._keys.flush()
        self._bags.flush()
