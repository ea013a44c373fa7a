"""EPL expressions over named values. In generated code, the values are the dictionary `e0`."""

from collections.abc import Container

from processors.expressions.tree import Expr
from processors.queries.binder import bind_alone
from processors.queries.parser import parse_expression
from schemas.limits import MAX_CASE_BRANCHES

# A profile's values are scalars, and a training table has to reproduce them from the events alone.
_REFUSED = {"now": "current_timestamp", "plugin": "an installed function", "array": "an array"}


def read_formula(text: str, known: Container[str]) -> Expr:
    """Raises `QueryError`."""
    formula = bind_alone(parse_expression(text))
    for part in formula.walk():
        if part.op in _REFUSED or (part.op, part.value) == ("java", ".split"):
            raise part.mistake(f"{_REFUSED.get(part.op, 'split')} cannot stand in this expression")
        if part.op == "field" and (len(path := part.value[1]) > 1 or path[0] not in known):
            raise part.mistake(f"there is nothing called '{'.'.join(map(str, path))}' to use here")
    if sum((len(part.args) - 1) // 2 for part in formula.walk() if part.op.startswith("case")) > MAX_CASE_BRANCHES:
        raise formula.mistake(f"an expression may have {MAX_CASE_BRANCHES} branches of case; use a dictionary for more")
    return formula


def names_in(formula: Expr) -> set[str]:
    return {part.value[1][0] for part in formula.walk() if part.op == "field"}
