"""Plans the general way, which takes events one by one: for any windows, subqueries, prev and prior."""

from collections import Counter

from processors.expressions.code import Function
from processors.expressions.folding import Leaving
from processors.expressions.tree import Expr, all_of
from processors.queries.join_graph import Lookup
from processors.queries.operators.grouping import Grouping
from processors.queries.operators.select import Projection
from processors.queries.placement import identity
from processors.queries.planning.draft import Draft
from processors.queries.scope import Look, Subquery, has_op
from processors.queries.syntax import Source
from processors.queries.windows.combinations import compile_joined, compile_single, compile_test, compile_value
from processors.queries.windows.combiner import CombinerNode, Input
from processors.queries.windows.followers import compile_lane_keys
from processors.queries.windows.holder import HolderSpec, compile_marks
from processors.queries.windows.subqueries import SubquerySpec, compile_subquery, links_of

_TIMED = ("time", "time_accum", "time_batch", "time_length_batch")
_ON_ONE_CLOCK = ("time_batch", "firsttime")  # which starts at registration, on every partition


def _has(source: Source, *kinds: str) -> bool:
    return any(window.kind in kinds for window in source.windows)


def _separators(source: Source, looks: set[str]) -> list[Expr] | None:
    """The values by which its window could be split, with each part on its own. None: any."""
    grouped = [key.expr for window in source.windows if window.kind == "groupwin" for key in window.keys]
    if "prior" in looks or any(window.forced for window in source.windows):
        return []
    found: list[Expr] | None = [] if "prev" in looks else None
    for window in source.windows:
        if window.kind in ("unique", "firstunique"):
            found = [key.expr for key in window.keys if found is None or key.expr in found]
        elif window.kind not in ("groupwin", "time", "keepall") and (grouped or window.kind not in _ON_ONE_CLOCK):
            found = []
    return None if found is None else [key for key in (*grouped, *found) if not has_op(key, "now")]


def _split_filter(source: Source) -> tuple[Expr | None, Expr | None]:
    """What needs only the event, and what needs a subquery."""
    conditions = source.filter.args if source.filter else ()
    parts = ([each for each in conditions if has_op(each, "subquery") is late] for late in (False, True))
    early, late = (all_of(part) if part else None for part in parts)
    return early, late


