"""The rules on keeping state when the catalog changes. This module is a `schemas.protocols.Planner`."""

from msgspec.structs import replace

from processors.queries.event_time.changes import stranded
from processors.queries.event_time.settings import timing_of
from processors.queries.explanation import explained
from processors.queries.norikra_dialect import statement_of
from processors.queries.parser import parse
from processors.queries.planner import Plan, StatementError, plan_app
from processors.queries.syntax import Source, streams_read
from processors.scoring.revisions import revised
from schemas.activity import ACTIVITY_STREAM, SCORING_STREAMS
from schemas.catalog import App, Query, Stream
from schemas.errors import Refusal, WouldDropState
from schemas.event_store import STORE_STREAMS
from schemas.explanation import Explanation
from schemas.protocols import QueryOutline
from schemas.scoring import ScoringPatch

_ANY_APP = ""  # the name only tells apps' state apart


def put_stream(app: App, name: str, stream: Stream | None, *, reset: bool, at: int) -> App:
    if name in STORE_STREAMS or name in SCORING_STREAMS:
        if stream != (fixed := app.stream(name)):
            owner = "the Event API" if name in STORE_STREAMS else "scoring"
            raise Refusal(f"the stream '{name}' belongs to {owner}: it always exists, with the key '{fixed.key}'")
        return app
    if app.streams.get(name) == stream:
        return app
    timing_of(stream or Stream())
    streams = {other: entry for other, entry in {**app.streams, name: stream}.items() if entry is not None}
    rekeyed = stream is None or stream.key != app.stream(name).key
    queries, losses = _readers_restarted(app, name, at) if rekeyed else (app.queries, [])
    return _settled(app, replace(app, streams=streams, queries=queries), losses, None, reset, at)


def put_scoring(app: App, patch: ScoringPatch, *, reset: bool, at: int) -> App:
    scoring, losses = revised(app.scoring, patch, at)
    rekeyed = scoring.fields.user != app.scoring.fields.user
    queries, restarts = _readers_restarted(app, ACTIVITY_STREAM, at) if rekeyed else (app.queries, [])
    return _settled(app, replace(app, queries=queries, scoring=scoring), losses + restarts, None, reset, at)


def put_query(app: App, name: str, epl: str | None, *, reset: bool, at: int, gauges: int = 0) -> App:
    old = app.queries.get(name)
    if (old and old.epl) == epl and (old is None or old.gauges == gauges):
        return app
    queries = dict(app.queries)
    losses = []
    if epl is None:
        del queries[name]
    elif old is None:
        queries[name] = new_query(epl, at)
    elif old.epl != epl:
        before = parse(old.epl).sources
        kept = _kept_sides(before, parse(epl).sources)
        entry = replace(old, epl=epl, since=[at if side is None else old.since[side] for side in kept], dialect=None)
        # A new text is how a fault is mended.
        queries[name] = entry.resumed(at) if old.faulted else entry
        losses += [
            f"query '{name}' no longer has its window on {source.stream or 'matches'}"
            for side, source in enumerate(before)
            if source.windows and side not in kept
        ]
    if name in queries:
        queries[name] = replace(queries[name], gauges=gauges)
    return _settled(app, replace(app, queries=queries), losses, name, reset, at)


def new_query(epl: str, at: int) -> Query:
    return Query(epl, at, at, [at] * len(parse(epl).sources))


def with_queries(app: App, queries: dict[str, Query], changed: str | None, at: int) -> App:
    """Adds and deletes many at once, and drops whatever state that strands. Mistakes of `changed` have a position."""
    return _settled(app, replace(app, queries=queries), [], changed, True, at)


def outline(app: App, name: str) -> QueryOutline:
    statement = plan_app(_ANY_APP, app).statements[name]
    reads = list(statement.bound.reads)
    insert = statement.bound.insert
    return QueryOutline(reads, insert.stream if insert else None, statement.spread, statement.notes)


def explanation(app: App, name: str) -> Explanation:
    return explained(plan_app(_ANY_APP, app), app, name)


def sole_streams(app: App) -> dict[str, str]:
    statements = {name: each.bound for name, each in plan_app(_ANY_APP, app).statements.items()}
    return {
        name: bound.sources[0].stream
        for name, bound in statements.items()
        if len(bound.reads) == 1 and not any(source.matcher for source in bound.sources)
    }


def _readers_restarted(app: App, stream: str, at: int) -> tuple[dict[str, Query], list[str]]:
    queries = dict(app.queries)
    losses = []
    for query, entry in app.queries.items():
        statement = statement_of(entry)
        reading = [_reads(source.matcher or source.stream, stream) for source in statement.sources]
        if _reads(statement, stream):
            losses.append(f"query '{query}' reads the stream")
            queries[query] = replace(_restarted(entry, reading, at), started=at)
    return queries, losses


def _reads(syntax: object, stream: str) -> bool:
    return syntax == stream or any(source.stream == stream for source in streams_read(syntax))


def _kept_sides(before: tuple[Source, ...], after: tuple[Source, ...]) -> list[int | None]:
    """For each new side, the old one that has the same stream and window."""
    kept: list[int | None] = []
    for source in after:
        alike = [side for side, old in enumerate(before) if side not in kept and _holding(old) == _holding(source)]
        kept.append(min(alike, key=lambda side: before[side].filter != source.filter, default=None))
    return kept


def _holding(source: Source) -> object:
    return source.stream, source.matcher, source.window_ms or source.windows


def _restarted(entry: Query, sides: list[bool], at: int) -> Query:
    since = [at if restart else old for restart, old in zip(sides, entry.since, strict=True)]
    return replace(entry, since=since)


def _planned(app: App, changed: str | None) -> Plan:
    try:
        return plan_app(_ANY_APP, app)
    except StatementError as error:
        if error.query == changed:
            raise
        raise Refusal(f"the change would break query '{error.query}': {error}") from None


def _settled(before: App, after: App, losses: list[str], changed: str | None, reset: bool, at: int) -> App:
    """Finds the state that the change strands, in any query, and restarts those windows if that is allowed."""
    old_plan, new_plan = _planned(before, None), _planned(after, changed)
    queries = dict(after.queries)
    for query, new in new_plan.statements.items():
        old = old_plan.statements.get(query)
        if old and (loss := stranded(old_plan.waiting.get(query), new_plan.waiting.get(query))):
            losses.append(f"query '{query}' {loss}")
            queries[query] = replace(queries[query], started=at, since=[at] * len(queries[query].since))
        elif old:
            kept = _kept_sides(statement_of(before.queries[query]).sources, statement_of(after.queries[query]).sources)
            moved = [side is not None and old.windows[side] != log for side, log in zip(kept, new.windows, strict=True)]
            if any(moved):
                losses.append(f"query '{query}' would start a window afresh")
                queries[query] = _restarted(queries[query], moved, at)
            lost = [what for name, what in old.irreplaceable.items() if name not in new.irreplaceable]
            losses += [f"query '{query}' would lose {what}" for what in lost]
    if losses and not reset:
        raise WouldDropState(
            f"the change would drop state: {'; '.join(losses)}. Repeat it with reset=true to allow that"
        )
    return replace(after, queries=queries)
