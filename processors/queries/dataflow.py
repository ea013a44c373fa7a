"""Operators that run together, under one clock."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import TypeVar

from processors.queries.operators.base import Context, Flows, Node, Operator
from processors.stamps import NEVER

T = TypeVar("T")


class Dataflow:
    def __init__(self, nodes: Iterable[Node], context: Context) -> None:
        self.context = context
        self._running: dict[str, Operator] = {}  # by node id
        for node in nodes:
            self._start(node)
        self.caught_up = False
        self.due = 0

    def step(self, flows: Flows, frontier: int) -> None:
        list(self._each(lambda operator: operator.step(flows, frontier)))
        list(self._each(lambda operator: operator.end_step()))
        self.context.frontier = frontier
        self.due = min(self._each(lambda operator: operator.due()), default=NEVER)

    def catch_up(self) -> None:
        flows: Flows = defaultdict(list)
        self.caught_up = not any(self._each(lambda operator: operator.catch_up(flows)))
        if flows or self.caught_up:
            self.context.catching_up = True
            self.step(flows, self.context.frontier)
            self.context.catching_up = False

    def warm_up(self) -> Iterator[None]:
        steps = {id(operator): operator.warm_up() for operator in self._running.values()}
        while any(self._each(lambda operator: next(steps[id(operator)], "finished") is None)):
            yield

    def reach(self, frontier: int) -> int:
        if self.due >= frontier:
            return frontier
        return min(self._each(lambda operator: operator.reach(frontier)), default=frontier)

    def retire(self, frontier: int, surviving: Container[str] = ()) -> None:
        for node_id, operator in self._running.items():
            if node_id not in surviving:
                operator.retire(frontier)
        self.due = min(self.due, frontier - 1)

    def flush(self) -> None:
        list(self._each(lambda operator: operator.flush()))

    def close(self) -> None:
        """Operators and their context hold each other, which would keep their caches until the collector runs."""
        self._running.clear()
        self.context.operators.clear()

    def _start(self, node: Node) -> None:
        self._running[node.id] = self.context.operators[node.id] = node.start(self.context)

    def _each(self, action: Callable[[Operator], T]) -> Iterator[T]:
        return map(action, self._running.values())
