"""`output first`: a row goes out at once, and silence follows."""

from collections.abc import Hashable

from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject, durable_prefix
from processors.queries.operators.cadence import Cadence, count_events
from processors.queries.operators.emitting import Emission, Emitter
from processors.queries.operators.groups import Groups, latest_of
from processors.queries.operators.shaping import shaped
from processors.stamps import NEVER, Row, time_of
from processors.state.table import Table
from processors.state.timers import Timers

_FOR_NOW = (1 << 64) - 1  # the greatest stamp that can be stored


class First(Emitter):
    """Without groups: the first update of each interval that has rows to deliver."""

    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        super().__init__(emission, context, reject)
        assert emission.cadence
        self._cadence = Cadence(emission.cadence, context)
        self._quiet = Table(context.state, durable_prefix(emission.id), lambda: [0])  # until which interval's end
        if emission.grouping and emission.grouping.has_having:  # Esper then gives no row for an idle interval
            self._totals = {}
        self._position = 0  # the intervals before it have ended

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        emission, cadence, released = self._emission, self._cadence, []
        self._position = self._context.frontier
        for update in emission.separate(updates):
            moment = update[0][0] + emission.ends_first
            released += self._end_before(moment)
            rows = self._rows(update)
            if moment > self._quiet.get(None)[0]:
                rows = shaped(emission.shaping, rows)
                if not any(emission.wants_new if row[1] >= 0 else emission.wants_old for row in rows):
                    continue
                released += rows
                ends = cadence.ends_with(update)
                self._quiet.edit(None)[0] = 0 if ends else min(cadence.next_end(moment), _FOR_NOW)
            elif cadence.ends_with(update):
                self._quiet.take(None)
        return released + self._end_before(frontier)

    def due(self) -> int:
        return self._cadence.next_end(self._context.frontier) if self._totals else NEVER

    def reach(self, frontier: int) -> int:
        return self._cadence.reach(self._context.frontier, frontier, 1) if self._totals else frontier

    def _end_before(self, limit: int) -> list[Row]:
        rows = []
        while self._totals and (end := self._cadence.next_end(self._position)) < limit:
            self._position = end + 1
            if self._quiet.get(None)[0] != end:
                rows += shaped(self._emission.shaping, self._idle_rows(end))
        self._position = max(self._position, limit)
        return rows

    def flush(self) -> None:
        super().flush()
        self._quiet.flush()


class FirstOfGroups(Emitter):
    """Each group is silent for a while after its last row. Its record counts events, or only says that it is."""

    _groups: Groups

    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        super().__init__(emission, context, reject)
        assert emission.cadence
        self._rate = emission.cadence.rate
        self._quiet = Table(context.state, durable_prefix(emission.id) + b"q", list)
        self._timers = Timers(context.state, durable_prefix(emission.id) + b"t")

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        groups, released = self._groups, []
        for update in map(groups.levelled, self._emission.separate(updates)):
            stamp, latest = update[0][0], latest_of(update)
            self._wake(stamp + 1)
            plain = self._emission.wants_old and groups.grouping.row_per_group and not groups.grouping.has_having
            old = groups.rows(stamp, LEAVING, latest) if plain else []
            if groups.grouping.transient:
                groups.clear()
            groups.absorb(update, latest)
            passed: dict[Hashable, Row] = {}
            for row in update:
                if (
                    self._may_pass(row[2])
                    and (made := groups.rows(stamp, ENTERING, {row[2]: row}))
                    and self._passes(row)
                ):
                    passed[row[2]] = made[0]
            if self._emission.wants_old and groups.grouping.row_per_group and not plain:
                old = [(stamp, LEAVING, *row[2:]) for row in passed.values()]
            released += shaped(self._emission.shaping, [*passed.values(), *(row for row in old if row[2] in passed)])
        self._wake(frontier)
        return released

    def due(self) -> int:
        return self._timers.due()

    def reach(self, frontier: int) -> int:
        return self._timers.reach(frontier)

    def flush(self) -> None:
        super().flush()
        self._quiet.flush()
        self._timers.flush()

    def _wake(self, limit: int) -> None:
        while self._timers.due() < limit:
            self._quiet.take(self._timers.pop()[2])

    def _may_pass(self, key: Hashable) -> bool:
        return bool(self._rate.events or not self._quiet.get(key))

    def _passes(self, row: Row) -> bool:
        counts = self._quiet.edit(row[2])
        if counts and self._rate.events:
            return count_events(counts, [row], self._rate.events)
        counts[:] = 0, 0
        if self._rate.period:
            self._timers.set(self._rate.period.after(time_of(row[0])), row[2])
        return True
