"""Plans the quick way, which works on whole steps: for streams that have a plain time window, or none."""

from processors.expressions.folding import Leaving
from processors.expressions.tree import Expr
from processors.queries.join_graph import JoinGraph
from processors.queries.operators.grouping import Grouping
from processors.queries.operators.index import IndexNode, Lane
from processors.queries.operators.join import Driver, JoinNode
from processors.queries.operators.probes import JoinShape, JoinSide, compile_probe, compile_watch
from processors.queries.operators.routing import compile_keys
from processors.queries.operators.select import Projection, SelectNode, compile_select
from processors.queries.operators.window import WindowNode
from processors.queries.placement import Flow, identity
from processors.queries.planning.draft import Draft
from processors.stamps import start_of


class TimedFront:
    releases_together = False

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._bound = bound = draft.bound
        self._graph = graph = draft.site.graph
        pairs = zip(draft.streams, bound.sources, strict=True)
        self._flows = [graph.filtered(flow, source.filter, source.stream) for flow, source in pairs]
        self.key: Expr | None
        if draft.join:
            self.key, by = self._bring_together(draft.join)
        else:
            self.key, by = next(iter(self._flows[0].by), None), self._flows[0].by
            if not (self._flows[0].spread or bound.sources[0].matcher):
                draft.note_keyless(bound.group)
        self.updates = draft.updates_in(self._flows[0], by)
        self._windows = list(map(self._window, range(len(self._flows)), self._flows, draft.streams))
        self.windows = [window.id if window else None for window in self._windows]
        self.irreplaceable: dict[str, str] = {}
        self.leaving = Leaving.ANY_ORDER if draft.join else Leaving.OLDEST_FIRST if self._windows[0] else Leaving.NEVER

    def add(self, projection: Projection, grouping: Grouping | None, grouping_id: str) -> None:
        if self._draft.join:
            self._add_join(self._draft.join, projection, grouping_id if grouping else None)
        else:
            self._add_select(projection, grouping_id if grouping else None)

    def _bring_together(self, join: JoinGraph) -> tuple[Expr | None, tuple[Expr, ...]]:
        def in_place(keys: list[Expr]) -> int:
            return sum(key.alone() in flow.by for key, flow in zip(keys, self._flows, strict=True))

        keys = max(join.shared_keys(), key=in_place, default=[])
        if not any(flow.spread for flow in self._flows):
            self._draft.note_keyless(keys[:1])
        elif not keys:
            note = "the join runs on one partition, as no equality of qualified names links all its streams"
            self._draft.site.notes.append(note)
        streams = [source.stream for source in self._bound.sources]
        self._flows = self._graph.together(self._flows, streams, list(map(Expr.alone, keys)))
        return self._draft.joined_by(keys, self._flows[0].spread)

    def _window(self, side: int, flow: Flow, stream: Flow) -> WindowNode | None:
        window_ms = self._bound.sources[side].window_ms
        if window_ms is None:
            return None
        name = identity("window", flow.name, stream.spread, stream.by)
        window = self._graph.add(WindowNode(id=name, stage=flow.stage, input=flow.name))
        window.keep(window_ms, start_of(self._draft.site.entry.since[side]))
        return window

    def _add_select(self, projection: Projection, seeds_for: str | None) -> None:
        updates, flow, window = self.updates, self._flows[0], self._windows[0]
        window_ms = self._bound.sources[0].window_ms or 0
        if window and self._draft.wants_leaving:
            window.want_leaving(window_ms, projection.fields() if self._draft.wants_entering else None)
        node = SelectNode(
            id=updates.name,
            stage=updates.stage,
            query=self._draft.site.query,
            input=flow.name,
            window=window,
            window_ms=window_ms,
            since=start_of(self._draft.site.entry.since[0]),
            entering=compile_select(projection) if self._draft.wants_entering else None,
            leaving=compile_select(projection, window_ms) if window and self._draft.wants_leaving else None,
            seeds_for=seeds_for,
        )
        self._graph.add(node)

    def _add_join(self, join: JoinGraph, projection: Projection, seeds_for: str | None) -> None:
        updates, sources, windows = self.updates, self._bound.sources, [window for window in self._windows if window]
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
            for source, since, rank in zip(sources, self._draft.site.entry.since, self._draft.ranks, strict=True)
        ]
        own_keys = {lookup.side: lookup.key for lookup in join.lookups()}
        shape = JoinShape(join, sides, lambda side, key: names.index(identity(windows[side].id, key.alone())), own_keys)
        for lookup in join.lookups():
            lane = shape.lane_of(lookup.side, lookup.key)
            index.held_ms[lane] = max(index.held_ms[lane], sides[lookup.side].window_ms)
        drivers = []
        for number, side in enumerate(sides):
            lane = shape.lane_of(number, own_keys[number])
            watch = compile_watch(shape, number, lane, (self._draft.owner, index.id))
            if self._draft.wants_leaving:
                index.watches[watch.id] = watch
            entering = compile_probe(shape, projection, number, leaving=False) if self._draft.wants_entering else None
            leaving = compile_probe(shape, projection, number, leaving=True) if self._draft.wants_leaving else None
            drivers.append(Driver(side, lane, entering, leaving, watch.id))
        self._graph.add(
            JoinNode(
                id=updates.name,
                stage=updates.stage,
                query=self._draft.site.query,
                index=index,
                drivers=drivers,
                seeds_for=seeds_for,
            )
        )
