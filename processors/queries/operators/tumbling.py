"""A batch window with a row per group. It keeps no event: each goes straight into the aggregates of its batch."""

from processors.expressions.values import BadValue
from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject, durable_prefix
from processors.queries.operators.emitting import Emission, Emitter
from processors.queries.operators.groups import Groups, latest_of
from processors.queries.operators.shaping import shaped
from processors.queries.windows.batching import DUE, Batching, new_clock, timestamp
from processors.stamps import NEVER, Row, count_before, start_of, time_of
from processors.state.log import STEP_ROWS
from processors.state.packing import encode
from processors.state.table import Table

_CLOCK, _COUNT, _OPEN = range(3)  # of its record. Two sets of groups take turns as the open batch and the last


class Tumbler(Emitter):
    """An event that fails `where` comes with op 0, as it still counts towards the batch. A timestamp comes last."""

    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        super().__init__(emission, context, reject)
        assert emission.batch and emission.grouping
        self._batching = Batching(emission.batch, emission.batch_origin_ms)
        self._batches = [
            Groups(emission.grouping, emission.grouping_id, context, reject, wants_old=False, name=name)
            for name in (b"0", b"1")
        ]
        self._records = Table(context.state, durable_prefix(emission.grouping_id) + b"c", lambda: [new_clock(), 0, 0])
        self._pulses = emission.batch.forced and not emission.grouped and not emission.filtered
        if emission.batch.eager and context.partition == context.home:
            self._batching.start(self._records.edit(None)[_CLOCK], max(emission.since_ms, time_of(context.frontier)))

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        released: list[Row] = []
        done = 0
        while done < len(updates):
            released += self._fire_before(updates[done][0])
            record = self._records.edit(None)
            stamp, size = updates[done][0], self._batching.window.size
            if self._batching.by_timestamp:
                return self._by_timestamp(updates)
            self._batching.start(record[_CLOCK], time_of(stamp))
            end = count_before(updates, self.due())
            end = min(end, done + size - record[_COUNT]) if size else end
            self._gather(updates[done:end])
            done = end
            if size and record[_COUNT] >= size:
                released += self._release(updates[end - 1][0])
        return released + self._fire_before(frontier)

    def due(self) -> int:
        due_ms = self._records.get(None)[_CLOCK][DUE]
        return NEVER if due_ms is None else start_of(due_ms)

    def reach(self, frontier: int) -> int:
        return min(frontier, self.due() + start_of(STEP_ROWS * self._batching.period.after(0)))

    def flush(self) -> None:
        self._records.flush()
        for batch in self._batches:
            batch.flush()

    def _by_timestamp(self, updates: list[Row]) -> list[Row]:
        released: list[Row] = []
        gathered: list[Row] = []
        clock = self._records.edit(None)[_CLOCK]
        for row in updates:
            try:
                at_ms = timestamp(row[-1], self._batching.period)
            except BadValue as error:
                self._reject(row[0], error, None)
                continue
            if self._batching.is_past(clock, at_ms):
                self._gather(gathered)
                released += self._release(row[0])
                gathered = []
            gathered.append(row)
        self._gather(gathered)
        return released

    def _gather(self, updates: list[Row]) -> None:
        record = self._records.edit(None)
        record[_COUNT] += len(updates)
        self._batches[record[_OPEN]].absorb(updates := self._batches[0].levelled(updates), latest_of(updates))

    def _fire_before(self, limit: int) -> list[Row]:
        released = []
        while (stamp := self.due()) < limit:
            released += self._release(stamp)
        return released

    def _release(self, stamp: int) -> list[Row]:
        record = self._records.edit(None)
        entering, leaving = self._batches[record[_OPEN]], self._batches[1 - record[_OPEN]]
        keys = sorted({*entering.keys(), *leaving.keys(), *([None] if self._pulses else [])}, key=encode)
        touched = {key: (stamp, ENTERING, key) for key in keys}
        rows = entering.rows(stamp, ENTERING, touched)
        rows += leaving.rows(stamp, LEAVING, touched) if self._emission.wants_old else []
        leaving.clear()
        self._batching.released(record[_CLOCK], time_of(stamp), bool(record[_COUNT]))
        record[_COUNT], record[_OPEN] = 0, 1 - record[_OPEN]
        return shaped(self._emission.shaping, rows)
