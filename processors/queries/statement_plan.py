"""Plans one statement: chooses how its events become updates, and places its last step."""

import dataclasses
from dataclasses import dataclass
from operator import itemgetter

from processors.expressions.aggregates import outlives_events
from processors.expressions.folding import Leaving
from processors.expressions.tree import NULL, Expr, field
from processors.queries.binder import Bound
from processors.queries.join_graph import as_key
from processors.queries.operators.emitting import Emission, Emitter, Shower
from processors.queries.operators.grouping import BORN, Grouping, compile_grouping
from processors.queries.operators.groups import by_event, by_number
from processors.queries.operators.output import OutputNode
from processors.queries.operators.pacing import AllEvents, AllGroups, Every, LastGroups, LastRows, Snapshot
from processors.queries.operators.select import Projection
from processors.queries.operators.throttling import First, FirstOfGroups
from processors.queries.operators.tumbling import Tumbler
from processors.queries.patterns.tree import Recognize
from processors.queries.placement import Flow, Site, identity
from processors.queries.planning.draft import Draft, Front
from processors.queries.planning.held import HeldFront
from processors.queries.planning.timed import TimedFront
from processors.queries.scope import BATCHES
from processors.queries.syntax import Window, parts_of
from processors.stamps import Row


@dataclass(frozen=True)
class StatementPlan:
    bound: Bound
    inserted: Flow
    windows: list[str | None]  # for each side, the id of the state that holds its events
    irreplaceable: dict[str, str]  # by id: further state that no window could rebuild, in words
    spread: bool
    notes: list[str]


def plan_statement(site: Site, bound: Bound) -> StatementPlan:
    draft = Draft(site, bound)
    batch, grouping = _tumbling(bound)
    front: Front = TimedFront(draft) if batch or _is_timed(bound) else HeldFront(draft)
    if bound.aggregated and not batch:
        grouping = compile_grouping(bound, front.leaving)
    updates = front.updates
    whole = draft.why_last_step_is_whole()
    if batch and batch.kind != "time_batch":
        whole = f"{batch.kind} takes the events of all keys in one order"
    place = "home" if whole or not updates.spread else updates.by if draft.stays_with(updates.by) else "shuffled"
    rebuilt = draft.resumed if any(front.windows) and not batch else []  # as its windows have moved on without it
    computation = _computation(draft, grouping)
    grouping_id = identity("groups", draft.owner, site.entry.since, front.windows, computation, place, *rebuilt)

    key = grouping.key if grouping else as_key([front.key]) if front.key else NULL
    values = grouping.values if grouping else (bound.sortable_row,)
    reorders = front.releases_together and updates.spread and isinstance(place, str)
    where = tuple(draft.join.where) if draft.join else bound.where
    # An event that fails `where` still counts towards its batch, and may start the batch's clock.
    counted = batch and where and not (batch.kind == "time_batch" and updates.spread)
    stamps = [key.expr for key in batch.keys] if batch else []
    otherwise = (*[NULL] * (1 + len(values) - len(stamps)), *stamps) if counted else None
    front.add(Projection(where, key, (*values, *[BORN] * reorders), otherwise), grouping, grouping_id)

    last, origin = updates, {"query": site.query}
    if place == "shuffled":
        last = site.graph.by_key(updates, key, _update_keys, origin)
        last = dataclasses.replace(last, by=bound.group if len(bound.group) == 1 else ())
    elif whole and updates.spread:
        site.notes.append(f"its last step runs on one partition, as {whole}")
        last = site.graph.to_home(updates, origin)

    name, emitter = identity("output", draft.id, grouping_id), Tumbler if batch else _emitter(bound)
    one_by_one = isinstance(front, TimedFront) and not (draft.join or _matches_enter_together(bound))
    emission = Emission(
        id=name,
        grouping=grouping,
        grouping_id=grouping_id,
        separate=by_event if one_by_one else by_number,
        shaping=bound.shaping,
        wants_new=bound.delivers("istream"),
        wants_old=bound.delivers("rstream"),
        grouped=bool(bound.group),
        ends_first=bool(draft.join) or any(window.kind == "groupwin" for window in bound.sources[0].windows),
        filtered=bool(where),
        cadence=None if emitter is Shower else draft.cadence(),
        batch=batch,
        batch_origin_ms=site.entry.since[0] if updates.spread else None,
        since_ms=site.entry.since[0],
    )
    output = OutputNode(
        id=name,
        stage=last.stage,
        query=site.query,
        input=last.name,
        keyed=key != NULL,
        reorders=reorders,
        emitter=emitter,
        emission=emission,
        selector=bound.selector,
        insert_selector=bound.insert.selector if bound.insert else None,
    )
    site.graph.add(output)
    columns = zip(bound.row.value, bound.row.args, strict=True)
    by = tuple(field(0, name) for name, value in columns if name is not None and value in last.by)
    irreplaceable = front.irreplaceable | {
        flow.name: "partial matches"
        for flow, source in zip(draft.streams, bound.sources, strict=True)
        if source.matcher
    }
    if batch or (bound.aggregates and not any(front.windows)):
        irreplaceable[grouping_id] = "its open batch" if batch else "aggregates that no window could rebuild"
    inserted = Flow(output.id, last.stage, last.spread, by)
    return StatementPlan(bound, inserted, front.windows, irreplaceable, last.spread, site.notes)


