"""The expression tree."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from schemas.errors import QueryError
from schemas.limits import MAX_EXPRESSION_DEPTH

Position = tuple[int, int]


@dataclass(frozen=True)
class Expr:
    """An operation on arguments. What `value` holds depends on `op`.

    From the parser: a literal's type name and its value; "name" and a path; "call" and (function, distinct);
    or an operator. Binding turns names into "field" (side, path), "any_field" (number of sides, path) and
    "event" (side), and calls into "aggregate" (function, distinct, *settings), "java" or "plugin" (name) or an
    operator. An aggregate's last argument is its filter.
    """

    op: str
    args: tuple["Expr", ...] = ()
    value: Any = None
    position: Position = dataclasses.field(default=(1, 1), compare=False)
    spelling: str = dataclasses.field(default="", compare=False, repr=False)  # of a name or a call, in a column's name

    def walk(self) -> Iterator["Expr"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def rewritten(self, replace: Callable[["Expr"], "Expr | None"]) -> "Expr":
        """A copy in which the outermost parts that `replace` answers for are replaced."""
        return replace(self) or dataclasses.replace(self, args=tuple(arg.rewritten(replace) for arg in self.args))

    def sides(self) -> set[int]:
        """The streams of the from clause that it reads."""
        found: set[int] = set()
        for part in self.walk():
            if part.op == "field":
                found.add(part.value[0])
            elif part.op == "event":
                found.add(part.value)
            elif part.op == "any_field":
                found.update(range(part.value[0]))
        return found

    def has_aggregate(self) -> bool:
        return any(part.op == "aggregate" for part in self.walk())

    def alone(self) -> "Expr":
        """An expression over one side, as if that were the only one."""

        def to_first(part: Expr) -> Expr | None:
            if part.op == "field":
                return field(0, *part.value[1])
            return Expr("event", value=0) if part.op == "event" else None

        return self.rewritten(to_first)

    def conjuncts(self) -> list["Expr"]:
        return [part for arg in self.args for part in arg.conjuncts()] if self.op == "and" else [self]

    def check_depth(self) -> None:
        level = [self]
        for _ in range(MAX_EXPRESSION_DEPTH + 1):
            if not (level := [arg for part in level for arg in part.args]):
                return
        raise level[0].mistake(f"the expression is nested more than {MAX_EXPRESSION_DEPTH} levels deep")

    def mistake(self, reason: str) -> QueryError:
        return QueryError(reason, *self.position)


LITERALS = frozenset({"integer", "float", "string", "boolean", "null"})
NULL = Expr("null")
TRUE = Expr("boolean", value=True)


def literal(value: str | float, position: Position = (1, 1)) -> Expr:
    op = {int: "integer", float: "float", str: "string", bool: "boolean"}[type(value)]
    return Expr(op, value=value, position=position)


def field(side: int, *path: str | int) -> Expr:
    return Expr("field", value=(side, path))


def all_of(conditions: list[Expr]) -> Expr:
    return Expr("and", tuple(conditions))
