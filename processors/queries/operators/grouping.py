"""Generates a statement's functions over the state of each group: to apply updates, and to make rows."""

from dataclasses import dataclass

from processors.expressions.code import Code, Function, indented
from processors.expressions.folding import Leaving, compile_aggregates
from processors.expressions.tree import NULL, Expr
from processors.queries.binder import Bound
from processors.queries.scope import has_op
from processors.stamps import SHIFT

BORN = Expr("born")  # what orders events by arrival, and tells them apart


@dataclass(frozen=True)
class Grouping:
    key: Expr  # with `values`, what each update has to carry
    values: tuple[Expr, ...]
    new: Function  # a group's state
    fold: Function  # applies updates to their groups
    row: Function  # of a group's state, an update and the stamp; None if `having` fails
    row_per_group: bool
    reads_update: bool  # whether a row needs more of the update than its key
    has_having: bool
    levels: tuple[tuple[int, ...], ...]
    transient: bool  # whether each update starts from nothing


def compile_grouping(bound: Bound, leaving: Leaving, *, marked: bool = False, last: Expr | None = None) -> Grouping:
    """A `marked` group differs from a new one once anything has entered it. `last` is one more value to carry."""
    values: dict[Expr, str] = {}

    def carried(expr: Expr) -> str:
        return values.setdefault(expr, f"v{len(values)}")

    folding = compile_aggregates(bound.aggregates, leaving, carried)
    known = dict(folding.results) | (_key_parts(bound) if bound.row_per_group else {})
    plain = [part for expr in (bound.sortable_row, bound.having) for part in _plain_parts(expr, known)]
    for part in plain:
        carried(part)
        known[part] = f"update[{3 + list(values).index(part)}]"
    entering = leaving_born = "0"
    if folding.needs_born and leaving is Leaving.ANY_ORDER:
        entering = leaving_born = carried(BORN)
    elif folding.needs_born and leaving is Leaving.OLDEST_FIRST:
        entering, leaving_born = f"s >> {SHIFT}", f"(s >> {SHIFT}) - {bound.sources[0].window_ms}"
    enter = [*([f"born = {entering}"] if folding.needs_born else []), *folding.enter, "g[-1] = 1" if marked else "pass"]
    leave = [f"born = {leaving_born}" if folding.needs_born else "pass", *folding.leave]
    fold = [
        f"for s, op, key, {', '.join([*values.values(), *(['_'] if last else [])])} in updates:",
        "    g = groups[key]",
        "    if op > 0:",
        *indented(enter, 2),
        *([] if leaving is Leaving.NEVER else ["    elif op:", *indented(leave, 2)]),
    ]
    code = Code(known)
    row = [f"now = now_ms = s >> {SHIFT}", f"if {code.holds(bound.having)}: return {code.value(bound.sortable_row)}"]
    key = Expr("key" if len(bound.group) == 1 and not bound.levels else "group_key", bound.group)
    return Grouping(
        key if bound.group else NULL,
        (*values, *([last] if last else [])),
        Code().function("", [f"return [{', '.join([*folding.slots, *(['0'] if marked else [])])}]"]),
        Code().function("updates, groups, pages", fold),
        code.function("g, update, s, pages", row),
        bound.row_per_group,
        bool(plain),
        bool(bound.having.args or bound.having.op != "and"),
        bound.levels,
        bound.unidirectional,
    )


def _key_parts(bound: Bound) -> dict[Expr, str]:
    """Under rollup, a key ends with the number of its level."""
    if len(bound.group) == 1 and not bound.levels:
        return {bound.group[0]: "from_key(update[2])"}
    parts = {expr: f"from_key(update[2])[{number}]" for number, expr in enumerate(bound.group)}
    for expr in (bound.sortable_row, bound.having):
        for part in expr.walk():
            if part.op == "grouping":
                places = [bound.group.index(arg) for arg in reversed(part.args)]
                ids = [sum(1 << bit for bit, at in enumerate(places) if at not in level) for level in bound.levels]
                parts[part] = f"{ids}[from_key(update[2])[-1]]"
    return parts


def _plain_parts(expr: Expr, known: dict[Expr, str]) -> list[Expr]:
    """The largest parts that read the event or a subquery, and nothing that the group knows."""
    if expr in known or not (expr.sides() or has_op(expr, "subquery")):
        return []
    if expr.op != "row" and not any(part in known for part in expr.walk()):
        return [expr]
    if expr.op == "subquery":
        if any(part.op == "aggregate" for part in expr.walk()):
            raise expr.mistake("an aggregate cannot be tested against a subquery with in; compare it with = or <")
        return [expr]
    return [part for arg in expr.args for part in _plain_parts(arg, known)]