def _matches_enter_together(bound: Bound) -> bool:
    """Esper hands a pattern's matches on one by one, unless it has to sort them."""
    matcher, ordered = bound.sources[0].matcher, bound.shaping and bound.shaping.descending
    return isinstance(matcher, Recognize) or bool(matcher and ordered and not bound.rate)


def _update_keys(updates: list[Row]) -> list[object]:
    return list(map(itemgetter(2), updates))


def _tumbling(bound: Bound) -> tuple[Window | None, Grouping | None]:
    """Its batch window and its aggregates, if those are all that it needs of a batch."""
    windows = bound.sources[0].windows
    if len(bound.sources) > 1 or len(windows) != 1 or windows[0].kind not in BATCHES or bound.rate or bound.calls:
        return None, None
    if not bound.row_per_group or any(map(outlives_events, bound.aggregates)):
        return None, None
    grouping = compile_grouping(
        bound, Leaving.NEVER, marked=True, last=next((key.expr for key in windows[0].keys), None)
    )
    return (None, None) if grouping.reads_update else (windows[0], grouping)


def _is_timed(bound: Bound) -> bool:
    sources = bound.sources
    if bound.calls or (bound.rate and bound.rate.kind == "snapshot" and not bound.row_per_group):
        return False
    if len(sources) == 1:
        return sources[0].window_ms is not None or not sources[0].windows
    reads_clock = any(
        isinstance(part, Expr) and part.op == "now" for part in parts_of((bound.where, *(s.on for s in sources)))
    )
    needs_order = bound.aggregated and BORN in compile_grouping(bound, Leaving.ANY_ORDER).values
    return all(source.window_ms for source in sources) and not (reads_clock or needs_order)


def _emitter(bound: Bound) -> type[Emitter]:
    by_group = bound.row_per_group and not bound.unidirectional
    match bound.rate and bound.rate.kind:
        case None:
            return Emitter
        case "first":
            return FirstOfGroups if bound.group else First
        case "last":
            return LastGroups if by_group else LastRows
        case "snapshot":
            return Snapshot if by_group else Shower
        case "all" if bound.group and not bound.unidirectional:
            return AllGroups if by_group else AllEvents
    return Every


def _computation(draft: Draft, grouping: Grouping | None) -> object:
    """All that the aggregates' state depends on."""
    bound = draft.bound
    sources = [(source.filter, source.windows, source.join, source.on) for source in bound.sources]
    # These clauses list the groups, with what their rows need.
    listing = bound.rate and bound.rate.kind in ("snapshot", "all") and bound.group
    listed = (
        (bound.rate and bound.rate.kind, grouping.reads_update and grouping.values) if listing and grouping else None
    )
    flows = [flow.name for flow in draft.streams]
    return flows, sources, bound.where, bound.group, bound.levels, bound.aggregates, bound.calls, listed
