"""EPL text to statements."""

import dataclasses
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from processors.expressions.tree import NULL, Expr, Position, all_of
from processors.expressions.values import MAX_LONG
from processors.queries.syntax import Insert, Item, Rate, Source, Statement
from schemas.errors import QueryError
from schemas.limits import MAX_EPL_CHARS

_DAY_MS = 86_400_000
_MAX_PERIOD_MS = 3650 * _DAY_MS
_LONG_UNITS = {"millisecond": 1, "second": 1000, "minute": 60_000, "hour": 3_600_000, "day": _DAY_MS}
_LONG_UNITS["week"] = 7 * _DAY_MS
_UNIT_MS = _LONG_UNITS | {f"{unit}s": ms for unit, ms in _LONG_UNITS.items()} | {"msec": 1, "sec": 1000, "min": 60_000}
_LATER = {"SUBQUERY": "a subquery", "ORDER": "order by", "PATTERN": "a pattern"}
_LATER |= {"{": "an array literal", "[": "a range or index in [ ]"}
_TERMINAL_WORDS = {"NAME": "a name", "NUMBER": "a number", "STRING": "a string", "$END": "the end"}


@dataclass(frozen=True)
class NamedStatement:
    name: str | None
    statement: Statement


@lru_cache(maxsize=4096)
def parse(epl: str) -> Statement:
    named: NamedStatement = _parsed(_within_limit(epl), "single")
    return named.statement


@lru_cache(maxsize=4096)
def parse_expression(epl: str) -> Expr:
    expr: Expr = _parsed(_within_limit(epl), "formula")
    return expr


def _within_limit(epl: str) -> str:
    if len(epl) > MAX_EPL_CHARS:
        raise QueryError(f"the statement has {len(epl)} characters; the limit is {MAX_EPL_CHARS}")
    return epl


def parse_script(script: str) -> list[NamedStatement]:
    statements: list[NamedStatement] = _parsed(script, "script")
    return statements


