"""One stream's chain of windows: takes events and timers, and says which events enter and leave."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from processors.expressions.code import Code, Function
from processors.expressions.ranking import PAGE_VALUES, new_page, tally
from processors.expressions.tree import NULL
from processors.expressions.values import BadValue
from processors.queries.operators.base import Context, durable_prefix
from processors.queries.scope import BATCHES
from processors.queries.syntax import Window
from processors.queries.windows.batching import DUE, Batching, new_clock, timestamp
from processors.queries.windows.rules import (
    COUNT,
    EARLIER,
    EVENT,
    ID,
    MARKS,
    ORDER,
    RULES,
    STAMP,
    Entry,
    Sorted,
    Storage,
    key_of,
)
from processors.stamps import Row, start_of, time_of
from processors.state.log import STEP_ROWS
from processors.state.ordered import ascending, counted_back, drained, new_ranking
from processors.state.table import Record, Table
from processors.state.timers import Timers
from schemas.events import Event

Change = tuple[list[Entry], list[Entry]]  # what enters and what leaves, in one update

# A batch window's slots end the group: its clock, its timer, and the ids that it last released.
_CLOCK, _TIMER, _RELEASED = -3, -2, -1


@dataclass(frozen=True)
class HolderSpec:
    id: str
    windows: tuple[Window, ...]
    since_ms: int
    origin_ms: int | None  # of a batch grid, if that does not start at the first event
    marks: Function
    priors: tuple[int, ...]  # how far back `prior` looks
    has_prev: bool


def compile_marks(windows: tuple[Window, ...]) -> Function:
    group = tuple(key.expr for window in windows if window.kind == "groupwin" for key in window.keys)
    marks = [key_of(group), *(RULES[each.kind].reads(each, group) for each in windows if each.kind in RULES)]
    marks.append(next((each.keys[0].expr for each in windows if each.kind == "ext_timed_batch"), NULL))
    code = Code()
    return code.function("e0, now_ms", [f"return [{', '.join(map(code.value, marks))}]"])


class Holder:
    """Without any window it holds nothing, and only remembers what `prior` needs."""

    def __init__(self, spec: HolderSpec, context: Context) -> None:
        self.spec = spec
        self._context = context
        self._tables: list[Table] = []
        self.entries, self._pages = self._table(list), self._table(new_page)
        self._groups = self._table(self._new_group)
        self._counters, self._earlier = self._table(lambda: [0]), self._table(list)
        self.timers = Timers(context.state, durable_prefix(spec.id) + b"t")
        grouped = any(window.kind == "groupwin" for window in spec.windows)
        since_ms = None if grouped else self._began()
        storage = Storage(self.entries, self._pages, lambda: self._table(list), self.timers, since_ms)
        sliding = [window for window in spec.windows if window.kind in RULES]
        self._rules = [RULES[window.kind](window, number, storage) for number, window in enumerate(sliding)]
        self.batching = next((Batching(each, spec.origin_ms) for each in spec.windows if each.kind in BATCHES), None)
        sorting = [rule for rule in self._rules if isinstance(rule, Sorted)]
        self._sorted = sorting[0] if sorting and len(self._rules) == 1 and not self.batching else None
        self._ordered = bool(self.batching) or spec.has_prev or any(rule.ordered for rule in self._rules)
        self.timed = any(rule.timed for rule in self._rules) or bool(self.batching and not self.batching.by_timestamp)
        if self.batching and self.batching.window.eager and not grouped and context.partition == context.home:
            self.batching.start(
                (group := self._groups.edit(None))[_CLOCK], max(spec.since_ms, time_of(context.frontier))
            )
            self._follow_clock(group, None)

    def read_ahead(self, rows: list[Row]) -> None:
        """Many keys are far cheaper to read in one go."""
        with suppress(BadValue):  # `arrive` reports it
            marks = [self.spec.marks(event, time_of(stamp)) for stamp, event in rows]
            self._groups.load(keys := {each[0] for each in marks})
            for rule in self._rules:
                rule.read_ahead([self._groups.records[key] for key in keys], marks)

    def arrive(self, stamp: int, event: Event) -> Change | None:
        """Raises `BadValue` before it changes anything. What leaves can still be read, until it is discarded."""
        rules, batching = self._rules, self.batching
        marks = self.spec.marks(event, time_of(stamp))
        for number, rule in enumerate(rules, 1):
            marks[number] = rule.marked(marks[number])
        at_ms = timestamp(marks[-1], batching.period) if batching and batching.by_timestamp else None
        # Ids are unique across partitions, as aggregates tell events apart by them.
        entry: Entry = [
            self._count("events") * self._context.partitions + self._context.partition,
            stamp,
            event,
            marks,
            [],
        ]
        if not self.spec.windows:
            return self._entered([entry]), []
        group = self._groups.edit(marks[0])
        admitted = False not in [rule.admits(group, entry) for rule in rules]
        self.entries.create(entry[ID], entry)
        group[COUNT] += 1
        if self._ordered:
            tally(group[ORDER], entry[ID], 1, self._pages)
        # As in Esper, an event that one rule refuses still pushes others out of the rest.
        gone = [number for rule in rules for number in rule.add(group, entry)]
        if not admitted:
            gone = [number for number in gone if number != entry[ID]]
            self.discard(self._removed(group, [entry[ID]]))
        leaving = self._removed(group, gone) if gone else []
        if not batching:
            return (self._entered([entry]) if admitted else [], leaving) if admitted or leaving else None
        self.discard(leaving)
        return self._gather(batching, group, entry, at_ms) if admitted and entry[ID] not in gone else None

    def fire(self) -> Change | None:
        """Fire the first timer."""
        now_ms, _, (key, number) = self.timers.pop()
        group = self._groups.edit(key)
        if number is None:
            group[_TIMER] = None
            return self._release(group, key, now_ms, drained(group[ORDER], self._pages))
        leaving = self._removed(group, self._rules[number].fire(group, key, now_ms))
        if self.batching:
            self.discard(leaving)
        return ([], leaving) if leaving and not self.batching else None

    def reach(self, frontier: int) -> int:
        """How far one step may go. A timer may be set again for ever, or for each of a window's events."""
        due, most = self.timers.due(), self._context.state.step_size(STEP_ROWS)
        if self.batching and self.batching.window.forced:
            frontier = min(frontier, due + start_of(most * self.batching.period.after(0)))
        order = self._groups.get(None)[ORDER]
        if due < frontier and (pages := order[2][most // PAGE_VALUES :]):
            firsts = order[0][0], self._pages.get(pages[0][1])[0][0]  # the directory's own may have left
            oldest, later = (self.entries.get(number)[STAMP] for number in firsts)
            frontier = min(frontier, due + start_of(time_of(later) - time_of(oldest) + 1))
        return self.timers.reach(frontier)

    def discard(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.entries.take(entry[ID])

    def has_entered(self, entry: Entry) -> bool:
        """An event has not while it waits for its batch."""
        waiting = self._groups.get(entry[MARKS][0])[ORDER][0] if self.batching else None
        return not (waiting and waiting[0] <= entry[ID])

    def contents(self) -> list[Entry]:
        """In the window's order, with those that wait for their batch."""
        if self._sorted:
            rankings = [self._sorted.ranking(self._groups.get(key)) for key in self._groups.all_keys()]
            numbers = [each[-1] for ranking in rankings for each in list(ascending(ranking, self._pages))[::-1]]
        else:
            numbers = self.entries.all_keys()
        self.entries.load(numbers)
        return list(map(self.entries.get, numbers))

    def previous(self, entry: Entry, back: int) -> Event | None:
        group = self._groups.get(entry[MARKS][0])
        if self.batching:
            ranking = group[_RELEASED if self.has_entered(entry) else ORDER]
            number = counted_back(ranking, back, self._pages, entry[ID])
        elif self._sorted:
            number = (counted_back(self._sorted.ranking(group), back, self._pages) or [None])[-1]
        else:
            number = counted_back(group[ORDER], back, self._pages)
        return None if number is None else self.entries.get(number)[EVENT]

    def flush(self) -> None:
        self.timers.flush()
        for table in self._tables:
            table.flush()

    def _table(self, new: Callable[[], Record]) -> Table:
        self._tables.append(Table(self._context.state, durable_prefix(self.spec.id) + b"w%c" % len(self._tables), new))
        return self._tables[-1]

    def _new_group(self) -> Record:
        batch: list[Any] = [new_clock(), None, new_ranking()] if self.batching else []
        return [0, new_ranking(), *(rule.new_slot() for rule in self._rules), *batch]

    def _began(self) -> int:
        """For `firsttime`. On event time, a statement begins later than its plan can know."""
        if not any(window.kind == "firsttime" for window in self.spec.windows):
            return self.spec.since_ms
        record = self._counters.edit("began")
        record[0] = record[0] or 1 + max(self.spec.since_ms, time_of(self._context.frontier))
        return int(record[0]) - 1

    def _count(self, name: str) -> int:
        counter = self._counters.edit(name)
        counter[0] += 1
        return counter[0]  # type: ignore[no-any-return]

    def _entered(self, entries: list[Entry]) -> list[Entry]:
        priors, earlier = self.spec.priors, self._earlier
        for entry in entries if priors else ():
            number = self._count("entered")
            earlier.create(number, [entry[EVENT]])
            entry[EARLIER] = [[back, *earlier.get(number - back)] for back in priors]
            earlier.take(number - max(priors))
            if self.spec.windows:
                self.entries.edit(entry[ID])
        return entries

    def _removed(self, group: Record, numbers: list[int], in_order: bool = True) -> list[Entry]:
        if len(numbers) > 1:
            self.entries.load(numbers := list(dict.fromkeys(numbers)))
        entries = list(map(self.entries.get, numbers))
        group[COUNT] -= len(entries)
        for entry in entries:
            if self._ordered and in_order:
                tally(group[ORDER], entry[ID], -1, self._pages)
            for rule in self._rules:
                rule.remove(group, entry)
        return entries

    def _gather(self, batching: Batching, group: Record, entry: Entry, at_ms: int | None) -> Change | None:
        key, now_ms, size = entry[MARKS][0], time_of(entry[STAMP]), batching.window.size
        if at_ms is not None and batching.is_past(group[_CLOCK], at_ms):
            *numbers, newest = drained(group[ORDER], self._pages)
            tally(group[ORDER], newest, 1, self._pages)
            return self._release(group, key, now_ms, numbers)
        if size and group[COUNT] >= size:
            return self._release(group, key, now_ms, drained(group[ORDER], self._pages))
        batching.start(group[_CLOCK], now_ms)
        self._follow_clock(group, key)
        return None

    def _release(self, group: Record, key: Hashable, now_ms: int, numbers: list[int]) -> Change | None:
        assert self.batching
        entering = self._removed(group, numbers, in_order=False)
        before = drained(group[_RELEASED], self._pages)
        self.entries.load(before)
        for number in numbers:
            tally(group[_RELEASED], number, 1, self._pages)
        self.batching.released(group[_CLOCK], now_ms, bool(numbers))
        self._follow_clock(group, key)
        if not (numbers or before or self.batching.window.forced):
            return None
        return self._entered(entering), list(map(self.entries.get, before))

    def _follow_clock(self, group: Record, key: Hashable) -> None:
        due, timer = group[_CLOCK][DUE], group[_TIMER]
        if due != (timer and timer[0]):
            if timer:
                self.timers.cancel(timer)
            group[_TIMER] = None if due is None else self.timers.set(due, [key, None])
