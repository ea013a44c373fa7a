"""Output clauses that give rows at the end of each interval."""

from collections.abc import Hashable
from operator import itemgetter

from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject, durable_prefix
from processors.queries.operators.cadence import Cadence
from processors.queries.operators.emitting import Emission, Emitter
from processors.queries.operators.groups import Groups, latest_of
from processors.queries.operators.shaping import shaped
from processors.stamps import NEVER, Row, count_before
from processors.state.log import Cursor, Log
from processors.state.table import Table


class Every(Emitter):
    """`output every`: all the rows that would have come out."""

    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        super().__init__(emission, context, reject)
        assert emission.cadence
        self._cadence = Cadence(emission.cadence, context)
        too_large = "the row is too large"
        self._held = Log(context.state, durable_prefix(emission.id), lambda row: reject(row[0], too_large, None))
        self._released = 1  # rows, of the last interval

    def due(self) -> int:
        end = self._cadence.next_end(self._context.frontier)
        return min(end, self.ends_at - 1) if self._held else end if self._never_idle() else NEVER

    def reach(self, frontier: int) -> int:
        return self._cadence.reach(self._context.frontier, frontier, self._released) if self._never_idle() else frontier

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        released, fresh = self._by_count(updates) if self._cadence.events else self._by_time(updates, frontier)
        if frontier >= self.ends_at and (fresh or self._held):
            return released + self._end(frontier - 1, fresh)
        self._held.append(fresh)
        return released

    def _never_idle(self) -> bool:
        """Whether an interval without updates may give rows."""
        return bool(self._totals)

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        return self._rows(updates)

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        if not held:
            return self._idle_rows(stamp)
        return [(stamp, *row[1:]) for row in sorted(held, key=lambda row: row[1] < 0)]

    def _by_count(self, updates: list[Row]) -> tuple[list[Row], list[Row]]:
        released, fresh = [], []
        for update in self._emission.separate(updates):
            fresh += self._to_hold(update)
            if self._cadence.ends_with(update):
                released += self._end(update[0][0], fresh)
                fresh = []
        return released, fresh

    def _by_time(self, updates: list[Row], frontier: int) -> tuple[list[Row], list[Row]]:
        if updates:
            self._cadence.ends_with(updates)
        released: list[Row] = []
        position, done = self._context.frontier, 0
        while True:
            if not self._held and not self._never_idle():  # skip the idle intervals
                position = max(position, updates[done][0] if done < len(updates) else frontier)
            end = self._cadence.next_end(position)
            # What arrives at the end of an interval belongs to the next.
            count = count_before(updates, end if self._emission.ends_first else end + 1)
            fresh = self._to_hold(updates[done:count]) if count > done else []
            done, position = count, end + 1
            if end >= frontier:
                return released, fresh
            released += self._end(end, fresh)

    def _end(self, stamp: int, fresh: list[Row]) -> list[Row]:
        held = Cursor(self._held, 0).take(NEVER) + fresh
        self._held.trim(NEVER)
        rows = self._release(stamp, held)
        self._released = len(rows)
        return shaped(self._emission.shaping, rows)


class LastRows(Every):
    """`output last`: the last of those rows, for each group."""

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        return self._last_of(self._rows(updates))

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        return super()._release(stamp, self._last_of(held))

    def _last_of(self, rows: list[Row]) -> list[Row]:
        grouped = self._emission.grouped
        last = {(row[1] >= 0, row[2] if grouped else None): row for row in rows}
        return sorted(last.values(), key=itemgetter(0))


