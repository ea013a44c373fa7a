"""Events that have waited too long to stay in memory, by key and in order of arrival. It is local state."""

from collections.abc import Callable, Collection, Hashable
from itertools import compress, count
from typing import Any

from processors.queries.patterns.bags import Bag, Bags
from processors.stamps import Row
from processors.state.log import Cursor, Log
from processors.state.packing import decode, encode
from processors.state.store import State
from processors.state.table import Table

PAGE_MARKS = 4096  # bits, one for each event


class Shelf:
    """Events are numbered, and each key has a bag of `[number, stamp, event]`.

    A key is seldom met twice within a commit, so its bag is not cached. An event that is taken gets a mark, which
    saves looking for it when its time is up.
    """

    def __init__(self, state: State, prefix: bytes) -> None:
        self._state = state
        self._prefix = prefix
        self._keys = prefix + b"k"
        self._bags = Bags(state, prefix + b"b")
        self._marks = Table(state, prefix + b"m", list)
        self._open_marks: dict[int, bytearray] = {}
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
        keys = [row[3] for row in rows]
        bags = self.find(set(keys))
        for number, (stamp, _, event, key, _) in enumerate(rows, self._count):
            if key in bags:
                self._bags.add(bags[key], [number, stamp, event])
            else:
                bags[key] = [[number, stamp, event]]
        prefix = self._keys
        self._state.put_many({prefix + encode(key): encode(bag) for key, bag in bags.items()})
        self._queue.append(list(zip([row[0] for row in rows], keys, count(self._count), strict=False)))
        self.filled_to, self._count = end, self._count + len(rows)
        self._state.put(self._prefix, encode((self.filled_to, self._count)))

    def find(self, keys: Collection[Hashable]) -> dict[Hashable, Bag]:
        """The bags of those keys that have one."""
        prefix = self._keys
        stored = self._state.get_many([prefix + encode(key) for key in keys]) if self and keys else []
        return dict(zip(compress(keys, stored), map(decode, filter(None, stored)), strict=True))

    def take(self, key: Hashable, bag: Bag, too_old: int, wanted: Callable[[Any], bool] | None) -> list[Any]:
        """Remove the wanted events from a bag that was found."""
        events = []
        for number, stamp, event in self._bags.items(bag):
            if stamp > too_old and (wanted is None or wanted(event)):
                self._bags.remove(bag, number)
                events.append(event)
                page = number // PAGE_MARKS
                marks = self._open_marks.get(page) or self._marks_of(page)
                marks[number % PAGE_MARKS >> 3] |= 1 << (number & 7)
        if events:
            self._store(key, bag)
        return events

    def expire(self, stamp: int) -> list[Row]:
        """Remove the events before the stamp."""
        if not (rows := self._cursor.take(stamp)):
            return []
        first, end = rows[0][2] // PAGE_MARKS, rows[-1][2] + 1
        marks = b"".join(map(self._marks_of, range(first, (end - 1) // PAGE_MARKS + 1)))
        offset = first * PAGE_MARKS
        rows = [row for row in rows if not marks[(row[2] - offset) >> 3] >> (row[2] & 7) & 1]
        bags = self.find({row[1] for row in rows})
        # After a restart the queue may begin with events that have expired already.
        items = [self._bags.remove(bags[key], number) for _, key, number in rows if key in bags]
        for key, bag in bags.items():
            self._store(key, bag)
        self._queue.trim(stamp)
        for page in range(first, end // PAGE_MARKS + (end == self._count)):
            self._open_marks.pop(page, None)
            self._marks.take(page)
        return [(item[1], item[2]) for item in items if item]

    def flush(self) -> None:
        for page, marks in self._open_marks.items():
            self._marks.edit(page)[:] = [bytes(marks)] if marks.strip(b"\0") else []
        self._open_marks.clear()
        self._marks.flush()
        self._bags.flush()

    def _marks_of(self, page: int) -> bytearray:
        if page not in self._open_marks:
            stored = self._marks.get(page)
            self._open_marks[page] = bytearray(stored[0] if stored else PAGE_MARKS // 8)
        return self._open_marks[page]

    def _store(self, key: Hashable, bag: Bag) -> None:
        if bag:
            self._state.put(self._keys + encode(key), encode(bag))
        else:
            self._state.delete(self._keys + encode(key))
