"""Turns the events of several streams into a statement's updates."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, repeat

from processors.expressions.code import Function
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import (
    ENTERING,
    LEAVING,
    Context,
    Flows,
    Node,
    Operator,
    seeds_of,
    unreported,
)
from processors.queries.operators.index import Index, IndexNode
from processors.queries.operators.probes import JoinSide
from processors.queries.operators.seeding import Seeder
from processors.stamps import NEVER, merged, oldest_held
from schemas.explanation import Step


@dataclass(frozen=True)
class Driver:
    """What the join does with the events of one side."""

    side: JoinSide
    lane: int
    entering: Function | None
    leaving: Function | None
    watch: str


@dataclass(kw_only=True)
class JoinNode(Node):
    query: str
    index: IndexNode
    drivers: list[Driver]
    seeds_for: str | None  # the id of its aggregates

    def start(self, context: Context) -> Operator:
        return _Join(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        return wording.reading(bound)


class _Join(Operator):
    def __init__(self, node: JoinNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._index: Index = context.operators[node.index.id]
        self._reject = context.rejecter(query=node.query)
        self._floors = [driver.side.since for driver in node.drivers]
        self._watches = [self._index.watches[driver.watch] for driver in node.drivers if driver.leaving]
        self._by_rank = sorted(node.drivers, key=lambda driver: driver.side.rank)
        self._seeders = []
        for number, driver in enumerate(node.drivers if node.seeds_for else ()):
            log = context.operators[node.index.lanes[driver.lane].window.id].log
            name = f"{node.seeds_for}{number:02x}"
            self._seeders.append((driver, Seeder(context, name, log, driver.side.window_ms, driver.side.since)))

    def step(self, flows: Flows, frontier: int) -> None:
        index = self._index
        updates = []
        for driver in self._node.drivers:
            if driver.leaving and (rows := index.watches[driver.watch].take(frontier)):
                entries = index.entries_of(driver.lane, rows)
                reject = unreported if driver.entering else self._reject
                updates.append(driver.leaving(rows, entries, repeat(LEAVING), index, self._floors, reject))
        for driver in self._by_rank:
            if driver.entering and (rows := flows[self._node.index.lanes[driver.lane].window.input]):
                entries = index.arrived[driver.lane]
                updates.append(driver.entering(rows, entries, self._ops(driver), index, self._floors, self._reject))
        flows[self._node.id] = merged(updates)

    def due(self) -> int:
        return min((watch.due() for watch in self._watches), default=NEVER)

    def reach(self, frontier: int) -> int:
        return min((watch.reach(frontier) for watch in self._watches), default=frontier)

    def catch_up(self, flows: Flows) -> bool:
        for driver, seeder in self._seeders:
            if (rows := seeder.next_rows()) is not None and driver.entering:
                entries = self._index.entries_of(driver.lane, rows)
                sides = [other.side for other in self._node.drivers]
                floors = [max(side.since, oldest_held(self._context.frontier, side.window_ms)) for side in sides]
                if rows:
                    seeds = driver.entering(rows, entries, repeat(ENTERING), self._index, floors, self._reject)
                    flows[seeds_of(self._node.id)] = seeds
                return True
        return False

    def _ops(self, driver: Driver) -> Iterable[int]:
        """Each event makes an update of its own, and the same one on all the sides that read its stream."""
        sides = [other for other in self._by_rank if other.side.rank == driver.side.rank]
        first = 1 + self._by_rank.index(sides[0])
        return repeat(first) if len(sides) > 1 else count(first, len(self._by_rank))