def _parsed(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        if error.char in _LATER:
            raise _unsupported(_LATER[error.char], (error.line, error.column)) from None
        hint = "; comments start with //" if text.startswith("--", error.pos_in_stream) else ""
        hint = "; the string is not closed" if error.char in "'\"" else hint
        raise QueryError(f"unexpected {error.char!r}{hint}", error.line, error.column) from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        found = "the statement ends too early" if ended else f"unexpected {error.token[:40]!r}"
        expected = sorted({word for name in error.accepts or error.expected if (word := _spelled(name))})
        column = (error.token.end_column or 1) if ended else error.column
        hint = f"; expected {', '.join(expected)}" if 0 < len(expected) <= 8 else ""
        raise QueryError(found + hint, error.line, column) from None


def _spelled(terminal: str) -> str | None:
    if terminal in _TERMINAL_WORDS:
        return _TERMINAL_WORDS[terminal]
    pattern = _parser().get_terminal(terminal).pattern
    return repr(pattern.value) if pattern.type == "str" else None


@cache
def _parser() -> Lark:
    return Lark.open_from_package(
        "processors.queries", "epl.lark", parser="lalr", start=["single", "script", "formula"], transformer=_Builder()
    )


def _at(token: Token) -> Position:
    return token.line or 1, token.column or 1


def _unsupported(what: str, position: Position) -> QueryError:
    return QueryError(f"{what} is not supported yet", *position)


def _operation(op: str, *args: Expr, negated: Token | None = None) -> Expr:
    expr = Expr(op, args, position=args[0].position)
    return _operation("not", expr) if negated else expr


def _decimal(token: Token) -> Decimal:
    digits = token.rstrip("LlDdFf")
    if len(digits) > 100 or len(digits.lower().partition("e")[2].lstrip("+-")) > 3:
        raise QueryError("the number is too long", *_at(token))
    return Decimal(digits)


def _period(ms: Decimal, position: Position) -> int:
    if not 1 <= ms <= _MAX_PERIOD_MS:
        raise QueryError("a period must lie between 1 millisecond and 3650 days", *position)
    return round(ms)


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """A method for each rule of the grammar."""

    def _gathered(self, *children: Any) -> tuple[Any, ...]:
        return children

    items = columns = windows = window_arguments = arguments = branches = listed = _gathered

    def _passed(self, child: Any) -> Any:
        return child

    single = formula = where = group = having = bracketed = _passed

    def _word(self, token: Token, *rest: Token) -> str:
        return "inner" if token.lower() == "join" else token.lower()

    selector = output_kind = join_kind = _word

    def script(self, *statements: NamedStatement | None) -> list[NamedStatement]:
        return [statement for statement in statements if statement]

    def named(self, *parts: Any) -> NamedStatement:
        *names, statement = parts
        return NamedStatement(next(filter(None, names), None), statement)

    def annotation(self, name: Token, text: Token | None) -> str | None:
        return self.string(text).value if text and name.lower() == "name" else None

    def _refused(self, word: Token) -> None:
        raise _unsupported(_LATER.get(word.type, word.type.lower()), _at(word))

    CAST = CURRENT_TIMESTAMP = LIMIT = MATCH_RECOGNIZE = ORDER = _refused
    PATTERN = REGEXP = SUBQUERY = UNIDIRECTIONAL = _refused

    def statement(
        self, insert: Insert | None, selector: str | None, distinct: Token | None, *clauses: Any
    ) -> Statement:
        if distinct:
            raise _unsupported("select distinct", _at(distinct))
        items, sources, where, group, having, rate = clauses
        return Statement(insert, selector or "istream", items, sources, where, group or (), having, rate)

    def insert(self, selector: str | None, stream: Token, columns: tuple[Token, ...] | None) -> Insert:
        if selector == "irstream":
            raise _unsupported("insert irstream", _at(stream))
        return Insert(str(stream), selector or "istream", columns and tuple(map(str, columns)), _at(stream))

    def wildcard(self, star: Token) -> Item:
        return Item(None, None, _at(star))

    def item(self, expr: Expr, alias: Token | None) -> Item:
        return Item(expr, alias and str(alias), expr.position)

    def joined(self, *sources: Source) -> tuple[Source, ...]:
        return sources

    def join(self, kind: str, source: Source, on: Expr) -> Source:
        return dataclasses.replace(source, join=kind, on=on)

    def source(self, stream: Token, condition: Expr | None, windows: tuple[int, ...], alias: Token | None) -> Source:
        # Chained windows intersect.
        return Source(str(stream), str(alias or stream), condition, min(windows, default=None), _at(stream))

    def filter(self, conditions: tuple[Expr, ...] | None) -> Expr | None:
        return all_of(list(conditions)) if conditions else None

    def window(self, *parts: Any) -> int:
        *namespace, name, arguments = parts
        if name.lower() != "time" or (namespace and namespace[0].lower() != "win"):
            raise _unsupported(f"the window {':'.join([*namespace, name])}", _at(name))
        match arguments:
            case (int(ms),):
                return ms
            case (Expr(op="integer" | "float") as seconds,):
                return _period(Decimal(seconds.value) * 1000, seconds.position)
        raise QueryError("a time window takes one period, as in time(30 sec)", *_at(name))

    def period(self, *parts: Token) -> int:
        total = Decimal(0)
        for amount, unit in zip(parts[::2], parts[1::2], strict=True):
            if unit.lower() in ("events", "month", "months", "year", "years"):
                raise _unsupported(f"a period in {unit.lower()}", _at(unit))
            if unit.lower() not in _UNIT_MS:
                raise QueryError(f"'{unit}' is no unit of time; use msec, sec, min, hours, days or weeks", *_at(unit))
            total += _decimal(amount) * _UNIT_MS[unit.lower()]
        return _period(total, _at(parts[0]))

    def output(self, keyword: Token, kind: str | None, period_ms: int) -> Rate:
        if kind not in (None, "last"):
            raise _unsupported(f"output {kind}", _at(keyword))
        return Rate(kind == "last", period_ms)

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
        value = _decimal(token)
        if not token.rstrip("Ll").isdigit():
            return Expr("float", value=float(value), position=_at(token))
        if value > MAX_LONG:
            raise QueryError("the integer has more than 64 bits", *_at(token))
        return Expr("integer", value=int(value), position=_at(token))

    def string(self, token: Token) -> Expr:
        return Expr("string", value=re.sub(r"(?s)\\(.)", r"\1", token[1:-1]), position=_at(token))

    def boolean(self, token: Token) -> Expr:
        return Expr("boolean", value=token.lower() == "true", position=_at(token))

    def null(self, token: Token) -> Expr:
        return Expr("null", position=_at(token))

    def name(self, token: Token) -> Token:
        return token.update(value=token.strip("`"))

    def path(self, *steps: Token) -> Expr:
        def step(token: Token) -> str | int:
            if token.type != "INDEX":
                return str(token)
            return token[2:] if token.startswith("$$") else int(token[1:])

        return Expr("name", value=tuple(map(step, steps)), position=_at(steps[0]))

    def call(self, path: Expr, distinct: Token | None, *rest: Any) -> Expr:
        if len(path.value) > 1:
            raise _unsupported("a method call", path.position)
        args = rest[0] or ()
        if isinstance(args, Token):
            args = (Expr("*all", position=_at(args)), *filter(None, rest[1:]))
        return Expr("call", args, (path.value[0].lower(), bool(distinct)), path.position)

    def case(self, keyword: Token, subject: Expr | None, branches: tuple[Expr, ...], otherwise: Expr | None) -> Expr:
        args = (*branches, otherwise or NULL)
        return Expr("case of" if subject else "case", (subject, *args) if subject else args, position=_at(keyword))
