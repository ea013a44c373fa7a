"""The operators that run between two shuffles, on one partition, under one clock."""

from collections import defaultdict

import msgspec

from processors.effects import Effects
from processors.partition.shuffle import Inbox, Outbox, Series
from processors.queries.operators.base import Context, Flows, Operator
from processors.queries.planner import Plan
from processors.stamps import NEVER
from processors.state.store import State
from schemas.partitioner import home_partition


class StageMark(msgspec.Struct, array_like=True):
    """A stage's part of the checkpoint."""

    received: list[Series]
    sent: list[Series]
    frontier: int = 0


class _Dataflow:
    """One app's operators in a stage."""

    def __init__(self, plan: Plan, stage: int, context: Context) -> None:
        self.plan = plan
        self.context = context
        nodes = [node for node in plan.nodes if node.stage == stage]
        for node in nodes:
            context.operators[node.id] = node.start(context)
        self.operators: list[Operator] = list(context.operators.values())
        self.inputs = set(plan.inputs.values()) | {node.id for node in plan.nodes if node.stage == stage - 1}
        self.caught_up = False
        self.due = 0

    def step(self, flows: Flows, frontier: int) -> None:
        for operator in self.operators:
            operator.step(flows, frontier)
        for operator in self.operators:
            operator.end_step()
        self.context.frontier = frontier
        self.due = min((operator.due() for operator in self.operators), default=NEVER)

    def catch_up(self) -> None:
        flows: Flows = defaultdict(list)
        self.caught_up = not any(operator.catch_up(flows) for operator in self.operators)
        if flows or self.caught_up:
            self.step(flows, self.context.frontier)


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
        self._apps: dict[str, _Dataflow] = {}
        self._unflushed: set[_Dataflow] = set()

    def run(self, app: str, plan: Plan) -> None:
        """Start the app's operators from the state."""
        self._apps.pop(app, None)
        if any(node.stage == self._number for node in plan.nodes):
            partitions = len(self.mark.sent)
            home = home_partition(app, partitions)
            context = Context(
                app, self._partition, partitions, home, self.mark.frontier, self._state, self._effects, self.outbox
            )
            self._apps[app] = _Dataflow(plan, self._number, context)

    def retire(self, app: str, successor: Plan, frontier: int) -> None:
        if dataflow := self._apps.get(app):
            surviving = {node.id for node in successor.nodes}
            for node_id, operator in dataflow.context.operators.items():
                if node_id not in surviving:
                    operator.retire(frontier)
            dataflow.due = min(dataflow.due, frontier - 1)

    def catch_up(self, cut: int) -> bool:
        for dataflow in self._apps.values():
            if not dataflow.caught_up:
                dataflow.catch_up()
                self._unflushed.add(dataflow)
                self.outbox.end_step(self.mark.frontier, seeds=cut)
                return True
        return False

    def due(self) -> int:
        return min((dataflow.due for dataflow in self._apps.values()), default=NEVER)

    def reach(self, frontier: int) -> int:
        for dataflow in self._apps.values():
            if dataflow.due < frontier:
                frontier = min(operator.reach(frontier) for operator in dataflow.operators)
        return frontier

    def step(self, flows: Flows, frontier: int) -> None:
        arrived = {name.partition("/")[0] for name in flows}
        self.busy |= bool(arrived)
        for dataflow in self._apps.values():
            if dataflow.due < frontier or not arrived.isdisjoint(dataflow.inputs):
                dataflow.step(flows, frontier)
                self._unflushed.add(dataflow)
            dataflow.context.frontier = frontier
        self.mark.frontier = frontier
        self.outbox.end_step(frontier)

    def flush(self) -> None:
        for dataflow in self._unflushed:
            for operator in dataflow.operators:
                operator.flush()
        self._unflushed.clear()
