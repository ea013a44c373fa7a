"""Turns a statement's updates into its rows. Without an output clause, each update gives its rows at once."""

from collections.abc import Hashable
from dataclasses import dataclass
from operator import itemgetter

from processors.queries.binder import Shaping
from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject
from processors.queries.operators.cadence import CadenceSpec
from processors.queries.operators.grouping import Grouping
from processors.queries.operators.groups import Groups, Separator, latest_of
from processors.queries.operators.shaping import shaped
from processors.queries.syntax import Window
from processors.stamps import NEVER, Row


@dataclass(frozen=True)
class Emission:
    id: str  # of the rows that it holds back
    grouping: Grouping | None
    grouping_id: str
    separate: Separator
    shaping: Shaping | None
    wants_new: bool
    wants_old: bool
    grouped: bool
    ends_first: bool  # whether an interval ends before its millisecond's timers: in Esper, under a join or groupwin
    filtered: bool
    cadence: CadenceSpec | None = None
    batch: Window | None = None  # a batch window whose events go straight into the aggregates
    batch_origin_ms: int | None = None
    since_ms: int = 0


class Emitter:
    def __init__(self, emission: Emission, context: Context, reject: Reject) -> None:
        self._emission = emission
        self._context = context
        self._reject = reject
        grouping, name = emission.grouping, emission.grouping_id
        self._groups = grouping and Groups(grouping, name, context, reject, wants_old=emission.wants_old)
        self._totals: dict[Hashable, Row] = {}  # they are reported even for an idle interval
        if grouping and grouping.row_per_group and not emission.grouped and context.partition == context.home:
            self._totals[None] = (0, 0, None, *[None] * len(grouping.values))
        self.ends_at = NEVER  # what is held when the statement is replaced or removed goes out early

    def seed(self, seeds: list[Row]) -> None:
        if self._groups:
            self._groups.absorb(seeds := self._groups.levelled(seeds), latest_of(seeds))

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        shaping = self._emission.shaping
        if not shaping:
            return self._rows(updates)
        return [row for update in self._emission.separate(updates) for row in shaped(shaping, self._rows(update))]

    def due(self) -> int:
        return NEVER

    def reach(self, frontier: int) -> int:
        return frontier

    def flush(self) -> None:
        if self._groups:
            self._groups.flush()

    def _rows(self, updates: list[Row]) -> list[Row]:
        if not (self._groups and updates):
            return updates
        return self._groups.feed(self._emission.separate(updates), set(map(itemgetter(2), updates)))

    def _idle_rows(self, stamp: int) -> list[Row]:
        ops = (ENTERING, LEAVING) if self._emission.wants_old else (ENTERING,)
        return [row for op in ops for row in self._groups.rows(stamp, op, self._totals)] if self._groups else []


class Shower(Emitter):
    """`output snapshot` with a row for each event: the windows' operator shows them when it is time."""

    def step(self, updates: list[Row], frontier: int) -> list[Row]:
        rows = []
        for update in self._emission.separate(updates):
            if update[0][1]:
                self.seed(update)
            else:
                rows += shaped(self._emission.shaping, self._rows(update))
        return rows
