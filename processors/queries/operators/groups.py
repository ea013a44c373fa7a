"""A statement's aggregates: generated functions over the state of each group, and the rows that they give."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from processors.expressions.code import Code, Function, indented
from processors.expressions.folding import Leaving, compile_aggregates
from processors.expressions.ranking import new_page
from processors.expressions.tree import NULL, Expr
from processors.expressions.values import BadValue
from processors.queries.binder import Bound
from processors.queries.operators.base import ENTERING, LEAVING, Context, durable_prefix
from processors.stamps import SHIFT, Row
from processors.state.table import Table

_KEY = itemgetter(2)
_UPDATE = itemgetter(0, 1)


@dataclass(frozen=True)
class Grouping:
    key: Expr  # with `values`, what each update has to carry
    values: tuple[Expr, ...]
    new: Function  # a group's state
    fold: Function  # applies updates to their groups
    row: Function  # of a group's state and an update; None if `having` fails
    row_per_group: bool
    event_per_update: bool  # one stream's events enter one by one, whatever their stamps


def compile_grouping(bound: Bound) -> Grouping:
    values: dict[Expr, str] = {}

    def carried(expr: Expr) -> str:
        return values.setdefault(expr, f"v{len(values)}")

    single = len(bound.sources) == 1
    folding = compile_aggregates(bound.aggregates, Leaving.OLDEST_FIRST if single else Leaving.ANY_ORDER, carried)
    known = dict(folding.results)

    if bound.row_per_group:
        for number, expr in enumerate(bound.group):
            known[expr] = "from_key(update[2])" if len(bound.group) == 1 else f"from_key(update[2])[{number}]"
    else:
        for part in (*_plain_parts(bound.row), *_plain_parts(bound.having)):
            carried(part)
            known[part] = f"update[{3 + list(values).index(part)}]"

    window_ms = bound.sources[0].window_ms
    dated = single and folding.needs_born
    fold = [
        f"for s, op, key, {', '.join(values.values())} in updates:",
        "    g = groups[key]",
        "    if op >= 0:",
        *indented([f"born = s >> {SHIFT}" if dated and window_ms else "born = 0", *folding.enter], 2),
        "    else:",
        *indented([f"born = (s >> {SHIFT}) - {window_ms}" if dated else "pass", *folding.leave], 2),
    ]
    code = Code(known)
    row = code.function("g, update", [f"if {code.holds(bound.having)}: return {code.value(bound.row)}"])
    key = NULL if not bound.group else Expr("key" if len(bound.group) == 1 else "group_key", bound.group)
    new = Code().function("", [f"return [{', '.join(folding.slots)}]"])
    return Grouping(
        key, tuple(values), new, Code().function("updates, groups, pages", fold), row, bound.row_per_group, single
    )


def _plain_parts(expr: Expr) -> list[Expr]:
    """The largest parts that read the event and no aggregate."""
    if expr.op == "aggregate" or not expr.sides():
        return []
    if expr.op != "row" and not expr.has_aggregate():
        return [expr]
    return [part for arg in expr.args for part in _plain_parts(arg)]


def keys_of(updates: list[Row]) -> list[Hashable]:
    """The groups that they touch, in order."""
    return list(dict.fromkeys(map(_KEY, updates)))


class Groups:
    def __init__(self, grouping: Grouping, node_id: str, query: str, context: Context, wants_old: bool) -> None:
        self._grouping = grouping
        self._wants_old = wants_old
        self._reject = context.rejecter(query=query)
        self._groups = Table(context.state, durable_prefix(node_id) + b"g", grouping.new)
        self._pages = Table(context.state, durable_prefix(node_id) + b"p", new_page)

    def absorb(self, updates: list[Row], keys: list[Hashable]) -> None:
        """Apply updates without making rows. The keys are `keys_of` them."""
        self._groups.load_to_edit(keys)
        self._grouping.fold(updates, self._groups.records, self._pages)

    def present_rows(self, stamp: int, op: int, keys: list[Hashable]) -> list[Row]:
        self._groups.load(keys)
        return self._rows([(stamp, op, key) for key in keys], op)

    def feed(self, updates: list[Row]) -> list[Row]:
        """Apply updates one by one, and give the new and old rows of each."""
        grouping, groups, pages = self._grouping, self._groups.records, self._pages
        self._groups.load_to_edit(set(map(_KEY, updates)))
        rows = []
        for update in self._separate(updates):
            if grouping.row_per_group:
                touched = update if len(update) == 1 else list({row[2]: row for row in update}.values())
                old = self._rows(touched, LEAVING) if self._wants_old else []
                grouping.fold(update, groups, pages)
                rows += self._rows(touched, ENTERING) + old
            else:
                grouping.fold(update, groups, pages)
                if update[0][1] > 0 or self._wants_old:
                    rows += self._rows(update, update[0][1])
        return rows

    def flush(self) -> None:
        self._groups.flush()
        self._pages.flush()

    def _separate(self, updates: list[Row]) -> Iterable[list[Row]]:
        for (_, op), together in groupby(updates, _UPDATE):
            if op > 0 and self._grouping.event_per_update:
                yield from ([update] for update in together)
            else:
                yield list(together)

    def _rows(self, updates: list[Row], op: int) -> list[Row]:
        make, groups = self._grouping.row, self._groups.records
        rows = []
        for update in updates:
            try:
                if (row := make(groups[update[2]], update)) is not None:
                    rows.append((update[0], op, update[2], row))
            except BadValue as error:
                self._reject(update[0], error, None)
        return rows
