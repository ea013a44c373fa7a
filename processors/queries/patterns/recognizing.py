"""The operator that runs match_recognize."""

from collections.abc import Hashable
from dataclasses import dataclass

from processors.expressions.values import BadValue
from processors.queries.binder import Bound
from processors.queries.operators.base import Context, Flows, Operator, durable_prefix
from processors.queries.patterns.offers import MatcherNode, match_stamp, within_limit
from processors.queries.patterns.recognizer import FIRST, HELD, OPEN, TIMER, Recognizer, Run, new_record
from processors.stamps import Row, start_of, time_of
from processors.state.packing import encode
from processors.state.table import Record, Table
from processors.state.timers import Timers
from schemas.explanation import Step

_COUNT = None  # under which the starts keep how many events have come
_HELD_BYTES = 24  # that a held event takes besides itself


@dataclass(kw_only=True)
class RecognizeNode(MatcherNode):
    recognizer: Recognizer

    def start(self, context: Context) -> Operator:
        return _Recognizing(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        return [Step("Matches the rows of match_recognize", "the partial matches of each key")]


class _Recognizing(Operator):
    def __init__(self, node: RecognizeNode, context: Context) -> None:
        state, prefix = context.state, durable_prefix(node.id)
        self._node = node
        self._recognizer = node.recognizer
        self._partition = context.partition
        self._reject = context.rejecter(query=node.query)
        self._keys = Table(state, prefix + b"k", new_record)
        self._starts = Table(state, prefix + b"s", list)  # in a length window: the key of each event that began a match
        self._timers = Timers(state, prefix + b"t")
        self._due = self._timers.due()  # may be too early
        self._matches: list[Row] = []
        self._row: Row = ()  # that is being handled, until it has been reported

    def step(self, flows: Flows, frontier: int) -> None:
        rows, recognizer = self._node.offered(flows), self._recognizer
        self._matches = []
        self._keys.load_to_edit({row[3] for row in rows})
        records, timed = self._keys.records, recognizer.interval or recognizer.window
        for row in rows:
            stamp, _, event, key = row
            if self._due <= stamp:
                self._fire(stamp)
            self._row, record, now_ms = row, records[key], time_of(stamp)
            number = self._count(now_ms) if recognizer.length else 0
            held = [event, now_ms, number, len(encode(event)) + _HELD_BYTES]
            if done := recognizer.take(record, held, self._complain):
                self._deliver(record, done, stamp)
            if number and record[OPEN] and record[OPEN][-1][0] == record[FIRST] + len(record[HELD]) - 1:
                self._starts.create(number, [key])
            recognizer.trim(record, self._complain)
            if timed:
                self._arm(key, record)
        self._fire(frontier - 1)
        flows[self._node.id] = within_limit(self._matches, self._reject)

    def due(self) -> int:
        return self._timers.due()

    def reach(self, frontier: int) -> int:
        return self._timers.reach(frontier)

    def flush(self) -> None:
        for part in (self._keys, self._starts, self._timers):
            part.flush()

    def _count(self, now_ms: int) -> int:
        """Number an event, which pushes an earlier one out of the length window."""
        counter = self._starts.edit(_COUNT)
        number: int = (counter[0] if counter else 0) + 1
        counter[:] = [number]
        for key in self._starts.take(number - (self._recognizer.length or 0)):
            self._slide(key, self._keys.edit(key), now_ms, number)
        return number

    def _fire(self, stamp: int) -> None:
        while (due := self._timers.due()) <= stamp:
            now_ms, _, key = self._timers.pop()
            record = self._keys.edit(key)
            record[TIMER] = None
            self._deliver(record, self._recognizer.release(record, now_ms), due)
            self._slide(key, record, now_ms, 0)
        self._due = due

    def _slide(self, key: Hashable, record: Record, now_ms: int, number: int) -> None:
        self._recognizer.slide(record, now_ms, number)
        self._recognizer.trim(record, self._complain)
        self._arm(key, record)

    def _arm(self, key: Hashable, record: Record) -> None:
        at_ms, timer = self._recognizer.next_ms(record), record[TIMER]
        if timer and (at_ms is None or at_ms < timer[0]):
            self._timers.cancel(timer)
            record[TIMER] = None
        if at_ms is not None and not record[TIMER]:
            record[TIMER] = self._timers.set(at_ms, key)
            self._due = min(self._due, start_of(at_ms))

    def _deliver(self, record: Record, matches: list[Run], stamp: int) -> None:
        stamp = match_stamp(stamp, self._partition)
        for start, path in matches:
            place = start - record[FIRST]
            try:
                self._matches.append((stamp, self._recognizer.measure(record[HELD], place, path, time_of(stamp))))
            except BadValue as error:
                self._reject(stamp, error, record[HELD][place + len(path) - 1][0])

    def _complain(self, reason: object) -> None:
        if self._row:
            self._reject(self._row[0], reason, self._row[2])
            self._row = ()
