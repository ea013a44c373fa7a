"""The running sub-expressions of one pattern on one partition.

Each is a *wait*: a record that names its parent and its children. It tells its parent when it matches and when it no
longer can. What a kind of sub-expression does with such news is in `rules`.
"""

from collections.abc import Hashable
from typing import Any

from processors.expressions.code import Function
from processors.expressions.values import BadValue
from processors.queries.operators.base import Reject
from processors.queries.patterns.bags import Bags
from processors.queries.patterns.offers import TOO_LARGE
from processors.stamps import Row, start_of, time_of
from processors.state.packing import encode
from processors.state.store import State
from processors.state.table import Record, Table
from processors.state.timers import Timers
from schemas.limits import MAX_MATCH_BYTES, MAX_PATTERN_FANOUT
from schemas.suspension import OverLimit

Tags = dict[str, Any]
Wait = Record  # empty once it has ended
ID, RULE, PARENT, CHILDREN, TAGS, TIMER, KEY, DATA = range(8)
TOP = 0  # the wait above the whole pattern. Its data is the last id that was given out


_MULTIPLIED = (
    f"one event or moment set off more than {MAX_PATTERN_FANOUT} of the pattern's sub-expressions. "
    "Link its atoms by equalities or end them with timer:within, and do not put every around every"
)


class Rule:
    """What one sub-expression does."""

    number = 0  # in the pattern
    place = 0  # among its parent's children
    listed = True  # whether its parent lists it, and so stops it
    keeps_tags = False
    precedence = 0  # of waits that one event wakes, the lowest goes first, and then the oldest

    def __init__(self, *children: "Rule") -> None:
        self.children = children
        for place, child in enumerate(children):
            child.place = place

    def start(self, waits: "Waits", me: Wait, tags: Tags) -> None:
        for child in self.children:
            if me:
                waits.begin(child, me, tags)

    def matched(self, waits: "Waits", me: Wait, child: "Rule", tags: Tags, ended: bool) -> None:
        waits.match(me, tags, ended)

    def failed(self, waits: "Waits", me: Wait, child: "Rule") -> None:
        waits.fail(me)

    def offered(self, waits: "Waits", me: Wait, event: Any) -> None:
        """An event has the key under which it waits."""

    def fired(self, waits: "Waits", me: Wait) -> None:
        """Its timer is due."""
        waits.fail(me)

    def stopping(self, waits: "Waits", me: Wait) -> None:
        pass


class Waits:
    def __init__(self, rules: list[Rule], state: State, prefix: bytes, reject: Reject) -> None:
        self.rules = rules
        self.records = Table(state, prefix + b"w", list)
        self.index = Table(state, prefix + b"k", list)  # a bag of waits for each key
        self.timers = Timers(state, prefix + b"t")
        self.families = Bags(state, prefix + b"c")
        self.keyed = Bags(state, prefix + b"b")
        self.due = self.timers.due()  # may be too early
        self.matches: list[Row] = []
        self.stamp = 0
        self.event: Any = None  # that is being handled, unless a timer is
        self._reject = reject
        self._fanout = 0

    @property
    def now_ms(self) -> int:
        return time_of(self.stamp)

    def turn_to(self, stamp: int, event: Any) -> None:
        self.stamp, self.event, self._fanout = stamp, event, 0

    def begin(self, rule: Rule, parent: Wait, tags: Tags) -> int:
        top = self.records.edit(TOP)
        number: int = top[DATA] + 1
        top[DATA] = number
        me: Wait = [number, rule.number, parent[ID], [], tags if rule.keeps_tags else None, None, None, None]
        self.records.create(number, me)
        if rule.listed:
            self.families.add(parent[CHILDREN], [number])
        rule.start(self, me, tags)
        return number

    def match(self, me: Wait, tags: Tags, ended: bool) -> None:
        rule, parent = self.rules[me[RULE]], self.records.edit(me[PARENT])
        if ended:
            self.end(me)
        self.rules[parent[RULE]].matched(self, parent, rule, tags, ended)

    def match_grown(self, me: Wait, tags: Tags, ended: bool) -> None:
        """Like `match`, for tags that hold more than they did."""
        if self.fits(len(encode(tags))):
            self.match(me, tags, ended)
        elif ended:
            self.fail(me)

    def fail(self, me: Wait) -> None:
        rule, parent = self.rules[me[RULE]], self.records.edit(me[PARENT])
        self.end(me)
        self.rules[parent[RULE]].failed(self, parent, rule)

    def end(self, me: Wait) -> None:
        """Stop it and all below it, and tell no one."""
        rule = self.rules[me[RULE]]
        rule.stopping(self, me)
        if me[CHILDREN]:
            for child in self.children(me):
                self.end(child)
        if me[TIMER]:
            self.timers.cancel(me[TIMER])
        if me[KEY]:
            self.keyed.remove(self.index.edit(tuple(me[KEY])), me[ID])
        if rule.listed:
            self.families.remove(self.records.edit(me[PARENT])[CHILDREN], me[ID])
        self.records.edit(me[ID]).clear()

    def prefetch(self, keys: set[Hashable]) -> None:
        """Read the newest wait of each key, and all above it, in a few batches."""
        self.index.load(keys)
        numbers = [bag[-1][0] for key in keys if (bag := self.index.records[key]) and len(bag[-1]) == 1]
        while numbers := [number for number in numbers if number not in self.records.records]:
            self.records.load(numbers)
            numbers = list({self.records.records[number][PARENT] for number in numbers} - {None})

    def children(self, me: Wait) -> list[Wait]:
        return [self.records.get(number) for (number,) in self.families.items(me[CHILDREN])]

    def file(self, me: Wait, key: tuple[Hashable, ...]) -> None:
        me[KEY] = key
        self.keyed.add(self.index.edit(key), [me[ID]])

    def set_timer(self, me: Wait, at_ms: int) -> None:
        me[TIMER] = self.timers.set(at_ms, me[ID])
        self.due = min(self.due, start_of(at_ms))

    def value(self, function: Function, event: Any, tags: Tags) -> Any:
        """Null, if it cannot be computed."""
        try:
            return function(event, tags, time_of(self.stamp))
        except BadValue as error:
            self.reject(error)
            return None

    def fits(self, size: int) -> bool:
        if size > MAX_MATCH_BYTES:
            self.reject(TOO_LARGE)
        return size <= MAX_MATCH_BYTES

    def reject(self, reason: object) -> None:
        self._reject(self.stamp, reason, self.event)

    def fan_out(self, count: int = 1) -> None:
        self._fanout += count
        if self._fanout > MAX_PATTERN_FANOUT:
            raise OverLimit("work", _MULTIPLIED)

    def flush(self) -> None:
        for part in (self.records, self.index, self.timers, self.families, self.keyed):
            part.flush()
