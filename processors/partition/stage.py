"""The operators that run between two shuffles, on one partition, under one clock."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from processors.effects import Effects, Rejected
from processors.partition.shuffle import Inbox, Outbox, Series
from processors.partition.supervision import Oversight, Supervised
from processors.queries.idling import IdleNode
from processors.queries.operators.base import Context, Flows, unreported
from processors.queries.planner import Plan
from processors.stamps import AT_ONCE, NEVER, count_before, time_of
from processors.state.store import State
from schemas.partitioner import home_partition
from schemas.suspension import Suspension

_HALTS = "halts"  # the flow of `(stamp, app, query, halt)`, which stops a statement in the next stage too


class Halt(msgspec.Struct, array_like=True):
    """A statement is stopped in this stage, until the catalog has it suspended on all partitions."""

    created: int  # the query's
    suspension: Suspension


class StageMark(msgspec.Struct, array_like=True):
    """A stage's part of the checkpoint."""

    received: list[Series]
    sent: list[Series]
    frontier: int = 0
    halts: dict[str, dict[str, Halt]] = {}  # by app and query


class Stage:
    def __init__(
        self, number: int, partition: int, mark: StageMark, state: State, effects: Effects, oversight: Oversight
    ) -> None:
        self.mark = mark
        self.inbox = Inbox(number, mark.received, state)
        self.outbox = Outbox(number, partition, mark.sent, effects)
        self.busy = False  # whether rows have passed since the last commit
        self._number = number
        self._partition = partition
        self._state = state
        self._effects = effects
        self._oversight = oversight
        self._apps: dict[str, Supervised] = {}
        self._inputs: dict[str, set[str]] = {}  # by app
        self._unflushed: dict[Supervised, None] = {}

    def run(self, app: str, plan: Plan) -> None:
        """Start the app's operators from the state."""
        if earlier := self._apps.pop(app, None):
            earlier.share_out_time()
        halts = {query: halt for query, halt in self.mark.halts.pop(app, {}).items() if _holds(halt, plan, query)}
        if halts:
            self.mark.halts[app] = halts
        if nodes := [node for node in plan.nodes if node.stage == self._number]:
            partitions = len(self.mark.sent)
            home = home_partition(app, partitions)
            context = Context(
                app, self._partition, partitions, home, self.mark.frontier, self._state, self._effects, self.outbox
            )
            self._apps[app] = Supervised(plan, nodes, context, self._oversight, halts)
            self._inputs[app] = {*plan.inputs.values(), *(n.id for n in plan.nodes if n.stage == self._number - 1)}
            self._take_faults()

    def retire(self, app: str, successor: Plan, frontier: int) -> None:
        if dataflow := self._apps.get(app):
            dataflow.retire(frontier, surviving={node.id for node in successor.nodes if not isinstance(node, IdleNode)})

    def catch_up(self, cut: int) -> bool:
        for dataflow in self._apps.values():
            if not dataflow.caught_up:
                self._begin_work(dataflow, self.mark.frontier)
                dataflow.catch_up()
                self.outbox.end_step(self.mark.frontier, seeds=cut)
                self._take_faults()
                return True
        return False

    @property
    def caught_up(self) -> bool:
        return all(dataflow.caught_up for dataflow in self._apps.values())

    def warm_up(self) -> Iterator[None]:
        """The stage is of no use afterwards."""
        for dataflow in self._apps.values():
            yield from dataflow.warm_up()
            dataflow.close()

    def work_off(self) -> bool:
        """One more step at the same frontier, if an operator has a backlog."""
        if behind := self.due() == AT_ONCE:
            self.step(defaultdict(list), self.mark.frontier)
        return behind

    def due(self) -> int:
        return min((dataflow.due for dataflow in self._apps.values()), default=NEVER)

    def reach(self, frontier: int) -> int:
        for dataflow in self._apps.values():
            frontier = dataflow.reach(frontier)
        return frontier

    def step(self, flows: Flows, frontier: int) -> None:
        for stamp, app, query, halt in flows.pop(_HALTS, ()):
            if self.mark.frontier < stamp <= frontier:
                self._step(_taken_before(flows, stamp), stamp)
            self.halt(app, query, msgspec.convert(halt, Halt))
        self._step(flows, frontier)

    def flush(self) -> None:
        while self._unflushed:
            unflushed, self._unflushed = self._unflushed, {}
            for dataflow in unflushed:
                dataflow.flush()
            self._take_faults()
        self.outbox.end_step(self.mark.frontier)

    def share_out_time(self) -> None:
        for dataflow in self._apps.values():
            dataflow.share_out_time()

    def suspend(self, app: str, query: str, suspension: Suspension) -> None:
        """Halt a statement for a fault of its own on this partition, and say so."""
        if self.halt(app, query, Halt(self._apps[app].plan.entries[query].created, suspension)):
            reason = f"the query is suspended: {suspension.reason}"
            at_ms = max(time_of(self.mark.frontier), suspension.since)
            self._effects.rejected.append(Rejected(app, at_ms, reason, {"query": query}, None, suspension=suspension))
            self._effects.rows += 1

    def halt(self, app: str, query: str, halt: Halt) -> bool:
        """The next stage stops at the same stamp on every partition, so it gives no row that lacks this one's share."""
        dataflow = self._apps.get(app)
        if not (dataflow and _holds(halt, dataflow.plan, query)) or query in self.mark.halts.get(app, ()):
            return False
        self.mark.halts.setdefault(app, {})[query] = halt
        dataflow.halt(query)
        self._unflushed[dataflow] = None
        if any(node.stage > self._number for node in dataflow.plan.used[query]):
            for partition in range(len(self.mark.sent)):
                self.outbox.send(partition, _HALTS, [(self.mark.frontier, app, query, halt)], unreported)
        return True

    def _step(self, flows: Flows, frontier: int) -> None:
        arrived = {name.partition("/")[0] for name in flows}
        self.busy |= bool(arrived)
        self._state.strain = max(self._state.strain - 1, 0)
        first = min((rows[0][0] for rows in flows.values() if rows), default=frontier)
        for app, dataflow in self._apps.items():
            if dataflow.due < frontier or not arrived.isdisjoint(self._inputs[app]):
                self._begin_work(dataflow, max(self.mark.frontier, min(first, dataflow.due)))
                dataflow.step(flows, frontier)
            dataflow.context.frontier = frontier
        self._take_faults()
        self.mark.frontier = frontier
        self.outbox.end_step(frontier)

    def _begin_work(self, dataflow: Supervised, stamp: int) -> None:
        if dataflow not in self._unflushed:
            dataflow.since = stamp
            self._unflushed[dataflow] = None

    def _take_faults(self) -> None:
        for app, dataflow in self._apps.items():
            while dataflow.faults:
                query, (cause, reason) = dataflow.faults.popitem()
                self.suspend(app, query, Suspension(cause, reason, time_of(dataflow.since)))


def _holds(halt: Halt, plan: Plan, query: str) -> bool:
    entry = plan.entries.get(query)
    return entry is not None and entry.created == halt.created and not entry.faulted


def _taken_before(flows: Flows, stamp: int) -> Flows:
    earlier: Flows = defaultdict(list)
    for name, rows in flows.items():
        count = count_before(rows, stamp)
        earlier[name], flows[name] = rows[:count], rows[count:]
    return earlier
