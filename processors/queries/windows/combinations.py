"""Generates the loops from the entries that enter or leave one side to a statement's updates.

In the source, `x<n>` is the entry of side n, and `e<n>` its event.
"""

from collections.abc import Callable

from processors.expressions.code import Code, Function, indented
from processors.expressions.tree import Expr
from processors.queries.join_graph import JoinGraph, Lookup
from processors.queries.operators.grouping import BORN
from processors.queries.operators.probes import OuterClauses, nested
from processors.queries.operators.select import Projection
from processors.queries.windows.rules import EVENT, ID, STAMP
from processors.stamps import SHIFT

_PARAMETERS = "entries, s, op, updates, lanes, seen, subqueries, reject"


def _born(side: int) -> str:
    return f"[x{side}[{STAMP}], x{side}[{ID}]]"


def compile_single(projection: Projection) -> Function:
    code = Code({BORN: _born(0)})
    body = ["for x0 in entries:", f"    e0 = x0[{EVENT}]", *indented(projection.lines(code, "s", "e0"))]
    return code.function(_PARAMETERS, body)


def compile_joined(graph: JoinGraph, projection: Projection, driver: int, lane_of: Callable[[Lookup], int]) -> Function:
    """`seen`, unless it is None, has the combinations that this update has made already."""
    sides = range(len(graph.kinds))
    borns = f"[{', '.join(f'({_born(side)} if x{side} else [0, 0])' for side in sides)}]"
    code = Code({BORN: f"sum(sorted({borns}, reverse=True) + {borns}, [])"})
    writer = _Clauses(code.within_comprehension(), lane_of)
    if graph.outer:
        clauses = writer.outer(graph.branches(driver))
    else:
        clauses = [clause for lookup in graph.inner_order(driver) for clause in writer.looked_up(lookup)]
    ids = ", ".join(f"x{side} and x{side}[{ID}]" for side in sides)
    clauses.append(f"if seen is None or not ((ids := ({ids})) in seen or seen.add(ids))")
    body = [
        f"now_ms = s >> {SHIFT}",
        f"for x{driver} in entries:",
        f"    e{driver} = x{driver}[{EVENT}]",
        "    try:",
        *indented(nested(clauses, projection.lines(code, "s", f"e{driver}")), 2),
        f"    except BadValue as error: reject(s, error, e{driver})",
    ]
    return code.function(_PARAMETERS, body)


def compile_test(condition: Expr) -> Function:
    code = Code()
    return code.function("e0, now_ms, subqueries", [f"return {code.holds(condition)}"])


def compile_value(value: Expr) -> Function:
    code = Code()
    return code.function("e0, now_ms", [f"return {code.value(value)}"])


class _Clauses(OuterClauses):
    absent = "None"

    def __init__(self, code: Code, lane_of: Callable[[Lookup], int]) -> None:
        self._code = code
        self._lane_of = lane_of

    def variable(self, side: int) -> str:
        return f"x{side}"

    def looked_up(self, lookup: Lookup) -> list[str]:
        side = lookup.side
        return [
            f"for x{side} in lanes[{self._lane_of(lookup)}]({self._code.value(lookup.probe)})",
            f"for e{side} in [x{side}[{EVENT}]]",
            *(f"if {self._code.holds(condition)}" for condition in lookup.conditions),
        ]
