"""Answers a subquery from its window: by a hash look-up on its equalities, and with running aggregates if it can."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from processors.expressions.code import Code, Function
from processors.expressions.folding import Leaving
from processors.expressions.tree import NULL, Expr, all_of, field
from processors.expressions.values import among, equal, group_key
from processors.queries.binder import Bound, fields_outside
from processors.queries.join_graph import NO_KEY, as_key
from processors.queries.operators.base import ENTERING, LEAVING, Context, Reject, unreported
from processors.queries.operators.grouping import Grouping, compile_grouping
from processors.queries.operators.groups import Groups, latest_of
from processors.queries.operators.select import Projection
from processors.queries.placement import identity
from processors.queries.scope import Subquery, has_op
from processors.queries.windows.combinations import compile_single
from processors.queries.windows.followers import Follower, Lane, compile_lane_keys
from processors.queries.windows.rules import EVENT, Entry
from processors.stamps import Row, time_of

_NOTHING = object()


def _is_inner(expr: Expr) -> bool:
    """Whether the subquery's event alone decides its value."""
    return not has_op(expr, "variable", "now")


def links_of(subquery: Subquery) -> dict[Expr, tuple[Expr, Expr]]:
    """The equalities of an inner and an outer value, each with those two."""
    return {
        condition: (inner, outer)
        for condition in subquery.where
        if condition.op == "="
        for inner, outer in (condition.args, condition.args[::-1])
        if inner.sides() and _is_inner(inner) and has_op(outer, "variable") and not outer.sides()
    }


@dataclass(frozen=True)
class SubquerySpec:
    form: str
    probe: Function  # of the time and the outer values: the key to look up
    values: Function  # of entries, the time and the outer values: the selected value of those that pass
    lanes: dict[str, Function]  # by id. The second one, of an `in`, has the selected value in its key
    totals_id: str
    grouping: Grouping | None
    updates: Function | None  # of entries
    no_row: dict[str, None] | None  # several columns are each null
    running: bool  # whether its aggregates follow the window, or else are worked out for each question

    def state_ids(self) -> list[str]:
        return [*self.lanes, *([self.totals_id] if self.grouping else [])]


def compile_subquery(subquery: Subquery, holder_id: str) -> SubquerySpec:
    links, value = links_of(subquery), subquery.value
    key, probe = (as_key([pair[end] for pair in links.values()] or [NO_KEY]) for end in (0, 1))
    own = [condition for condition in subquery.where if _is_inner(condition)]
    rest = [condition for condition in subquery.where if condition not in links and condition not in own]
    outer = "".join(f", a{number}" for number in range(len(subquery.arguments)))
    aggregates = tuple(dict.fromkeys(part for part in value.walk() if part.op == "aggregate"))
    running = bool(aggregates) and not rest
    if not (subquery.source.windows or running):
        stream = subquery.source.stream
        raise value.mistake(f"a subquery needs a window on its stream, as in {stream}#unique(id)")
    keys = [] if running else [key]
    grouping = updates = None
    if aggregates:
        if fields_outside(value, ()) or not all(map(_is_inner, aggregates)):
            raise value.mistake("a subquery's aggregates take its own stream's fields, and no field stands beside them")
        names = tuple(map(str, range(len(aggregates))))
        leaving = Leaving.ANY_ORDER if running and subquery.source.windows else Leaving.NEVER
        grouping = compile_grouping(Bound((), Expr("row", aggregates, names), aggregates, True), leaving)
        present = Expr("not", (Expr("is", (key, NULL)),))
        updates = compile_single(Projection((*own, present), key, grouping.values))
        value = value.rewritten(lambda part: field(0, str(aggregates.index(part))) if part in aggregates else None)
    elif subquery.form == "in" and _is_inner(value):
        keys.append(Expr("group_key", (*key.args, value)))
    code, probing = Code(), Code()
    if aggregates:  # the entries that pass, and for None the value of the aggregates in `e0`
        body = [f"if entries is None: yield {code.value(value)}", "for entry in entries or ():"]
    else:
        body = ["for entry in entries:"]
    selected = "entry" if aggregates else code.value(value)
    body += [f"    e0 = entry[{EVENT}]", f"    if {code.holds(all_of(rest))}: yield {selected}"]
    return SubquerySpec(
        subquery.form,
        probing.function(
            f"now_ms{outer}", [f"return {probing.value(probe)}, [{', '.join(map(probing.value, probe.args))}]"]
        ),
        code.function(f"entries, e0, now_ms{outer}", body),
        {identity("lane", holder_id, each, own): compile_lane_keys(each, own) for each in keys},
        identity("totals", holder_id, key, own, aggregates, running),
        grouping,
        updates,
        dict.fromkeys(filter(None, value.value)) if value.op == "row" else None,
        running,
    )


class Answerer:
    def __init__(
        self, spec: SubquerySpec, lanes: list[Lane], context: Context, reject: Reject, stamp: Callable[[], int]
    ) -> None:
        self.id = spec.totals_id
        self._spec = spec
        self._lanes = lanes
        self._reject = reject
        self._stamp = stamp
        self._groups = spec.grouping and Groups(spec.grouping, spec.totals_id, context, reject, wants_old=False)

    @property
    def followers(self) -> list[Follower]:
        return [self] if self._spec.running else []

    def __call__(self, *args: Any) -> Any:
        form = self._spec.form
        tested, args = (args[0], args[1:]) if form == "in" else (None, args)
        args = (time_of(self._stamp()), *args)
        key, parts = self._spec.probe(*args)
        if self._groups:
            total = self._aggregated(self._groups, key, args)
            return equal(tested, total) if form == "in" else form == "exists" or total
        values = self._values(0, key, args)
        if form == "only":
            found = list(islice(values, 2))
            return found[0] if len(found) == 1 else None if found else self._spec.no_row
        if form == "exists" or tested is None or key is None:
            return (next(values, _NOTHING) is not _NOTHING) and (form == "exists" or None)
        if len(self._lanes) == 1:
            return among(tested, *values)
        for wanted, answer in ((tested, True), (None, None)):
            if next(self._values(1, group_key(*parts, wanted), args), _NOTHING) is not _NOTHING:
                return answer
        return False

    def follow(self, entering: list[Entry], leaving: list[Entry]) -> None:
        assert self._groups
        updates = self._updates(entering, ENTERING, self._reject) + self._updates(leaving, LEAVING, unreported)
        self._groups.absorb(updates, latest_of(updates))

    def flush(self) -> None:
        assert self._groups
        self._groups.flush()

    def _values(self, lane: int, key: Any, args: tuple[Any, ...]) -> Iterator[Any]:
        return self._spec.values(self._lanes[lane].find(key), None, *args)  # type: ignore[no-any-return]

    def _updates(self, entries: list[Entry], op: int, reject: Reject) -> list[Row]:
        updates: list[Row] = []
        assert self._spec.updates
        self._spec.updates(entries, self._stamp(), op, updates, None, None, None, reject)
        return updates

    def _aggregated(self, groups: Groups, key: Any, args: tuple[Any, ...]) -> Any:
        if not self._spec.running:
            groups.clear()
            self.follow(list(self._values(0, key, args)), [])
        rows = groups.rows(self._stamp(), ENTERING, {key: (0, 0, key)})
        return next(self._spec.values(None, rows[0][3], *args)) if rows else None
