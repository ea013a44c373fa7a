"""`output [last] every`: holds a statement's rows back until the end of each interval."""

from dataclasses import dataclass
from operator import itemgetter

from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject, durable_prefix
from processors.queries.operators.groups import Groups, keys_of
from processors.stamps import NEVER, Row, count_before, next_timer_ms, start_of, time_of
from processors.state.log import STEP_ROWS, Cursor, Log
from processors.state.packing import decode, encode


@dataclass(frozen=True)
class Pacing:
    grid_id: str
    period_ms: int
    origin_ms: int | None  # None: the first update
    last: bool
    grouped: bool
    row_per_group: bool
    joined: bool


class Pacer:
    def __init__(
        self, pacing: Pacing, node_id: str, groups: Groups | None, wants_old: bool, context: Context, reject: Reject
    ) -> None:
        self._pacing = pacing
        self._groups = groups
        self._wants_old = wants_old
        self._context = context
        self._held = Log(
            context.state, durable_prefix(node_id), lambda row: reject(row[0], "the row is too large", None)
        )
        stored = context.state.get(durable_prefix(pacing.grid_id))
        self._origin_ms: int | None = decode(stored) if stored else pacing.origin_ms
        # With a row per group, `last` needs only the values at the interval's end, and which groups changed.
        self._deferring = groups if pacing.last and pacing.row_per_group else None
        # Totals are reported even for an idle interval.
        self._totals = (
            groups if pacing.row_per_group and not pacing.grouped and context.partition == context.home else None
        )
        self.ends_at = NEVER  # what is held when the statement is replaced or removed goes out early

    def due(self) -> int:
        if self._held:
            return min(self._next_release(self._context.frontier), self.ends_at - 1)
        return self._next_release(self._context.frontier) if self._totals else NEVER

    def reach(self, frontier: int) -> int:
        if not self._totals:
            return frontier
        return min(frontier, self.due() + start_of(STEP_ROWS * self._pacing.period_ms))

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        if updates and self._origin_ms is None:
            self._origin_ms = time_of(updates[0][0])
            self._context.state.put(durable_prefix(self._pacing.grid_id), encode(self._origin_ms))
        released: list[Row] = []
        position, done = self._context.frontier, 0
        while True:
            if not self._held and not self._totals:  # skip the idle intervals
                position = max(position, updates[done][0] if done < len(updates) else frontier)
            release = self._next_release(position)
            # What arrives at the end of an interval belongs to the next. So does what leaves a join then, as in Esper.
            count = count_before(updates, release if self._pacing.joined else release + 1)
            fresh = self._to_hold(updates[done:count]) if count > done else []
            done, position = count, release + 1
            if release >= frontier:
                break
            released += self._release(release, fresh)
        if frontier >= self.ends_at and (fresh or self._held):
            return released + self._release(frontier - 1, fresh)
        self._held.append(fresh)
        return released

    def _next_release(self, position: int) -> int:
        if self._origin_ms is None:
            return NEVER
        period = self._pacing.period_ms
        intervals = max(1, -((self._origin_ms - next_timer_ms(position)) // period))
        return start_of(self._origin_ms + intervals * period)

    def _to_hold(self, updates: list[Row]) -> list[Row]:
        if self._deferring:
            stamp, keys = updates[-1][0], keys_of(updates)
            if self._wants_old and not self._pacing.grouped:  # the first old row that passes `having`
                passed = (row[3] for row in self._deferring.feed(updates) if row[1] == LEAVING)
                return [(stamp, LEAVING, None, next(passed, None))]
            old = self._deferring.present_rows(stamp, LEAVING, keys) if self._wants_old else []
            self._deferring.absorb(updates, keys)
            before = {row[2]: row[3] for row in old}
            return [(stamp, LEAVING, key, before.get(key)) for key in keys]
        rows = self._groups.feed(updates) if self._groups else updates
        return self._last_of(rows) if self._pacing.last else rows

    def _last_of(self, rows: list[Row]) -> list[Row]:
        grouped = self._pacing.grouped
        last = {(row[1] > 0, row[2] if grouped else None): row for row in rows}
        return sorted(last.values(), key=itemgetter(0))

    def _release(self, stamp: int, fresh: list[Row]) -> list[Row]:
        rows = Cursor(self._held, 0).take(NEVER) + fresh
        self._held.trim(NEVER)
        if not rows and self._totals:
            ops = (ENTERING, LEAVING) if self._wants_old else (ENTERING,)
            return [row for op in ops for row in self._totals.present_rows(stamp, op, [None])]
        if self._deferring:
            if not self._pacing.grouped:
                rows.sort(key=lambda row: row[3] is None)
            first = {key: before for _, _, key, before in reversed(rows)}
            old = [(stamp, LEAVING, key, before) for key, before in first.items() if before is not None]
            return self._deferring.present_rows(stamp, ENTERING, list(first)) + old
        if self._pacing.last:
            rows = self._last_of(rows)
        return [(stamp, *row[1:]) for row in sorted(rows, key=lambda row: row[1] < 0)]
