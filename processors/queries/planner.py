"""Turns an app's statements into operators, in stages that shuffles divide."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter

import msgspec

from processors.expressions.tree import Expr
from processors.expressions.tree import field as event_field
from processors.queries.binder import Bound, bind
from processors.queries.event_time.planning import plan_on_event_time
from processors.queries.event_time.streams import TimedStreams
from processors.queries.idling import keep_filling, stand_ins
from processors.queries.norikra_dialect import statement_of
from processors.queries.operators.base import Node
from processors.queries.operators.gauges import GaugeNode
from processors.queries.operators.routing import MergeNode
from processors.queries.placement import Flow, Graph, Site, identity
from processors.queries.planning.gauges import plan_gauges
from processors.queries.statement_plan import StatementPlan, plan_statement
from processors.queries.syntax import Statement
from schemas.catalog import App, Query
from schemas.errors import QueryError


class StatementError(QueryError):
    """A mistake, and the statement that has it."""

    def __init__(self, query: str, error: QueryError) -> None:
        super().__init__(error.reason, error.line, error.column)
        self.query = query


@dataclass
class Plan:
    nodes: list[Node] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)  # the flow for each stream that is read
    statements: dict[str, StatementPlan] = field(default_factory=dict)
    used: dict[str, list[Node]] = field(default_factory=dict)  # by statement
    gauges: dict[str, GaugeNode] = field(default_factory=dict)  # by statement
    # For each statement on event time and each stream that it reads, an id of where its events wait, by which clocks.
    waiting: dict[str, dict[str, str]] = field(default_factory=dict)
    entries: Mapping[str, Query] = field(default_factory=dict)

    @cached_property
    def users(self) -> dict[str, list[str]]:
        """By node id: the statements that it serves, but for those that a fault has suspended."""
        users: dict[str, list[str]] = {}
        for query, nodes in self.used.items():
            if not self.entries[query].faulted:
                for node_id in {node.id for node in nodes}:
                    users.setdefault(node_id, []).append(query)
        return users

    @property
    def stages(self) -> int:
        return 1 + max((node.stage for node in self.nodes), default=0)

    def state_ids(self) -> set[str]:
        return {state_id for node in self.nodes for state_id in node.state_ids()}


def plan_app(name: str, app: App) -> Plan:
    return _plan_encoded(name, msgspec.msgpack.encode(App(app.streams, app.queries, app.scoring)))


@lru_cache(maxsize=256)
def _plan_encoded(name: str, encoded: bytes) -> Plan:
    app = msgspec.msgpack.decode(encoded, type=App)
    return plan_statements(name, app, {query: statement_of(entry) for query, entry in app.queries.items()})


def plan_statements(name: str, app: App, statements: Mapping[str, Statement]) -> Plan:
    bound = {}
    for query, statement in statements.items():
        with _blaming(query):
            bound[query] = bind(statement, app.streams)
    return _AppPlanner(name, app, bound).plan()


@contextmanager
def _blaming(query: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise StatementError(query, error) from None
    except (RecursionError, MemoryError, SyntaxError):  # how Python's compiler refuses too long a chain
        raise StatementError(query, QueryError("the statement is too complex")) from None


class _AppPlanner:
    def __init__(self, name: str, app: App, bound: dict[str, Bound]) -> None:
        self._name = name
        self._app = app
        self._bound = bound
        self._graph = Graph()
        self._plan = Plan(entries=app.queries)
        self._writers: dict[str, list[str]] = {}
        for query, statement in bound.items():
            if statement.insert:
                self._writers.setdefault(statement.insert.stream, []).append(query)
        self._streams: dict[str, Flow] = {}
        self._ranks: dict[str, int] = {}
        self._timed = TimedStreams(self._graph, name, app, self._sent_to)

    def plan(self) -> Plan:
        on_event_time = {}
        for query in self._in_order():
            with _blaming(query):
                on_event_time[query] = self._timed.admit(self._bound[query])
        resting: list[Node] = []
        for query, timed in on_event_time.items():
            entry = self._app.queries[query]
            graph = Graph() if entry.suspension else self._graph
            site = Site(graph, self._name, query, entry, self._stream, self._rank)
            with _blaming(query):
                if timed:
                    planned, self._plan.waiting[query] = plan_on_event_time(site, self._bound[query], self._timed)
                else:
                    planned = plan_statement(site, self._bound[query])
                if entry.gauges:
                    self._plan.gauges[query] = plan_gauges(site, planned)
            self._plan.statements[query] = planned
            self._plan.used[query], self._graph.used = self._graph.used, []
            if entry.suspension:
                self._plan.used[query] += graph.used
                resting += graph.nodes.values()
                if not (entry.faulted or timed):
                    keep_filling(self._graph, graph.nodes.values())
                    self._graph.used = []
        self._plan.nodes = [*self._graph.nodes.values(), *stand_ins(self._graph, resting)]
        return self._plan

    def _in_order(self) -> list[str]:
        feeding = {
            query: [writer for stream in statement.reads for writer in self._writers.get(stream, ())]
            for query, statement in self._bound.items()
        }
        try:
            return list(TopologicalSorter(feeding).static_order())
        except CycleError as error:
            loop = error.args[1]
            latest = max(loop, key=list(self._bound).index)
            insert = self._bound[latest].insert
            assert insert
            reason = f"insert into would loop for ever: {' -> '.join(loop)}"
            raise StatementError(latest, QueryError(reason, *insert.position)) from None

    def _sent_to(self, stream: str) -> Flow:
        key = self._app.stream(stream).key
        by: tuple[Expr, ...] = () if key is None else (event_field(0, key),)
        self._plan.inputs[stream] = identity("stream", self._name, stream)
        return Flow(self._plan.inputs[stream], spread=bool(by), by=by)

    def _stream(self, stream: str) -> Flow:
        """A stream's events: those that are sent to it, and those that statements insert."""
        if stream not in self._streams:
            flow = self._sent_to(stream)
            if writers := self._writers.get(stream):
                flow = self._merged(stream, [flow, *(self._plan.statements[query].inserted for query in writers)])
            self._rank(stream)
            # Named by where its events are and not by who writes them, so that windows outlive a change of writers.
            name = identity("read", self._name, stream, flow.stage, flow.spread, flow.by)
            self._graph.nodes[name] = MergeNode(id=name, stage=flow.stage, inputs=[flow.name])
            self._streams[stream] = dataclasses.replace(flow, name=name)
        return self._streams[stream]

    def _rank(self, stream: str) -> int:
        """Derived streams follow all that are sent, in the order in which their statements run."""
        if stream not in self._ranks:
            last_writer = max(map(list(self._plan.statements).index, self._writers.get(stream, ())), default=-1)
            self._ranks[stream] = (last_writer << 32) + len(self._ranks)
        return self._ranks[stream]

    def _merged(self, stream: str, flows: list[Flow]) -> Flow:
        stage, used = max(flow.stage for flow in flows), len(self._graph.used)
        inputs = [self._graph.at_stage(flow, stage, {"stream": stream}).name for flow in flows]
        node = self._graph.add(MergeNode(id=identity("merge", flows[0].name), stage=stage, inputs=inputs))
        del self._graph.used[used:]  # these serve the stream, and no one statement
        by = tuple(value for value in flows[0].by if all(value in flow.by for flow in flows))
        return dataclasses.replace(flows[0], name=node.id, stage=stage, spread=any(f.spread for f in flows), by=by)
