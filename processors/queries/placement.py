"""Where rows are, and the shuffles that take them elsewhere."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from processors.expressions.code import Function
from processors.expressions.tree import Expr
from processors.queries.operators.base import Node, unreported
from processors.queries.operators.routing import FilterNode, SendNode, compile_filter, compile_keys
from schemas.catalog import Query

N = TypeVar("N", bound=Node)


def identity(*parts: object) -> str:
    """Names a node by what it does. Stored state is found under these names, so their recipes are a stored format."""

    def plain(part: Any) -> Any:
        if isinstance(part, Expr):
            return [part.op, plain(part.value), plain(part.args)]
        if dataclasses.is_dataclass(part):
            return [plain(getattr(part, each.name)) for each in dataclasses.fields(part) if each.compare]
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
    used: list[Node] = field(default_factory=list)  # by the statement that is being planned, shared or not

    def add(self, node: N) -> N:
        """The node, or an equal one that is there already."""
        self.used.append(node)
        return self.nodes.setdefault(node.id, node)  # type: ignore[return-value]

    def to_home(self, flow: Flow, origin: dict[str, str]) -> Flow:
        if not flow.spread:
            return flow
        return Flow(self._send(identity("home", flow.name), flow, origin, to_home=True), flow.stage + 1)

    def by_key(self, flow: Flow, key: Expr, keys: Function, origin: dict[str, str]) -> Flow:
        name = self._send(identity("key", flow.name, key), flow, origin, key=key, keys=keys)
        return Flow(name, flow.stage + 1, spread=True, by=(key,))

    def at_stage(self, flow: Flow, stage: int, origin: dict[str, str]) -> Flow:
        """The same rows on the same partitions, held back to meet others that have been shuffled."""
        while flow.stage < stage:
            name = self._send(identity("stay", flow.name), flow, origin)
            flow = dataclasses.replace(flow, name=name, stage=flow.stage + 1)
        return flow

    def filtered(self, flow: Flow, condition: Expr | None, stream: str) -> Flow:
        if condition is None:
            return flow
        name, keep = identity("filter", flow.name, condition), compile_filter(condition)
        self.add(FilterNode(id=name, stage=flow.stage, input=flow.name, stream=stream, keep=keep))
        return dataclasses.replace(flow, name=name)

    def together(self, flows: list[Flow], streams: list[str], keys: list[Expr]) -> list[Flow]:
        """Flows of events in one stage, where equal keys meet. There is a key for each flow, or none at all."""
        origins = [{"stream": stream} for stream in streams]
        if not keys:
            flows = list(map(self.to_home, flows, origins))
        elif any(flow.spread for flow in flows):
            flows = list(map(self._located, flows, keys, origins))
        stage = max(flow.stage for flow in flows)
        return [self.at_stage(flow, stage, origin) for flow, origin in zip(flows, origins, strict=True)]

    def _send(self, name: str, flow: Flow, origin: dict[str, str], **where: Any) -> str:
        node = SendNode(id=name, stage=flow.stage, input=flow.name, spread=flow.spread, origin=origin, **where)
        return self.add(node).id

    def _located(self, flow: Flow, key: Expr, origin: dict[str, str]) -> Flow:
        if key in flow.by:
            return flow
        return self.by_key(flow, key, partial(compile_keys(Expr("key", (key,))), reject=unreported), origin)


@dataclass(frozen=True)
class Site:
    """What one statement is planned in."""

    graph: Graph
    app: str
    query: str
    entry: Query
    flow_of: Callable[[str], Flow]  # of a stream
    rank_of: Callable[[str], int]  # of a stream, after `flow_of`. Of events with one stamp, a lower rank is first
    notes: list[str] = field(default_factory=list)  # why a step runs on one partition