class LastGroups(Every):
    """`output last` with a row per group, which needs only which groups changed, and their values at the end.

    It holds `(stamp, LEAVING, key, old row, update)`.
    """

    _groups: Groups

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        groups, stamp, wants_old = self._groups, updates[-1][0], self._emission.wants_old
        before: dict[Hashable, object] = {}
        if wants_old and not self._emission.grouped:  # the first old row that passes `having`
            before[None] = next((row[3] for row in self._rows(updates) if row[1] == LEAVING), None)
            latest = latest_of(updates)
        else:
            latest = latest_of(updates := groups.levelled(updates))
            before |= {row[2]: row[3] for row in groups.rows(stamp, LEAVING, latest)} if wants_old else {}
            groups.absorb(updates, latest)
        length = None if groups.grouping.reads_update else 3
        return [(stamp, LEAVING, key, before.get(key), update[:length]) for key, update in latest.items()]

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        if not held:
            return super()._release(stamp, held)
        latest = {row[2]: row[4] for row in held}
        if not self._emission.grouped:
            held.sort(key=lambda row: row[3] is None)
        first = {row[2]: row[3] for row in reversed(held)}
        old = [(stamp, LEAVING, key, before) for key, before in first.items() if before is not None]
        return self._groups.rows(stamp, ENTERING, latest) + old


class _Roster(Every):
    """Lists groups, each with a count and its latest update, to report them in every interval."""

    _groups: Groups

    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        super().__init__(emission, context, reject)
        self._listed = Table(context.state, durable_prefix(emission.grouping_id) + b"r", lambda: [0, None])
        self._may_have_groups = True

    def seed(self, seeds: list[Row]) -> None:
        super().seed(seeds)
        self._list(self._groups.levelled(seeds))

    def flush(self) -> None:
        super().flush()
        self._listed.flush()

    def _never_idle(self) -> bool:
        return self._may_have_groups or bool(self._totals)

    def _list(self, updates: list[Row]) -> None:
        self._may_have_groups = True
        length = None if self._groups.grouping.reads_update else 3
        for key, update in latest_of([row for row in updates if row[1] > 0]).items():
            self._listed.edit(key)[1] = update[:length]

    def _all_listed(self) -> dict[Hashable, Row]:
        keys = self._listed.all_keys()
        self._listed.load(keys)
        self._may_have_groups = bool(keys)
        return self._totals | {key: self._listed.records[key][1] for key in keys}


class Snapshot(_Roster):
    """`output snapshot` with a row per group: the groups that have events."""

    def _list(self, updates: list[Row]) -> None:
        super()._list(updates)
        self._listed.load_to_edit(keys := latest_of(updates))
        records = self._listed.records
        for row in updates:
            record = records[row[2]]
            if row[1] > 0:
                record[0] += 1
            elif row[1] and record[0]:  # an outer join's old rows need not mirror its new ones
                record[0] -= 1
        for key in keys:
            if not records[key][0]:
                self._listed.take(key)

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        self.seed(updates)
        return []

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        return self._groups.rows(stamp, ENTERING, self._all_listed())


class AllGroups(_Roster, LastGroups):
    """`output all` with a row per group: every group that there has ever been."""

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        self._list(self._groups.levelled(updates))
        held = super()._to_hold(updates)
        return held if self._emission.wants_old else []

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        listed, changed = self._all_listed(), {row[2] for row in held}
        old = [row for row in super()._release(stamp, held) if row[1] < 0]
        if self._emission.wants_old:
            old += self._groups.rows(stamp, LEAVING, {key: listed[key] for key in listed if key not in changed})
        return self._groups.rows(stamp, ENTERING, listed) + old


class AllEvents(_Roster):
    """`output all` with groups and a row per event: those rows, and one for each group that gave none."""

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        self._list(updates)
        entered = [(updates[-1][0], 0, key) for key in latest_of([row for row in updates if row[1] > 0])]
        return self._rows(updates) + entered

    def _release(self, stamp: int, held: list[Row]) -> list[Row]:
        entered = {row[2] for row in held if not row[1]}
        quiet = {key: update for key, update in self._all_listed().items() if key not in entered}
        rows = [row for row in held if row[1]] + self._groups.rows(stamp, ENTERING, quiet)
        return super()._release(stamp, rows)
