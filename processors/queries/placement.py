"""Where rows are, and the shuffles that take them elsewhere."""

import dataclasses
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from processors.expressions.code import Function
from processors.expressions.tree import Expr
from processors.queries.operators.base import Node
from processors.queries.operators.routing import SendNode

N = TypeVar("N", bound=Node)


def identity(*parts: object) -> str:
    """Names a node by what it does. Stored state is found under these names, so their recipes are a stored format."""

    def plain(part: Any) -> Any:
        if isinstance(part, Expr):
            return [part.op, part.value, plain(part.args)]
        return [plain(item) for item in part] if isinstance(part, list | tuple) else part

    return blake2b(msgspec.json.encode(plain(parts)), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Flow:
    name: str
    stage: int = 0
    spread: bool = False  # or else all on the app's home partition
    by: tuple[Expr, ...] = ()  # values, each of which puts a row on its partition


@dataclass
class Graph:
    """An app's nodes, each after those that it reads."""

    nodes: dict[str, Node] = field(default_factory=dict)

    def add(self, node: N) -> N:
        """The node, or an equal one that is there already."""
        return self.nodes.setdefault(node.id, node)  # type: ignore[return-value]

    def to_home(self, flow: Flow, origin: dict[str, str]) -> Flow:
        if not flow.spread:
            return flow
        node = SendNode(id=identity("home", flow.name), stage=flow.stage, input=flow.name, origin=origin, to_home=True)
        return Flow(self.add(node).id, flow.stage + 1)

    def by_key(self, flow: Flow, key: Expr, keys: Function, origin: dict[str, str]) -> Flow:
        node = SendNode(id=identity("key", flow.name, key), stage=flow.stage, input=flow.name, origin=origin, keys=keys)
        return Flow(self.add(node).id, flow.stage + 1, spread=True, by=(key,))

    def at_stage(self, flow: Flow, stage: int, origin: dict[str, str]) -> Flow:
        """The same rows on the same partitions, held back to meet others that have been shuffled."""
        while flow.stage < stage:
            node = SendNode(id=identity("stay", flow.name), stage=flow.stage, input=flow.name, origin=origin)
            flow = dataclasses.replace(flow, name=self.add(node).id, stage=flow.stage + 1)
        return flow
