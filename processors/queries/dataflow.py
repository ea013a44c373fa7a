"""Operators that run together, under one clock."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from processors.queries.operators.base import Context, Flows, Node, Operator
from processors.stamps import NEVER


class Dataflow:
    def __init__(self, nodes: Iterable[Node], context: Context) -> None:
        self.context = context
        for node in nodes:
            context.operators[node.id] = node.start(context)
        self._operators: list[Operator] = list(context.operators.values())
        self.caught_up = False
        self.due = 0

    def step(self, flows: Flows, frontier: int) -> None:
        for operator in self._operators:
            operator.step(flows, frontier)
        for operator in self._operators:
            operator.end_step()
        self.context.frontier = frontier
        self.due = min((operator.due() for operator in self._operators), default=NEVER)

    def catch_up(self) -> None:
        flows: Flows = defaultdict(list)
        self.caught_up = not any(operator.catch_up(flows) for operator in self._operators)
        if flows or self.caught_up:
            self.context.catching_up = True
            self.step(flows, self.context.frontier)
            self.context.catching_up = False

    def warm_up(self) -> Iterator[None]:
        for operator in self._operators:
            yield from operator.warm_up()

    def reach(self, frontier: int) -> int:
        return min(operator.reach(frontier) for operator in self._operators) if self.due < frontier else frontier

    def retire(self, frontier: int, surviving: Container[str] = ()) -> None:
        for node_id, operator in self.context.operators.items():
            if node_id not in surviving:
                operator.retire(frontier)
        self.due = min(self.due, frontier - 1)

    def flush(self) -> None:
        for operator in self._operators:
            operator.flush()
