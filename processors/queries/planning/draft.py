"""What the parts of a statement's plan share."""

from collections.abc import Sequence
from typing import Protocol

from processors.expressions.folding import Leaving
from processors.expressions.tree import Expr
from processors.queries.binder import Bound
from processors.queries.join_graph import JoinGraph
from processors.queries.naming import column_name
from processors.queries.operators.cadence import CadenceSpec
from processors.queries.operators.grouping import Grouping
from processors.queries.operators.select import Projection
from processors.queries.patterns.planning import plan_matches
from processors.queries.placement import Flow, Site, identity

_MATCHES_RANK = 1 << 62  # a match follows the events that complete it


class Front(Protocol):
    """The operators from a statement's streams to its updates."""

    updates: Flow
    key: Expr | None  # of its result records, unless it has groups
    windows: list[str | None]  # for each side, the id of the state that holds its events
    irreplaceable: dict[str, str]  # by id: further state that nothing could rebuild, in words
    leaving: Leaving
    releases_together: bool  # whether partitions may give parts of one update in which events enter

    def add(self, projection: Projection, grouping: Grouping | None, grouping_id: str) -> None: ...


class Draft:
    def __init__(self, site: Site, bound: Bound) -> None:
        self.site = site
        self.bound = bound
        entry = site.entry
        self.resumed = [ended.until for ended in entry.skipped[-1:]]  # part of the ids of what is then made afresh
        self.id = identity("statement", site.app, site.query, entry.epl, entry.started, entry.since, *self.resumed)
        self.owner = (site.app, site.query, entry.started)
        self.join = JoinGraph(bound) if len(bound.sources) > 1 else None
        self.streams = [
            plan_matches(site, source.matcher, since) if source.matcher else site.flow_of(source.stream)
            for source, since in zip(bound.sources, entry.since, strict=True)
        ]
        self.ranks = [_MATCHES_RANK if source.matcher else site.rank_of(source.stream) for source in bound.sources]
        rate = bound.rate
        # An output rate's grid starts at the first update, even one that gives no row.
        self.wants_entering = bool(bound.aggregated or rate or bound.delivers("istream"))
        self.wants_leaving = bool(
            bound.aggregated or (rate and (self.join or rate.events)) or bound.delivers("rstream")
        )

    def updates_in(self, flow: Flow, by: tuple[Expr, ...]) -> Flow:
        return Flow(identity("updates", self.id), flow.stage, flow.spread, by)

    def cadence(self) -> CadenceSpec | None:
        if self.bound.rate is None:
            return None
        origin_ms = self.site.entry.started if any(stream.spread for stream in self.streams) else None
        return CadenceSpec(identity("grid", self.owner, origin_ms, self.bound.rate.events), self.bound.rate, origin_ms)

    def why_last_step_is_whole(self) -> str | None:
        """The reason, if its last step has to see all its rows."""
        bound, rate = self.bound, self.bound.rate
        if bound.shaping:
            return "order by, limit and distinct span all keys"
        if bound.levels:
            return "rollup, cube and grouping sets span all keys"
        if rate and rate.events:
            return "its output clause counts all events"
        if not bound.group and (bound.aggregated or (rate and rate.kind in ("first", "last"))):
            return "it has no group by"
        return None

    def stays_with(self, by: Sequence[Expr]) -> bool:
        """Whether its last step can run where these values put its rows."""
        return not self.why_last_step_is_whole() and (not self.bound.group or not set(by).isdisjoint(self.bound.group))

    def note_keyless(self, candidates: Sequence[Expr]) -> None:
        note = "it runs on one partition, as its input has no key"
        if candidates:
            note += f"; the key '{spelled(candidates[0])}' would spread it"
        self.site.notes.append(note)

    def joined_by(self, keys: list[Expr], spread: bool) -> tuple[Expr | None, tuple[Expr, ...]]:
        """The key of a joined row, and the values that say where it is."""
        if not keys:
            return None, ()
        # An outer join's padded rows have a null in place of some of the keys.
        outer = bool(self.join and self.join.outer)
        return Expr("coalesce", tuple(keys)) if outer else keys[0], () if outer or not spread else tuple(keys)


def spelled(expr: Expr) -> str:
    def as_name(part: Expr) -> Expr | None:
        return Expr("name", value=part.value[1]) if part.op in ("field", "any_field") else None

    return column_name(expr.rewritten(as_name))
