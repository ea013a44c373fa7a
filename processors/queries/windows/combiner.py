"""Takes a statement's events one by one through its windows, join and subqueries, and gives its updates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any

from processors.expressions.code import Function
from processors.expressions.values import BadValue
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import ENTERING, SHOWN, Context, Flows, Node, Operator, seeds_of, unreported
from processors.queries.operators.cadence import Cadence, CadenceSpec
from processors.queries.scope import Look
from processors.queries.windows.followers import Backlog, Follower, Lane
from processors.queries.windows.holder import Change, Holder, HolderSpec
from processors.queries.windows.rules import EARLIER, Entry
from processors.queries.windows.subqueries import Answerer, SubquerySpec
from processors.stamps import NEVER, Row, time_of
from schemas.events import Event
from schemas.explanation import Step

Arrivals = list[tuple[int, Event]]  # an event for each of some inputs


@dataclass(frozen=True)
class Input:
    flow: str
    rank: int
    holder: HolderSpec
    admits: Function | None  # the part of its filter that has subqueries
    drive: Function | None  # makes updates of its entries. A subquery's window has none, nor has a passive side


@dataclass(kw_only=True)
class CombinerNode(Node):
    query: str
    inputs: list[Input]  # the sides, and then the subqueries' streams
    sides: int
    lanes: dict[str, tuple[int, Function]]  # by id: the input, and its keys. Those of the join come first
    calls: list[tuple[int, SubquerySpec | tuple[Look, Function]]]  # each with its input
    wants_leaving: bool
    pulse: Row | None  # what follows stamp and op in the row for an update that is forced, but empty
    snapshots: CadenceSpec | None  # when it shows all that it holds
    showing: list[int]  # the sides from which all combinations are found
    seeds_for: str | None  # the id of its aggregates

    def start(self, context: Context) -> Operator:
        return _Combiner(self, context)

    def state_ids(self) -> list[str]:
        subqueries = [each for _, call in self.calls if isinstance(call, SubquerySpec) for each in call.state_ids()]
        grid = [self.snapshots.id] if self.snapshots else []
        return [*(each.holder.id for each in self.inputs), *self.lanes, *subqueries, *grid]

    def describe(self, bound: Bound) -> list[Step]:
        return wording.reading(bound)


class _Combiner(Operator):
    def __init__(self, node: CombinerNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = reject = context.rejecter(query=node.query)
        self._holders = [Holder(each.holder, context) for each in node.inputs]
        self._timed = [number for number, holder in enumerate(self._holders) if holder.timed]
        self._followers: list[list[Follower]] = [[] for _ in node.inputs]
        lanes = {}
        for name, (number, keys) in node.lanes.items():
            lanes[name] = Lane(name, keys, self._holders[number], context, reject)
            self._followers[number].append(lanes[name])
        self._finders = [lane.find for lane in lanes.values()]
        self._calls: list[Callable[..., Any]] = []
        for number, call in node.calls:
            if isinstance(call, SubquerySpec):
                answerer = Answerer(call, [lanes[name] for name in call.lanes], context, reject, lambda: self._stamp)
                self._followers[number] += answerer.followers
                self._calls.append(answerer)
            else:
                self._calls.append(self._looker(self._holders[number], *call))
        self._backlogs = [
            (follower, Backlog(context.state, follower.id, holder))
            for holder, followers in zip(self._holders, self._followers, strict=True)
            for follower in followers
        ]
        self._seeds = Backlog(context.state, node.seeds_for, self._holders[0]) if node.seeds_for else None
        self._cadence = Cadence(node.snapshots, context) if node.snapshots else None
        self._updates: list[Row] = []
        self._stamp = self._position = context.frontier  # every timer before the position has fired
        self._count = 0  # of the updates under this stamp
        self._is_leaving = False
        self._shown = 1  # rows in the last snapshot

    def step(self, flows: Flows, frontier: int) -> None:
        flows[self._node.id] = self._updates = []
        self._position = self._context.frontier
        for each, holder in zip(self._node.inputs, self._holders, strict=True):
            if len(rows := flows[each.flow]) > 1 and holder.spec.windows:
                holder.read_ahead(rows)
        has_timers = bool(self._timed or self._cadence)
        for stamp, arrivals in self._moments(flows):
            if has_timers:
                self._fire_before(stamp)
            self._arrive(stamp, arrivals)
        self._fire_before(frontier)

    def due(self) -> int:
        return min(self._next_timer(), self._next_snapshot(self._context.frontier))

    def reach(self, frontier: int) -> int:
        for number in self._timed:
            frontier = self._holders[number].reach(frontier)
        if self._cadence and self._next_snapshot(self._context.frontier) < frontier:
            frontier = self._cadence.reach(self._context.frontier, frontier, self._shown)
        return frontier

    def catch_up(self, flows: Flows) -> bool:
        self._stamp = self._context.frontier
        for follower, backlog in self._backlogs:
            if (entries := backlog.next_entries()) is not None:
                follower.follow(entries, [])
                return True
        if self._seeds and (entries := self._seeds.next_entries()) is not None:
            if seeds := self._combined([(0, entries)], ENTERING):
                flows[seeds_of(self._node.id)] = seeds
            return True
        return False

    def flush(self) -> None:
        for holder in self._holders:
            holder.flush()
        for follower, _ in self._backlogs:
            follower.flush()

    def _looker(self, holder: Holder, look: Look, value: Function) -> Callable[[Entry | None, object], Any]:
        def earlier_value(entry: Entry | None, event: object) -> Any:
            if entry is None:
                return None
            if look.kind == "prior":
                found = next((each[1] for each in entry[EARLIER] if each[0] == look.back and each[1:]), None)
            else:  # as in Esper, a leaving event has no place in the window
                found = None if self._is_leaving else holder.previous(entry, look.back)
            return None if found is None else value(found, time_of(self._stamp))

        return earlier_value

    def _moments(self, flows: Flows) -> Iterator[tuple[int, Arrivals]]:
        """One event at a time, with all the inputs that read its stream."""
        inputs = self._node.inputs
        if len(inputs) == 1:
            yield from ((stamp, [(0, event)]) for stamp, event in flows[inputs[0].flow])
            return
        rows = [(s, each.rank, number, event) for number, each in enumerate(inputs) for s, event in flows[each.flow]]
        rows.sort(key=itemgetter(0, 1))
        for (stamp, _), together in groupby(rows, itemgetter(0, 1)):
            by_input = [[row[2:] for row in own] for _, own in groupby(together, itemgetter(2))]
            yield from ((stamp, list(filter(None, each))) for each in zip_longest(*by_input))

    def _arrive(self, stamp: int, arrivals: Arrivals) -> None:
        self._count = self._count + 1 if stamp == self._stamp else 0
        self._stamp = stamp
        changes = []
        for number, event in reversed(arrivals):  # subqueries first, so that they hold the event already
            admits = self._node.inputs[number].admits
            try:
                if admits is None or admits(event, time_of(stamp), self._calls):
                    changes += self._to_apply(number, self._holders[number].arrive(stamp, event))
            except BadValue as error:
                self._reject(stamp, error, event)
        if changes:  # after a shuffle, the numbers still tell the updates of one stamp apart
            self._apply(changes[::-1], 1 + self._count * self._context.partitions + self._context.partition)

    def _to_apply(self, number: int, change: Change | None) -> list[tuple[int, Change]]:
        if change and number >= self._node.sides:
            self._settle(number, change)
        return [(number, change)] if change and number < self._node.sides else []

    def _next_timer(self) -> int:
        return min([self._holders[number].timers.due() for number in self._timed], default=NEVER)

    def _next_snapshot(self, position: int) -> int:
        return self._cadence.next_end(position) if self._cadence else NEVER

    def _fire_before(self, limit: int) -> None:
        while (stamp := min(self._next_timer(), snapshot := self._next_snapshot(self._position))) < limit:
            self._stamp, self._position = stamp, stamp + 1
            changes, count = [], 0
            for number in self._timed:
                while self._holders[number].timers.due() == stamp:
                    changes += self._to_apply(number, self._holders[number].fire())
                    if changes and self._node.sides == 1:
                        self._apply([changes.pop()], count := count + 1)
            if changes:  # a join takes all that happens at one moment as one update
                self._apply(changes, ENTERING)
            if stamp == snapshot:
                self._show()
        self._position = limit

    def _apply(self, changes: list[tuple[int, Change]], op: int) -> None:
        """Leaving events meet the windows as they were, and entering ones as they have become."""
        old = []
        if self._node.wants_leaving:
            self._is_leaving = True
            old = self._combined([(number, leaving) for number, (_, leaving) in changes if leaving], -op)
            self._is_leaving = False
        for number, change in changes:
            self._settle(number, change, discard=False)
        update = self._combined([(number, entering) for number, (entering, _) in changes if entering], op) + old
        for number, (_, leaving) in changes:
            self._holders[number].discard(leaving)
        if self._node.pulse and not any(changes[0][1]):
            update = [(self._stamp, SHOWN, *self._node.pulse)]
        self._updates += update
        if self._cadence and update and self._cadence.ends_with(update):
            self._show()

    def _settle(self, number: int, change: Change, discard: bool = True) -> None:
        for follower in self._followers[number]:
            follower.follow(*change)
        if discard:
            self._holders[number].discard(change[1])

    def _combined(self, drivers: list[tuple[int, list[Entry]]], op: int) -> list[Row]:
        rows: list[Row] = []
        if self._node.sides > 1:
            self._context.work.watch(rows)
        seen: set[object] | None = set() if len(drivers) > 1 else None
        for number, entries in drivers:
            if drive := self._node.inputs[number].drive:
                reject = self._reject if op > 0 else unreported
                drive(entries, self._stamp, op, rows, self._finders, seen, self._calls, reject)
        return rows

    def _show(self) -> None:
        # A batch window shows a join what it last released, and a snapshot of its own what is waiting.
        joined = self._node.sides > 1
        drivers = [
            (
                number,
                [entry for entry in holder.contents() if not holder.batching or holder.has_entered(entry) == joined],
            )
            for number in self._node.showing
            for holder in [self._holders[number]]
        ]
        shown = self._combined(drivers, SHOWN)
        self._updates += shown
        self._shown = len(shown)
