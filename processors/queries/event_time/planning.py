"""Plans a statement on event time: as an ordinary one without shuffles, and with its inputs moved beforehand."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from processors.expressions.code import Function
from processors.expressions.tree import Expr
from processors.queries.binder import Bound
from processors.queries.event_time.replay import Feed, ReplayNode
from processors.queries.event_time.streams import Origin, TimedStreams, to_all
from processors.queries.operators.base import unreported
from processors.queries.operators.routing import compile_keys
from processors.queries.placement import Flow, Graph, Site, identity
from processors.queries.statement_plan import StatementPlan, plan_statement
from processors.queries.syntax import Window, parts_of
from processors.stamps import Row
from schemas.catalog import Query


@dataclass
class _Trial(Graph):
    """Notes the keys by which a plan would move its streams."""

    wanted: dict[str, Expr] = field(default_factory=dict)

    def by_key(self, flow: Flow, key: Expr, keys: Function, origin: dict[str, str]) -> Flow:
        if "stream" in origin:
            self.wanted.setdefault(origin["stream"], key.args[0] if key.op == "group_key" else key)
        return super().by_key(flow, key, keys, origin)


class _Attempt(NamedTuple):
    keys: dict[str, Expr] | None  # the streams that move, and by what. None takes them all home
    inputs: dict[str, Flow]
    graph: _Trial
    plan: StatementPlan

    @property
    def fits(self) -> bool:
        return not any(node.stage for node in self.graph.nodes.values())


def plan_on_event_time(site: Site, bound: Bound, streams: TimedStreams) -> tuple[StatementPlan, dict[str, str]]:
    """Also gives, for each stream read, an id that changes whenever its waiting events would be stranded."""
    origins = {stream: streams.origins(stream) for stream in bound.reads}
    progress_id = identity("progress", site.app, site.query, site.entry.started)
    attempt = _placed(bound, partial(_attempt, site, bound, origins, progress_id))
    spread = any(flow.spread for flow in attempt.inputs.values())
    moved = [
        (stream, origin, *_moved(site.graph, stream, origin, (attempt.keys or {}).get(stream), spread))
        for stream in origins
        for origin in origins[stream]
    ]
    stage = max(flow.stage for *_, rows, marks in moved for flow in (rows, marks))
    feeds = [
        Feed(
            stream,
            origin.id,
            site.graph.at_stage(rows, stage, {"stream": stream}).name,
            site.graph.at_stage(marks, stage, {"clock": stream}).name,
            spread=origin.rows.spread and marks != origin.marks,
        )
        for stream, origin, rows, marks in moved
    ]
    plan = attempt.plan
    node = ReplayNode(
        id=identity("replay", progress_id, plan.inserted.name),
        stage=stage,
        query=site.query,
        progress_id=progress_id,
        feeds=feeds,
        nodes=list(attempt.graph.nodes.values()),
        flows={stream: flow.name for stream, flow in attempt.inputs.items()},
        inserted=plan.inserted.name if bound.insert else None,
    )
    inserted = dataclasses.replace(plan.inserted, name=site.graph.add(node).id, stage=stage)
    if bound.insert:
        streams.inserted[bound.insert.stream].append(Origin(progress_id, inserted))
    places = {name: identity(streams.lineage(name), flow.spread, flow.by) for name, flow in attempt.inputs.items()}
    return dataclasses.replace(plan, inserted=inserted), places


def _placed(bound: Bound, attempt: Callable[[dict[str, Expr] | None], _Attempt]) -> _Attempt:
    """In place if that needs no shuffle, or else after one by keys that do away with all others, or else at home."""
    in_place = attempt({})
    # Partitions do not begin together.
    begins_once = any(isinstance(part, Window) and part.kind == "firsttime" for part in parts_of(bound))
    if in_place.fits and not (begins_once and in_place.plan.spread):
        return in_place
    for keys in () if begins_once else (in_place.graph.wanted, *_group_keys(bound)):
        moved = attempt(keys)
        if not moved.fits and moved.graph.wanted.keys() - keys.keys():  # the other sides of a join
            moved = attempt(moved.graph.wanted | keys)
        if moved.fits and moved.plan.spread:
            return moved
    home = attempt(None)
    reason = "firsttime counts from the first event" if begins_once else "no one key suits them all"
    notes = [*in_place.plan.notes, f"on event time all its steps run on one partition, as {reason}"]
    return home._replace(plan=dataclasses.replace(home.plan, notes=notes))


def _group_keys(bound: Bound) -> Iterator[dict[str, Expr]]:
    for value in bound.group:
        streams = [bound.sources[side].stream for side in value.sides()]
        if len(streams) == 1 and streams[0] and (value.op == "field" or not bound.calls):
            yield {streams[0]: value.alone()}


def _attempt(
    site: Site, bound: Bound, origins: dict[str, list[Origin]], progress_id: str, keys: dict[str, Expr] | None
) -> _Attempt:
    inputs = {}
    for stream, each in origins.items():
        # The statement shares no window, so a window starts afresh by lying on a flow of a new name.
        sides = zip(bound.sources, site.entry.since, strict=True)
        since = max((at for source, at in sides if source.stream in (stream, "")), default=0)
        name, flows = identity("played", progress_id, stream, since), [origin.rows for origin in each]
        by = tuple(value for value in flows[0].by if all(value in flow.by for flow in flows))
        if keys is None:
            inputs[stream] = Flow(name)
        elif stream in keys:
            inputs[stream] = Flow(name, spread=True, by=(keys[stream],))
        else:
            inputs[stream] = Flow(name, spread=any(flow.spread for flow in flows), by=by)
    # Times of registration mean nothing on the events' clock. Grids that would start there start at the epoch.
    entry = Query(site.entry.epl, 0, 0, [0] * len(site.entry.since), site.entry.dialect)
    graph = _Trial()
    inner = dataclasses.replace(site, graph=graph, app=progress_id, entry=entry, flow_of=inputs.__getitem__, notes=[])
    return _Attempt(keys, inputs, graph, plan_statement(inner, bound))


def _moved(graph: Graph, stream: str, origin: Origin, key: Expr | None, spread: bool) -> tuple[Flow, Flow]:
    """The origin's rows and marks, where the statement runs."""
    rows, marks, blamed = origin.rows, origin.marks, {"stream": stream}
    if not spread:
        return graph.to_home(rows, blamed), graph.to_home(marks, {"clock": stream})
    if key is not None and key not in rows.by:
        keys = partial(_keys_of_dated, compile_keys(Expr("key", (key,))))
        return graph.by_key(rows, key, keys, blamed), to_all(graph, marks)
    return rows, marks if rows.spread else to_all(graph, marks)


def _keys_of_dated(keys: Function, rows: list[Row]) -> Any:
    return keys([row[:2] for row in rows], unreported)
