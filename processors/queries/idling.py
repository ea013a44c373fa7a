"""What is left running of a suspended statement: the clocks of its windows, and on request their input too."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from processors.effects import Effects
from processors.queries.operators.base import Absent, Context, Flows, Node, Operator
from processors.queries.operators.index import IndexNode
from processors.queries.operators.output import OutputNode
from processors.queries.operators.routing import FilterNode, SendNode
from processors.queries.operators.window import WindowNode
from processors.queries.patterns.offers import MatcherNode
from processors.queries.placement import Graph
from processors.queries.windows.combiner import CombinerNode
from processors.stamps import AT_ONCE


@dataclass(kw_only=True)
class IdleNode(Node):
    """Stands in for a node and keeps its state. It gives no rows."""

    kept: list[str]
    inner: Node | None  # runs unseen, so that no timer is overdue when the statement is resumed
    feeds: list[str] = field(default_factory=list)  # the flows that still reach it

    def start(self, context: Context) -> Operator:
        return _Idler(self.inner, self.feeds, context) if self.inner else Absent()

    def state_ids(self) -> list[str]:
        return self.kept


class _Idler(Operator):
    """Its operator may begin behind the clock, if a fault had stopped it."""

    def __init__(self, inner: Node, feeds: list[str], context: Context) -> None:
        self._feeds = feeds
        self._outer = context
        self._context = replace(context, effects=Effects(), operators={})
        self._operator = inner.start(self._context)

    def catch_up(self, flows: Flows) -> bool:
        return self._operator.catch_up(defaultdict(list))

    def step(self, flows: Flows, frontier: int) -> None:
        if self._outer.catching_up:
            return
        self._context.frontier = min(self._outer.frontier, self._operator.due())
        if self._behind:
            frontier = max(self._operator.reach(frontier), min(frontier, self._operator.due() + 1))
        self._operator.step(defaultdict(list, {name: flows[name] for name in self._feeds}), frontier)
        self._context.frontier = frontier
        self._context.effects.take()

    def due(self) -> int:
        return AT_ONCE if self._behind else self._operator.due()

    def reach(self, frontier: int) -> int:
        return frontier if self._behind else self._operator.reach(frontier)

    def flush(self) -> None:
        self._operator.flush()

    @property
    def _behind(self) -> bool:
        return not self._feeds and self._operator.due() < self._outer.frontier


def keep_filling(graph: Graph, nodes: Iterable[Node]) -> None:
    """Adds to the graph what a statement needs for its windows to go on taking events."""
    for node in nodes:
        if isinstance(node, WindowNode):
            window = graph.add(replace(node, leaving={}))
            window.keep(node.longest_ms, node.since)
        elif isinstance(node, FilterNode | SendNode):
            graph.add(node)
        elif isinstance(node, CombinerNode):
            graph.add(replace(_idle(node), feeds=[each.flow for each in node.inputs]))


def stand_ins(graph: Graph, nodes: list[Node]) -> list[Node]:
    """For nodes that take no events, unless the graph runs them. Of windows that share events, the longest counts."""
    windows = [node for node in (*nodes, *graph.nodes.values()) if isinstance(node, WindowNode)]
    earliest = {window.id: window.since for window in sorted(windows, key=lambda window: -window.since)}
    for window in windows:
        window.since = earliest[window.id]
    by_length = sorted(nodes, key=lambda node: node.longest_ms if isinstance(node, WindowNode) else 0)
    return list({node.id: _idle(node) for node in by_length if node.id not in graph.nodes}.values())


def _idle(node: Node) -> IdleNode:
    inner: Node | None = None
    if isinstance(node, WindowNode):
        inner = replace(node, leaving={})
    elif isinstance(node, CombinerNode):
        inputs = [replace(each, drive=None) for each in node.inputs]
        inner = replace(node, inputs=inputs, pulse=None, snapshots=None, seeds_for=None)
    elif isinstance(node, MatcherNode) or (isinstance(node, OutputNode) and node.emission.batch):
        inner = node
    kept = [] if isinstance(node, IndexNode) else node.state_ids()  # an index is rebuilt from its windows
    return IdleNode(id=node.id, stage=node.stage, kept=kept, inner=inner)