class HeldFront:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        bound, site = draft.bound, draft.site
        self._subqueries = [call for call in bound.calls if isinstance(call, Subquery)]
        self._sources = [*bound.sources, *(subquery.source for subquery in self._subqueries)]
        self._streams = [*draft.streams, *(site.flow_of(subquery.source.stream) for subquery in self._subqueries)]
        self._looks = [
            [call for call in bound.calls if isinstance(call, Look) and call.side == side]
            for side in range(len(self._sources))
        ]
        pairs = zip(self._streams, self._sources, strict=True)
        self._flows = [site.graph.filtered(flow, _split_filter(source)[0], source.stream) for flow, source in pairs]
        self.key, by = self._place()
        self.updates = draft.updates_in(self._flows[0], by)
        self._holders = self._holder_specs()
        sides = len(bound.sources)
        self.windows = [each.id if each.windows else None for each in self._holders[:sides]]
        self.irreplaceable = {each.id: "a subquery's window" for each in self._holders[sides:]}
        stays = bound.unidirectional or not any(self.windows)
        self.leaving = Leaving.NEVER if stays else Leaving.ANY_ORDER
        self.releases_together = self._shows or any(_has(source, *_TIMED) for source in bound.sources)

    @property
    def _shows(self) -> bool:
        bound = self._draft.bound
        return bool(bound.rate and bound.rate.kind == "snapshot" and not bound.row_per_group)

    def add(self, projection: Projection, grouping: Grouping | None, grouping_id: str) -> None:
        draft, bound, holders = self._draft, self._draft.bound, self._holders
        sides = len(bound.sources)
        lanes: dict[str, tuple[int, Function]] = {}

        def lane_of(lookup: Lookup) -> int:
            if (name := identity("lane", holders[lookup.side].id, lookup.key.alone())) not in lanes:
                lanes[name] = lookup.side, compile_lane_keys(lookup.key.alone(), [])
            return list(lanes).index(name)

        def drive(side: int) -> Function | None:
            if side >= sides or (bound.unidirectional and not bound.sources[side].unidirectional):
                return None
            return compile_joined(draft.join, projection, side, lane_of) if draft.join else compile_single(projection)

        ranks = [*draft.ranks, *(draft.site.rank_of(source.stream) for source in self._sources[sides:])]
        inputs = [
            Input(flow.name, rank, holder, compile_test(late) if late else None, drive(side))
            for side, (flow, rank, holder) in enumerate(zip(self._flows, ranks, holders, strict=True))
            for late in [_split_filter(self._sources[side])[1]]
        ]
        calls: list[tuple[int, SubquerySpec | tuple[Look, Function]]] = []
        for call in bound.calls:
            if isinstance(call, Look):
                calls.append((call.side, (call, compile_value(call.value))))
            else:
                number = sides + self._subqueries.index(call)
                calls.append((number, spec := compile_subquery(call, holders[number].id)))
                lanes |= {name: (number, keys) for name, keys in spec.lanes.items()}
        forced = any(window.forced for window in bound.sources[0].windows)
        pulses = forced and bound.totals and not (draft.join or bound.where)
        node = CombinerNode(
            id=self.updates.name,
            stage=self.updates.stage,
            query=draft.site.query,
            inputs=inputs,
            sides=sides,
            lanes=lanes,
            calls=calls,
            wants_leaving=draft.wants_leaving and not bound.unidirectional,
            pulse=(None,) * (1 + len(projection.values)) if pulses else None,
            snapshots=draft.cadence() if self._shows else None,
            showing=list(range(sides if draft.join and draft.join.outer else 1)),
            seeds_for=grouping_id if grouping and self.leaving is Leaving.ANY_ORDER else None,
        )
        draft.site.graph.add(node)

    def _holder_specs(self) -> list[HolderSpec]:
        site, made = self._draft.site, Counter[str]()
        specs = []
        sinces = [*site.entry.since, *[site.entry.started] * len(self._subqueries)]
        for source, stream, flow, since, looks in zip(
            self._sources, self._streams, self._flows, sinces, self._looks, strict=True
        ):
            has_prev = any(look.kind == "prev" for look in looks)
            place = (flow.name, stream.spread, stream.by, _split_filter(source)[1])
            name = identity("held", site.app, site.query, since, place, source.windows, has_prev)
            made[name] += 1
            origin_ms = since if stream.spread and not _has(source, "groupwin") else None
            priors = tuple(sorted({look.back for look in looks if look.kind == "prior"}))
            marks = compile_marks(source.windows)
            specs.append(
                HolderSpec(identity(name, made[name]), source.windows, since, origin_ms, marks, priors, has_prev)
            )
        return specs

    def _place(self) -> tuple[Expr | None, tuple[Expr, ...]]:
        """Move the inputs to where each partition can work alone. Gives the rows' key, and what says where they are."""
        draft, flows = self._draft, self._flows
        allowed = [
            _separators(each, {look.kind for look in looks})
            for each, looks in zip(self._sources, self._looks, strict=True)
        ]
        if allowed == [None] and self._may_spread(flows[0].by):
            if not flows[0].spread:
                draft.note_keyless(draft.bound.group)
            return next(iter(flows[0].by), None), flows[0].by

        def fits(keys: list[Expr]) -> bool:
            return all(own is None or key.alone() in own for key, own in zip(keys, allowed, strict=True))

        def merit(keys: list[Expr]) -> tuple[int, bool]:
            return sum(key.alone() in flow.by for key, flow in zip(keys, flows, strict=True)), draft.stays_with(keys)

        options = [keys for keys in self._key_options(allowed[0]) if fits(keys) and self._may_spread(self._by(keys))]
        keys = max(options, key=merit, default=[])
        if not any(flow.spread for flow in flows):
            draft.note_keyless(keys[:1])
        elif not keys:
            draft.site.notes.append("it runs on one partition, as no key separates all its windows and look-ups")
        streams = [source.stream for source in self._sources]
        self._flows = draft.site.graph.together(flows, streams, list(map(Expr.alone, keys)))
        return draft.joined_by(keys[: len(draft.bound.sources)], self._flows[0].spread)

    def _by(self, keys: list[Expr]) -> tuple[Expr, ...]:
        return self._draft.joined_by(keys[: len(self._draft.bound.sources)], True)[1]

    def _may_spread(self, by: tuple[Expr, ...]) -> bool:
        """Updates that have no order across partitions, or that are counted, have to stay together."""
        draft, first = self._draft, self._sources[0]
        if self._shows and draft.bound.rate and draft.bound.rate.events:
            return False
        return bool(draft.join) or not (_has(first, "groupwin") and _has(first, *_TIMED)) or draft.stays_with(by)

    def _key_options(self, first_allowed: list[Expr] | None) -> list[list[Expr]]:
        """The ways to give each input a value that is equal wherever its events meet those of another."""
        join = self._draft.join
        links = [
            {_outside(outer, subquery): inner for inner, outer in links_of(subquery).values()}
            for subquery in self._subqueries
        ]
        if join:  # a filter's subquery does not know which side it is of
            options = [] if any(_split_filter(source)[1] for source in self._sources) else join.shared_keys()
        else:
            values = [*self._flows[0].by, *(first_allowed or ()), *(outer for each in links for outer in each)]
            options = [[value] for value in values if value.sides() and not has_op(value, "now")]
        linked = [
            [*keys, *(next((each[key] for key in keys if key in each), None) for each in links)] for keys in options
        ]
        return [[key for key in keys if key] for keys in linked if all(keys)]


def _outside(value: Expr, subquery: Subquery) -> Expr:
    """A value of a subquery's arguments, as the outer statement has it."""
    return value.rewritten(lambda part: subquery.arguments[int(part.value[1:])] if part.op == "variable" else None)
