"""Builds expressions: a method for each rule of `expressions.lark`."""

import re
from decimal import Decimal
from typing import Any

from lark import Token, v_args

from processors.expressions.tree import NULL, Expr
from processors.expressions.values import MAX_LONG
from processors.periods import UNITS, Period, period_of
from processors.queries.parsing.base import Builder, at, decimal, unsupported
from schemas.errors import QueryError


def _operation(op: str, *args: Expr, negated: Token | None = None) -> Expr:
    expr = Expr(op, args, position=args[0].position)
    return _operation("not", expr) if negated else expr


@v_args(inline=True)
class ExpressionBuilder(Builder):
    arguments = branches = Builder.gathered
    formula = bracketed = Builder.passed

    def _refused(self, word: Token) -> None:
        raise unsupported(word.type.lower(), at(word))

    CAST = CURRENT_TIMESTAMP = REGEXP = _refused

    def period(self, *parts: Token) -> Period:
        months = ms = Decimal(0)
        for amount, unit in zip(parts[::2], parts[1::2], strict=True):
            if unit.lower() not in UNITS:
                units = "msec, sec, min, hours, days, weeks, months or years"
                raise QueryError(f"'{unit}' is no unit of time; use {units}", *at(unit))
            months += decimal(amount) * UNITS[unit.lower()].months
            ms += decimal(amount) * UNITS[unit.lower()].ms
        return period_of(months, ms, at(parts[0]))

    def any_of(self, *args: Expr) -> Expr:
        return _operation("or", *args)

    def all_of(self, *args: Expr) -> Expr:
        return _operation("and", *args)

    def negated(self, keyword: Token, arg: Expr) -> Expr:
        return Expr("not", (arg,), "prefix", arg.position)  # which names a column otherwise than `a not in` does

    def binary(self, left: Expr, operator: Token, right: Expr) -> Expr:
        return _operation("!=" if operator == "<>" else str(operator), left, right)

    def same(self, left: Expr, right: Expr) -> Expr:
        return _operation("is", left, right)

    def different(self, left: Expr, right: Expr) -> Expr:
        return _operation("not", self.same(left, right))

    def among(self, value: Expr, negated: Token | None, options: tuple[Expr, ...]) -> Expr:
        return _operation("in", value, *options, negated=negated)

    def between(self, value: Expr, negated: Token | None, low: Expr, high: Expr) -> Expr:
        return _operation("not between" if negated else "between", value, low, high)

    def like(self, value: Expr, negated: Token | None, pattern: Expr) -> Expr:
        return _operation("like", value, pattern, negated=negated)

    def concatenation(self, *args: Expr) -> Expr:
        return _operation("||", *args)

    def negative(self, minus: Token, arg: Expr) -> Expr:
        return _operation("negative", arg)

    def number(self, token: Token) -> Expr:
        value = decimal(token)
        if not token.rstrip("Ll").isdigit():
            return Expr("float", value=float(value), position=at(token))
        if value > MAX_LONG:
            raise QueryError("the integer has more than 64 bits", *at(token))
        return Expr("integer", value=int(value), position=at(token))

    def string(self, token: Token) -> Expr:
        return Expr("string", value=re.sub(r"(?s)\\(.)", r"\1", token[1:-1]), position=at(token))

    def boolean(self, token: Token) -> Expr:
        return Expr("boolean", value=token.lower() == "true", position=at(token))

    def null(self, token: Token) -> Expr:
        return Expr("null", position=at(token))

    def name(self, token: Token) -> Token:
        return token.update(value=token.strip("`"))

    def path(self, *steps: Token) -> Expr:
        def step(token: Token) -> str | int:
            if token.type != "INDEX":
                return str(token)
            return token[2:] if token.startswith("$$") else int(token[1:])

        return Expr("name", value=tuple(map(step, steps)), position=at(steps[0]))

    def call(self, path: Expr, distinct: Token | None, *rest: Any) -> Expr:
        if len(path.value) > 1:
            raise unsupported("a method call", path.position)
        args = rest[0] or ()
        if isinstance(args, Token):
            args = (Expr("*all", position=at(args)), *filter(None, rest[1:]))
        return Expr("call", args, (path.value[0].lower(), bool(distinct)), path.position)

    def case(self, keyword: Token, subject: Expr | None, branches: tuple[Expr, ...], otherwise: Expr | None) -> Expr:
        args = (*branches, otherwise or NULL)
        return Expr("case of" if subject else "case", (subject, *args) if subject else args, position=at(keyword))
