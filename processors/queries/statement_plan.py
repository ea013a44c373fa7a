"""Plans one statement: its windows, its join, and where its last step runs."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

from processors.expressions.tree import NULL, Expr, field
from processors.queries.binder import Bound
from processors.queries.join_graph import JoinGraph, as_key
from processors.queries.naming import column_name
from processors.queries.operators.base import unreported
from processors.queries.operators.groups import compile_grouping
from processors.queries.operators.index import IndexNode, Lane
from processors.queries.operators.join import Driver, JoinNode
from processors.queries.operators.output import OutputNode
from processors.queries.operators.pacing import Pacing
from processors.queries.operators.probes import JoinShape, JoinSide, compile_probe, compile_watch
from processors.queries.operators.routing import FilterNode, compile_filter, compile_keys
from processors.queries.operators.select import Projection, SelectNode, compile_select
from processors.queries.operators.window import WindowNode
from processors.queries.patterns.planning import plan_matches
from processors.queries.placement import Flow, Graph, Site, identity
from processors.stamps import Row, start_of
from schemas.catalog import Query


@dataclass(frozen=True)
class StatementPlan:
    bound: Bound
    inserted: Flow
    windows: list[str | None]  # for each side, the id of the log that holds its events
    running_totals: str | None  # the id of aggregates that no window could rebuild
    spread: bool
    notes: list[str]


def plan_statement(site: Site, bound: Bound) -> StatementPlan:
    streams = [
        plan_matches(site, source.matcher, since) if source.matcher else site.flow_of(source.stream)
        for source, since in zip(bound.sources, site.entry.since, strict=True)
    ]
    ranks = [1 << 62 if source.matcher else site.rank_of(source.stream) for source in bound.sources]
    planner = _StatementPlanner(site.graph, site.app, site.query, site.entry, bound, ranks)
    planner._notes = site.notes
    return planner.plan(streams)


def _update_keys(updates: list[Row]) -> list[object]:
    return list(map(itemgetter(2), updates))


def _spelled(expr: Expr) -> str:
    def as_name(part: Expr) -> Expr | None:
        return Expr("name", value=part.value[1]) if part.op in ("field", "any_field") else None

    return column_name(expr.rewritten(as_name))


class _StatementPlanner:
    def __init__(self, graph: Graph, app: str, query: str, entry: Query, bound: Bound, ranks: list[int]) -> None:
        self._graph = graph
        self._query = query
        self._entry = entry
        self._bound = bound
        self._ranks = ranks
        self._id = identity("statement", app, query, entry.epl, entry.started, entry.since)
        self._owner = (app, query, entry.started)
        self._grouping = compile_grouping(bound) if bound.aggregated else None
        self._join = JoinGraph(bound) if len(bound.sources) > 1 else None
        # An output rate's grid starts at the first update, even one that gives no row.
        self._entering = bool(bound.aggregated or bound.rate or bound.delivers("istream"))
        self._leaving = bool(bound.aggregated or (bound.rate and self._join) or bound.delivers("rstream"))
        self._notes: list[str] = []

    def plan(self, streams: list[Flow]) -> StatementPlan:
        bound = self._bound
        flows = [self._filtered(side, flow) for side, flow in enumerate(streams)]
        if self._join:
            flows, natural_key, located_by = self._brought_together(self._join, flows)
        else:
            natural_key, located_by = next(iter(flows[0].by), None), flows[0].by
            if not flows[0].spread:
                self._note_keyless(bound.group)
        windows = [self._window(side, flows[side], streams[side]) for side in range(len(flows))]
        window_ids = [window.id if window else None for window in windows]

        updates = Flow(identity("updates", self._id), flows[0].stage, flows[0].spread, located_by)
        grouping_id = identity(
            "groups", self._owner, self._entry.since, window_ids, self._computation(), self._place(updates)
        )
        key = self._grouping.key if self._grouping else as_key([natural_key]) if natural_key else NULL
        values = self._grouping.values if self._grouping else (bound.row,)
        projection = Projection(tuple(self._join.where) if self._join else bound.where, key, values)
        seeds_for = grouping_id if self._grouping else None
        if self._join:
            self._add_join(self._join, updates, [window for window in windows if window], projection, seeds_for)
        else:
            self._add_select(updates, flows[0], windows[0], projection, seeds_for)

        last = self._gathered(updates, key)
        output = OutputNode(
            id=identity("output", self._id, grouping_id),
            stage=last.stage,
            query=self._query,
            input=last.name,
            keyed=key != NULL,
            grouping=self._grouping,
            grouping_id=grouping_id,
            pacing=self._pacing(streams),
            selector=bound.selector,
            insert_selector=bound.insert.selector if bound.insert else None,
        )
        self._graph.add(output)
        columns = zip(bound.row.value, bound.row.args, strict=True)
        by = tuple(field(0, name) for name, value in columns if name is not None and value in last.by)
        running_totals = grouping_id if bound.aggregates and not any(windows) else None
        inserted = Flow(output.id, last.stage, last.spread, by)
        return StatementPlan(bound, inserted, window_ids, running_totals, last.spread, self._notes)

    def _pacing(self, streams: list[Flow]) -> Pacing | None:
        bound = self._bound
        if bound.rate is None:
            return None
        origin_ms = self._entry.started if any(stream.spread for stream in streams) else None
        grid_id = identity("grid", self._owner, origin_ms)
        rate, grouped, joined = bound.rate, bool(bound.group), bool(self._join)
        assert rate.period
        return Pacing(grid_id, rate.period.ms, origin_ms, rate.kind == "last", grouped, bound.row_per_group, joined)

    def _computation(self) -> object:
        """All that the aggregates' state depends on."""
        bound = self._bound
        sources = [(source.stream, source.filter, source.window_ms, source.join, source.on) for source in bound.sources]
        return sources, bound.where, bound.group, bound.aggregates

    def _filtered(self, side: int, flow: Flow) -> Flow:
        source = self._bound.sources[side]
        if source.filter is None:
            return flow
        name = identity("filter", flow.name, source.filter)
        keep = compile_filter(source.filter)
        self._graph.add(FilterNode(id=name, stage=flow.stage, input=flow.name, stream=source.stream, keep=keep))
        return dataclasses.replace(flow, name=name)

    def _brought_together(self, join: JoinGraph, flows: list[Flow]) -> tuple[list[Flow], Expr | None, tuple[Expr, ...]]:
        """The sides where their matches meet, the join's key, and the values that say where a joined row is."""
        origins = [{"stream": source.stream} for source in self._bound.sources]

        def in_place(keys: list[Expr]) -> int:
            return sum(key.alone() in flow.by for key, flow in zip(keys, flows, strict=True))

        keys = max(join.shared_keys(), key=in_place, default=[])
        if not any(flow.spread for flow in flows):
            self._note_keyless(keys[:1])
        elif not keys:
            self._notes.append(
                "the join runs on one partition, as no equality of qualified names links all its streams"
            )
            flows = [self._graph.to_home(flow, origin) for flow, origin in zip(flows, origins, strict=True)]
        else:
            flows = [self._located(*each) for each in zip(flows, map(Expr.alone, keys), origins, strict=True)]
        stage = max(flow.stage for flow in flows)
        flows = [self._graph.at_stage(flow, stage, origin) for flow, origin in zip(flows, origins, strict=True)]
        if not keys:
            return flows, None, ()
        # An outer join's padded rows have a null in place of some of the keys.
        key = Expr("coalesce", tuple(keys)) if join.outer else keys[0]
        return flows, key, () if join.outer or not flows[0].spread else tuple(keys)

    def _located(self, flow: Flow, key: Expr, origin: dict[str, str]) -> Flow:
        if key in flow.by:
            return flow
        return self._graph.by_key(flow, key, partial(compile_keys(as_key([key])), reject=unreported), origin)

    def _window(self, side: int, flow: Flow, stream: Flow) -> WindowNode | None:
        window_ms = self._bound.sources[side].window_ms
        if window_ms is None:
            return None
        name = identity("window", flow.name, stream.spread, stream.by)
        window = self._graph.add(WindowNode(id=name, stage=flow.stage, input=flow.name))
        window.longest_ms = max(window.longest_ms, window_ms)
        return window

    def _add_select(
        self, updates: Flow, flow: Flow, window: WindowNode | None, projection: Projection, seeds_for: str | None
    ) -> None:
        window_ms = self._bound.sources[0].window_ms or 0
        if window and self._leaving:
            window.want_leaving(window_ms, projection.fields() if self._entering else None)
        node = SelectNode(
            id=updates.name,
            stage=updates.stage,
            query=self._query,
            input=flow.name,
            window=window,
            window_ms=window_ms,
            since=start_of(self._entry.since[0]),
            entering=compile_select(projection) if self._entering else None,
            leaving=compile_select(projection, window_ms) if window and self._leaving else None,
            seeds_for=seeds_for,
        )
        self._graph.add(node)

    def _add_join(
        self, join: JoinGraph, updates: Flow, windows: list[WindowNode], projection: Projection, seeds_for: str | None
    ) -> None:
        sources = self._bound.sources
        keys = {identity(windows[each.side].id, each.key.alone()): each for each in join.lookups()}
        names = sorted(keys)
        lanes = [
            Lane(windows[keys[name].side], sources[keys[name].side].stream, compile_keys(keys[name].key.alone()))
            for name in names
        ]
        index = self._graph.add(
            IndexNode(id=identity("index", names), stage=updates.stage, lanes=lanes, held_ms=[0] * len(lanes))
        )
        sides = [
            JoinSide(source.window_ms or 0, start_of(since), rank)
            for source, since, rank in zip(sources, self._entry.since, self._ranks, strict=True)
        ]
        own_keys = {lookup.side: lookup.key for lookup in join.lookups()}
        shape = JoinShape(join, sides, lambda side, key: names.index(identity(windows[side].id, key.alone())), own_keys)
        for lookup in join.lookups():
            lane = shape.lane_of(lookup.side, lookup.key)
            index.held_ms[lane] = max(index.held_ms[lane], sides[lookup.side].window_ms)
        drivers = []
        for number, side in enumerate(sides):
            lane = shape.lane_of(number, own_keys[number])
            watch = compile_watch(shape, number, lane, (self._owner, index.id))
            if self._leaving:
                index.watches[watch.id] = watch
            entering = compile_probe(shape, projection, number, leaving=False) if self._entering else None
            leaving = compile_probe(shape, projection, number, leaving=True) if self._leaving else None
            drivers.append(Driver(side, lane, entering, leaving, watch.id))
        self._graph.add(
            JoinNode(
                id=updates.name,
                stage=updates.stage,
                query=self._query,
                index=index,
                drivers=drivers,
                seeds_for=seeds_for,
            )
        )

    def _place(self, updates: Flow) -> object:
        """Where the last step runs: "home", "shuffled" by its group, or in place, by the values that say where."""
        bound = self._bound
        if not updates.spread or (not bound.group and (bound.aggregated or (bound.rate and bound.rate.kind == "last"))):
            return "home"
        if bound.group and not any(value in updates.by for value in bound.group):
            return "shuffled"
        return updates.by

    def _gathered(self, updates: Flow, key: Expr) -> Flow:
        place, origin, group = self._place(updates), {"query": self._query}, self._bound.group
        if place == "shuffled":
            shuffled = self._graph.by_key(updates, key, _update_keys, origin)
            return dataclasses.replace(shuffled, by=group if len(group) == 1 else ())
        if place == "home" and updates.spread:
            self._notes.append("its last step runs on one partition, as it has no group by")
            return self._graph.to_home(updates, origin)
        return updates

    def _note_keyless(self, candidates: tuple[Expr, ...] | list[Expr]) -> None:
        note = "it runs on one partition, as its input has no key"
        if candidates:
            note += f"; the key '{_spelled(candidates[0])}' would spread it"
        self._notes.append(note)
