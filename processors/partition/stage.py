"""The operators that run between two shuffles, on one partition, under one clock."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from processors.effects import Effects
from processors.partition.shuffle import Inbox, Outbox, Series
from processors.queries.dataflow import Dataflow
from processors.queries.idling import IdleNode
from processors.queries.operators.base import Context, Flows
from processors.queries.planner import Plan
from processors.stamps import AT_ONCE, NEVER
from processors.state.store import State
from schemas.partitioner import home_partition


class StageMark(msgspec.Struct, array_like=True):
    """A stage's part of the checkpoint."""

    received: list[Series]
    sent: list[Series]
    frontier: int = 0


class Stage:
    def __init__(self, number: int, partition: int, mark: StageMark, state: State, effects: Effects) -> None:
        self.mark = mark
        self.inbox = Inbox(number, mark.received, state)
        self.outbox = Outbox(number, partition, mark.sent, effects)
        self.busy = False  # whether rows have passed since the last commit
        self._number = number
        self._partition = partition
        self._state = state
        self._effects = effects
        self._apps: dict[str, Dataflow] = {}
        self._inputs: dict[str, set[str]] = {}  # by app
        self._unflushed: set[Dataflow] = set()

    def run(self, app: str, plan: Plan) -> None:
        """Start the app's operators from the state."""
        self._apps.pop(app, None)
        if nodes := [node for node in plan.nodes if node.stage == self._number]:
            partitions = len(self.mark.sent)
            home = home_partition(app, partitions)
            context = Context(
                app, self._partition, partitions, home, self.mark.frontier, self._state, self._effects, self.outbox
            )
            self._apps[app] = Dataflow(nodes, context)
            self._inputs[app] = {*plan.inputs.values(), *(n.id for n in plan.nodes if n.stage == self._number - 1)}

    def retire(self, app: str, successor: Plan, frontier: int) -> None:
        if dataflow := self._apps.get(app):
            dataflow.retire(frontier, surviving={node.id for node in successor.nodes if not isinstance(node, IdleNode)})

    def catch_up(self, cut: int) -> bool:
        for dataflow in self._apps.values():
            if not dataflow.caught_up:
                dataflow.catch_up()
                self._unflushed.add(dataflow)
                self.outbox.end_step(self.mark.frontier, seeds=cut)
                return True
        return False

    @property
    def caught_up(self) -> bool:
        return all(dataflow.caught_up for dataflow in self._apps.values())

    def warm_up(self) -> Iterator[None]:
        for dataflow in self._apps.values():
            yield from dataflow.warm_up()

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
        arrived = {name.partition("/")[0] for name in flows}
        self.busy |= bool(arrived)
        for app, dataflow in self._apps.items():
            if dataflow.due < frontier or not arrived.isdisjoint(self._inputs[app]):
                dataflow.step(flows, frontier)
                self._unflushed.add(dataflow)
            dataflow.context.frontier = frontier
        self.mark.frontier = frontier
        self.outbox.end_step(frontier)

    def flush(self) -> None:
        for dataflow in self._unflushed:
            dataflow.flush()
        self._unflushed.clear()
