"""What each kind of sliding window keeps. In a chain, an event that one rule drops leaves them all."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from processors.expressions.ranking import tally
from processors.expressions.sorting import sortable
from processors.expressions.tree import NULL, Expr
from processors.expressions.values import to_key
from processors.periods import Period
from processors.queries.syntax import Window
from processors.queries.windows.batching import timestamp
from processors.stamps import time_of
from processors.state.ordered import ascending, new_ranking
from processors.state.table import Record, Table
from processors.state.timers import Timers

# An entry is a held event. Its marks are its group's key, and then what each rule reads of it.
Entry = Record
ID, STAMP, EVENT, MARKS, EARLIER = range(5)
# A group is one key's window: how many events it has, their ids in order, and then a slot for each rule.
COUNT, ORDER, FIRST_SLOT = range(3)


@dataclass(frozen=True)
class Storage:
    entries: Table  # by id
    pages: Table
    new_table: Callable[[], Table]
    timers: Timers
    since_ms: int | None  # when the window began, unless each group's begins with its first event


class Rule:
    ordered = True  # whether it needs the group's ORDER
    timed = False

    def __init__(self, window: Window, number: int, storage: Storage) -> None:
        self._window = window
        self._period = window.period or Period(0, 1)
        self._size = window.size or 1
        self._number = number
        self._slot = FIRST_SLOT + number
        self._mark = 1 + number
        self._storage = storage

    @staticmethod
    def reads(window: Window, group: tuple[Expr, ...]) -> Expr:
        """What `marked` needs of an event."""
        return NULL

    def marked(self, value: Any) -> Any:
        """May raise `BadValue`, and changes nothing."""
        return value

    def new_slot(self) -> Any:
        return None

    def read_ahead(self, groups: list[Record], marks: list[list[Any]]) -> None:
        """Load at once what the events with these marks will probably need."""

    def admits(self, group: Record, entry: Entry) -> bool:
        return True

    def add(self, group: Record, entry: Entry) -> list[int]:
        """The group has the entry already. Gives the ids that have to leave."""
        return []

    def remove(self, group: Record, entry: Entry) -> None:
        pass

    def fire(self, group: Record, key: Hashable, now_ms: int) -> list[int]:
        raise NotImplementedError

    def _set_timer(self, at_ms: int, key: Hashable) -> None:
        self._storage.timers.set(at_ms, [key, self._number])


class KeepAll(Rule):
    ordered = False


class Length(Rule):
    def read_ahead(self, groups: list[Record], marks: list[list[Any]]) -> None:
        pages, each = self._storage.pages, len(marks) // len(groups)
        oldest = (islice(ascending(group[ORDER], pages), max(group[COUNT] + each - self._size, 0)) for group in groups)
        self._storage.entries.load([number for numbers in oldest for number in numbers])

    def add(self, group: Record, entry: Entry) -> list[int]:
        return [group[ORDER][0][0]] if group[COUNT] > self._size else []


class FirstLength(KeepAll):
    def admits(self, group: Record, entry: Entry) -> bool:
        return bool(group[COUNT] < self._size)


class FirstTime(KeepAll):
    def admits(self, group: Record, entry: Entry) -> bool:
        now_ms, since_ms = time_of(entry[STAMP]), self._storage.since_ms
        if since_ms is None:
            since_ms = group[self._slot] = now_ms if group[self._slot] is None else group[self._slot]
        return now_ms < self._period.after(since_ms)


class Time(Rule):
    """Its slot says whether the group has a timer."""

    timed = True

    def add(self, group: Record, entry: Entry) -> list[int]:
        if not group[self._slot]:
            group[self._slot] = True
            self._set_timer(self._period.after(time_of(entry[STAMP])), entry[MARKS][0])
        return []

    def fire(self, group: Record, key: Hashable, now_ms: int) -> list[int]:
        gone: list[int] = []
        for number in ascending(group[ORDER], self._storage.pages):
            if (leaves_ms := self._period.after(time_of(self._storage.entries.get(number)[STAMP]))) > now_ms:
                self._set_timer(leaves_ms, key)
                return gone
            gone.append(number)
        group[self._slot] = None
        return gone


class Accumulating(Rule):
    """Its slot is the time at which all leave. The timer is not moved with it, but set again when it fires."""

    timed = True

    def add(self, group: Record, entry: Entry) -> list[int]:
        first, group[self._slot] = group[self._slot] is None, self._period.after(time_of(entry[STAMP]))
        if first:
            self._set_timer(group[self._slot], entry[MARKS][0])
        return []

    def fire(self, group: Record, key: Hashable, now_ms: int) -> list[int]:
        if group[self._slot] > now_ms:
            self._set_timer(group[self._slot], key)
            return []
        group[self._slot] = None
        return list(ascending(group[ORDER], self._storage.pages))


class ExternallyTimed(Rule):
    @staticmethod
    def reads(window: Window, group: tuple[Expr, ...]) -> Expr:
        return window.keys[0].expr

    def marked(self, value: Any) -> Any:
        return timestamp(value, self._period)

    def add(self, group: Record, entry: Entry) -> list[int]:
        limit, held = self._period.after(entry[MARKS][self._mark], -1), self._storage.entries.get
        numbers = ascending(group[ORDER], self._storage.pages)
        return list(takewhile(lambda number: held(number)[MARKS][self._mark] <= limit, numbers))


class Unique(Rule):
    ordered = False
    replaces = True

    def __init__(self, window: Window, number: int, storage: Storage) -> None:
        super().__init__(window, number, storage)
        self._owners = storage.new_table()  # by key: the id that has it

    @staticmethod
    def reads(window: Window, group: tuple[Expr, ...]) -> Expr:
        return key_of((*group, *(key.expr for key in window.keys)))

    def read_ahead(self, groups: list[Record], marks: list[list[Any]]) -> None:
        self._owners.load(keys := {each[self._mark] for each in marks})
        if self.replaces:
            self._storage.entries.load([number for key in keys for number in self._owners.records[key]])

    def add(self, group: Record, entry: Entry) -> list[int]:
        owner = self._owners.edit(entry[MARKS][self._mark])
        replaced, owner[:] = owner[:], [entry[ID]]
        return replaced

    def remove(self, group: Record, entry: Entry) -> None:
        if self._owners.get(key := entry[MARKS][self._mark]) == [entry[ID]]:
            self._owners.take(key)


class FirstUnique(Unique):
    replaces = False

    def admits(self, group: Record, entry: Entry) -> bool:
        return not self._owners.get(entry[MARKS][self._mark])

    def add(self, group: Record, entry: Entry) -> list[int]:
        if self.admits(group, entry):
            super().add(group, entry)
        return []


class Sorted(Rule):
    """Its slot ranks the events from the worst, and among equals from the oldest."""

    ordered = False

    @staticmethod
    def reads(window: Window, group: tuple[Expr, ...]) -> Expr:
        return Expr("row", tuple(key.expr for key in window.keys), tuple(map(str, range(len(window.keys)))))

    def marked(self, value: Any) -> Any:
        for each in value.values():
            to_key(each)  # which bounds a page's size
        return [sortable(each, not key.descending) for each, key in zip(value.values(), self._window.keys, strict=True)]

    def new_slot(self) -> Any:
        return new_ranking()

    def ranking(self, group: Record) -> Record:
        return group[self._slot]  # type: ignore[no-any-return]

    def add(self, group: Record, entry: Entry) -> list[int]:
        tally(group[self._slot], [*entry[MARKS][self._mark], entry[ID]], 1, self._storage.pages)
        return [group[self._slot][0][0][-1]] if group[COUNT] > self._size else []

    def remove(self, group: Record, entry: Entry) -> None:
        tally(group[self._slot], [*entry[MARKS][self._mark], entry[ID]], -1, self._storage.pages)


def key_of(parts: tuple[Expr, ...]) -> Expr:
    """Null is a key like any other."""
    return Expr("key" if len(parts) == 1 else "group_key", parts) if parts else NULL


RULES: dict[str, type[Rule]] = {
    "keepall": KeepAll,
    "length": Length,
    "lastevent": Length,
    "firstlength": FirstLength,
    "firstevent": FirstLength,
    "firsttime": FirstTime,
    "time": Time,
    "time_accum": Accumulating,
    "ext_timed": ExternallyTimed,
    "unique": Unique,
    "firstunique": FirstUnique,
    "sort": Sorted,
}
