"""Builds expressions: a method for each rule of `expressions.lark`."""

import dataclasses
import re
from decimal import Decimal
from typing import Any

from lark import Token, v_args

from processors.expressions.java import CLASSES, CONSTANTS
from processors.expressions.tree import LITERALS, NULL, Expr, literal
from processors.expressions.values import MAX_LONG
from processors.periods import UNITS, Period, period_of
from processors.queries.functions import cast_of, check_pattern
from processors.queries.parsing.base import Builder, at, decimal
from schemas.errors import QueryError

MAX_COMPUTED_ELEMENTS = 64

# Their methods are refused by name, and not taken for those of a field.
_OTHER_CLASSES = {"System", "Runtime", "Class", "Thread", "Float", "Character", "Arrays", "UUID", "Calendar"}


def _step(token: Token) -> str | int:
    if token.type == "INDEX":
        return token[2:] if token.startswith("$$") else int(token[1:])
    return int(token) if token.type == "NUMBER" else str(token)


def _spelled_step(token: Token) -> str:
    return f"[{token}]" if token.type == "NUMBER" else f".{token}"


def _operation(op: str, *args: Expr, negated: Token | None = None) -> Expr:
    expr = Expr(op, args, position=args[0].position)
    return _operation("not", expr) if negated else expr


@v_args(inline=True)
class ExpressionBuilder(Builder):
    arguments = call_arguments = branches = Builder.gathered
    formula = bracketed = range_end = Builder.passed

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

    def like(self, value: Expr, negated: Token | None, pattern: Expr, escape: Token | None) -> Expr:
        if escape and len(self.string(escape).value) != 1:
            raise QueryError("escape takes one character", *at(escape))
        return _operation("like", value, pattern, *([self.string(escape)] if escape else []), negated=negated)

    def regexp(self, value: Expr, negated: Token | None, pattern: Expr) -> Expr:
        check_pattern(pattern)
        return _operation("regexp", value, pattern, negated=negated)

    def open_range(
        self, value: Expr, negated: Token | None, low: Expr, high: Expr, end: Token, with_low: bool = False
    ) -> Expr:
        return _operation("range", value, low, high, *map(literal, (with_low, end == "]", not negated)))

    def closed_range(self, value: Expr, negated: Token | None, low: Expr, high: Expr, end: Token) -> Expr:
        return self.open_range(value, negated, low, high, end, with_low=True)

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
        return Expr("string", value=re.sub(r"(?s)\\(.)", r"\1", token[1:-1]), position=at(token), spelling=token[1:-1])

    def boolean(self, token: Token) -> Expr:
        return Expr("boolean", value=token.lower() == "true", position=at(token))

    def null(self, token: Token) -> Expr:
        return Expr("null", position=at(token), spelling="null")

    def name(self, token: Token) -> Token:
        return token.update(value=token.strip("`"))

    def subscript(self, number: Token) -> Token:
        if not number.isdigit() or len(number) > 9:
            raise QueryError("an index is a whole number", *at(number))
        return number

    def path(self, *steps: Token) -> Expr:
        path: Any = tuple(map(_step, steps))
        if path in CONSTANTS:
            return literal(CONSTANTS[path], at(steps[0]))
        return Expr("name", (), path, at(steps[0]), "".join(map(_spelled_step, steps))[1:])

    def whole_event(self, token: Token) -> Expr:
        if token.type == "STAR":
            return Expr("*all", position=at(token))
        return Expr("name", (), (str(token),), at(token), f"{token}.*")

    def call(self, path: Expr, distinct: Token | None, args: tuple[Expr, ...] | None) -> Expr:
        """A method's name is ".name", and its object is the first argument. A static one's is "Class.name"."""
        if path.op != "name" or not isinstance(name := path.value[-1], str):
            raise path.mistake("this is no function")
        owner, args = path.value[:-1], args or ()
        if not owner:
            name = name.lower()
        elif (len(owner) > 2 and owner[0] == "java") or (len(owner) == 1 and owner[0] in CLASSES | _OTHER_CLASSES):
            name = path.spelling
        else:
            name, args = f".{name}", (Expr("name", (), owner, path.position, path.spelling.rpartition(".")[0]), *args)
        return Expr("call", args, (name, bool(distinct)), path.position)

    def chain_end(self, chain: Expr) -> Expr:
        """Esper reads `field.method('text')` as a property, in whose text a backslash stays."""
        if chain.op != "call" or chain.value[0][0] != "." or [arg.op for arg in chain.args] != ["name", "string"]:
            return chain
        owner, text = chain.args
        return dataclasses.replace(chain, args=(owner, dataclasses.replace(text, value=text.spelling)))

    def method(self, owner: Expr, name: Token, args: tuple[Expr, ...] | None) -> Expr:
        return Expr("call", (owner, *(args or ())), (f".{name}", False), owner.position)

    def member(self, owner: Expr, step: Token) -> Expr:
        spelling = _spelled_step(step) + ("()" if isinstance(_step(step), str) else "")
        return Expr("call", (owner, literal(_step(step))), (".", False), owner.position, spelling)

    def rate(self, period: Period, condition: Expr | None) -> Expr:
        if period.months:
            raise QueryError("rate takes a period without months or years")
        seconds = Expr("float", value=period.ms / 1000, spelling=f"{period.ms / 1000:g} seconds")
        return Expr("call", (seconds, *filter(None, [condition])), ("rate", False))

    def cast(self, value: Expr, type_name: Token) -> Expr:
        return cast_of(value, literal(str(type_name), at(type_name)))

    def now(self, token: Token) -> Expr:
        return Expr("now", position=at(token))

    def array(self, elements: tuple[Expr, ...] | None) -> Expr:
        if not elements:
            return Expr("array")
        # Each of them may be as large as an event.
        if sum(each.op not in LITERALS for each in elements) > MAX_COMPUTED_ELEMENTS or "array" in (
            each.op for each in elements
        ):
            raise elements[0].mistake(
                f"an array holds no arrays, and up to {MAX_COMPUTED_ELEMENTS} values besides literals"
            )
        return _operation("array", *elements)

    def case(self, keyword: Token, subject: Expr | None, branches: tuple[Expr, ...], otherwise: Expr | None) -> Expr:
        args = (*branches, otherwise or NULL)
        return Expr("case of" if subject else "case", (subject, *args) if subject else args, position=at(keyword))
