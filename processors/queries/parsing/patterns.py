"""Builds patterns and match_recognize: a method for each rule of `patterns.lark`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from lark import Token, v_args

from processors.expressions.tree import LITERALS, Expr, Position
from processors.expressions.values import MAX_LONG
from processors.periods import UNITS, Period
from processors.queries.parsing.base import Builder, at, unsupported, whole
from processors.queries.parsing.expressions import ExpressionBuilder
from processors.queries.parsing.pattern_schedules import Part, read_schedule
from processors.queries.patterns import tree
from processors.queries.patterns.tree import Duration, Rows, Term
from processors.queries.syntax import Source, parts_of
from schemas.errors import QueryError
from schemas.limits import MAX_PATTERN_TERMS

Bounds = tuple[int | None, int | None, Position]
Written = tuple[Expr, tuple[Token, ...]]  # a duration's first amount, and the units and amounts after it
Named = tuple[Token, Expr]

_SKIPS = ("past last row", "to next row", "to current row")


def _check_size(size: int, position: Position) -> None:
    if size > MAX_PATTERN_TERMS:
        raise QueryError(f"a pattern may have up to {MAX_PATTERN_TERMS} parts", *position)


def _named_once(pairs: tuple[Named, ...], what: str) -> tuple[tuple[str, Expr], ...]:
    found: dict[str, Expr] = {}
    for name, expr in pairs:
        if name in found:
            raise QueryError(f"two {what} are called '{name}'", *at(name))
        found[str(name)] = expr
    return tuple(found.items())


def _group(*children: Rows, choice: bool = False) -> Rows:
    return Rows(None, children, choice, size=1 + sum(child.size for child in children))


@v_args(inline=True)
class PatternBuilder(ExpressionBuilder):
    partitioning = measures = definitions = definition = delay = Builder.gathered

    def UNBUILT(self, word: Token) -> None:
        raise unsupported(word, at(word))

    def LIMITED_ARROW(self, arrow: Token) -> None:
        raise unsupported("a limit on ->", at(arrow))

    def pattern(self, keyword: Token, root: Term) -> tree.Pattern:
        _check_size(sum(isinstance(part, Term) for part in parts_of(root)), at(keyword))
        for term in tree.terms_of(root):
            if isinstance(term, tree.Every | tree.Repeat) and tree.holds_at_once(term.children[0]):
                reason = "what is repeated holds as soon as it starts, so it would fire for ever"
                raise QueryError(f"{reason}; add an event or a timer:interval to wait for", *term.position)
        return tree.Pattern(root, at(keyword))

    def followed(self, first: Term, *rest: Term) -> Term:
        leading = first.children if isinstance(first, tree.Followed) else (first,)
        return tree.Followed((*leading, *rest), first.position)

    def either(self, *terms: Term) -> Term:
        return tree.Or(terms, terms[0].position)

    def both(self, *terms: Term) -> Term:
        return tree.And(terms, terms[0].position)

    def counted(self, bounds: Bounds, term: Term) -> Term:
        least, most, position = bounds
        if least is None or least != most:
            raise QueryError("a range of repeats needs an until, as in [2:5] a=A until B", *position)
        return tree.Repeat((term,), position, least, most)

    def until(self, bounds: Bounds | None, term: Term, end: Term) -> Term:
        least, most, position = bounds or (None, None, term.position)
        return tree.Repeat((term, end), position, least or 0, most)

    def exactly(self, count: Token) -> Bounds:
        return self.bounds(count, count)

    def bounds(self, low: Token | None, high: Token | None) -> Bounds:
        least, most = (whole(token) if token else None for token in (low, high))
        position = at(token) if (token := low or high) else (1, 1)
        if not token or (most is not None and most < max(least or 0, 1)):
            raise QueryError("repeats need a bound; the upper one is 1 or more, and not below the lower", *position)
        return least, most, position

    def every(self, keyword: Token, term: Term) -> Term:
        return tree.Every((term,), at(keyword))

    def every_distinct(self, keyword: Token, *parts: Any) -> Term:
        *arguments, term = parts
        last, _ = arguments[-1]
        memory = self._duration(arguments.pop()).period if last.op in ("integer", "float") else None
        if not arguments or any(units or key.op in LITERALS for key, units in arguments):
            raise QueryError("every-distinct takes keys, and optionally a fixed period", *at(keyword))
        return tree.Every((term,), at(keyword), tuple(key for key, _ in arguments), memory)

    def absent(self, keyword: Token, term: Term) -> Term:
        return tree.Not((term,), at(keyword))

    def within(self, term: Term, written: Written, most: Token | None = None) -> Term:
        return tree.Guard((term,), term.position, self._duration(written), whole(most) if most else None)

    def as_long_as(self, term: Term, condition: Expr) -> Term:
        return tree.Guard((term,), term.position, condition=condition)

    def awaited(self, tag: Token | None, equals: Token | None, stream: Token, condition: Expr | None) -> Term:
        if equals and equals != "=":
            raise QueryError(f"a tag is given with =, as in {tag}={stream}", *at(equals))
        source = Source(str(stream), str(tag or stream), condition, (), at(stream))
        return tree.Atom((), at(tag or stream), source, tag and str(tag))

    def interval(self, written: Written) -> Term:
        amount, rest = written
        if amount.op in ("integer", "float") and not amount.value and all(unit.lower() in UNITS for unit in rest):
            return tree.Interval((), amount.position, Duration(Period(0, 0)))
        return tree.Interval((), amount.position, self._duration(written))

    def duration(self, amount: Expr, *rest: Token | None) -> Written:
        return amount, tuple(filter(None, rest))

    def _duration(self, written: Written) -> Duration:
        amount, rest = written
        line, column = amount.position
        fixed = amount.op in ("integer", "float")
        if not fixed and amount.op in (*LITERALS, "negative"):
            raise amount.mistake("expected a period, as in 30 sec")
        number = Token("NUMBER", str(min(amount.value, MAX_LONG)) if fixed else "1", line=line, column=column)
        period = self.period(number, *rest or [Token("NAME", "sec")])
        if not fixed and (len(rest) > 1 or period.months):
            raise amount.mistake("a computed period takes one unit, from msec to weeks")
        return Duration(period, None if fixed else amount)

    def on_schedule(self, keyword: Token, *arguments: list[Part] | Expr) -> Term:
        return tree.At((), at(keyword), read_schedule(arguments, at(keyword)))

    def cron_part(self, *tokens: Token | None) -> list[Part]:
        return [tuple(filter(None, tokens))]

    def cron_list(self, *parts: list[Part]) -> list[Part]:
        return [part for (part,) in parts]

    def recognize(self, keyword: Token, *clauses: Any) -> Callable[[Source], tree.Recognize]:
        keys, measures, all_matches, skip, rows, delay, definitions = clauses
        _check_size(rows.size, at(keyword))
        interval, or_terminated = delay or (None, None)
        return lambda source: tree.Recognize(
            source,
            keys or (),
            _named_once(measures, "measures"),
            bool(all_matches),
            skip or _SKIPS[0],
            rows,
            interval,
            bool(or_terminated),
            _named_once(definitions or (), "definitions"),
            at(keyword),
        )

    def measure(self, expr: Expr, name: Token) -> Named:
        return name, expr

    def skip(self, *words: Token) -> str:
        kind = " ".join(words).lower().removeprefix("skip ")
        if kind not in _SKIPS:
            raise QueryError(f"write after match skip, and then one of: {', '.join(_SKIPS)}", *at(words[0]))
        return kind

    def row_choice(self, *options: Rows) -> Rows:
        return _group(*options, choice=True)

    def row_sequence(self, *parts: Rows) -> Rows:
        return _group(*parts)

    def row_group(self, rows: Rows) -> Rows:
        return _group(rows)

    def row_variable(self, name: Token) -> Rows:
        return Rows(str(name))

    def quantifier(self, *signs: Token) -> str:
        return "".join(signs)

    def row_term(self, rows: Rows, quantifier: str | None, bounds: Bounds | None) -> Rows:
        rows = dataclasses.replace(rows, quantifier=quantifier or "")
        if bounds is None:
            return rows
        least, most, position = bounds[0] or 0, bounds[1], bounds[2]
        _check_size(rows.size * (most or least), position)
        optional = "?" if most is not None and rows.quantifier[:1] in ("", "?") else "*"
        further = dataclasses.replace(rows, quantifier=optional + rows.quantifier[1:])
        return _group(*[rows] * least, *[further] * (1 if most is None else most - least))
