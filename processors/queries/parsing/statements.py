"""Builds statements: a method for each rule of `statements.lark`."""

import dataclasses
from dataclasses import dataclass
from itertools import compress, product
from math import prod
from typing import Any

from lark import Token, v_args

from processors.expressions.tree import Expr, all_of
from processors.periods import Period
from processors.queries.parsing.base import Builder, at, unsupported, whole
from processors.queries.parsing.expressions import ExpressionBuilder
from processors.queries.parsing.windows import read_window
from processors.queries.syntax import Insert, Item, Matcher, Rate, SortKey, Source, Statement, Window
from schemas.errors import QueryError
from schemas.limits import MAX_GROUPING_LEVELS

Keys = tuple[Expr, ...]


@dataclass(frozen=True)
class NamedStatement:
    name: str | None
    statement: Statement


def _check_levels(count: int, keys: list[Keys] | tuple[Keys, ...]) -> None:
    if count > MAX_GROUPING_LEVELS:
        position = next((key.position for each in keys for key in each), (1, 1))
        raise QueryError(f"group by may have up to {MAX_GROUPING_LEVELS} levels", *position)


@v_args(inline=True)
class StatementBuilder(ExpressionBuilder):
    items = columns = windows = window_arguments = listed = order = Builder.gathered
    single = where = having = Builder.passed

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

    def statement(
        self, insert: Insert | None, selector: str | None, distinct: Token | None, *clauses: Any
    ) -> Statement:
        items, sources, where, group, having, rate, order, limit = clauses
        keys, levels = group or ((), ())
        shaping: Any = (bool(distinct), order or (), *(limit or ()))
        return Statement(insert, selector or "istream", items, sources, where, keys, levels, having, rate, *shaping)

    def subquery(
        self, distinct: Token | None, items: tuple[Item, ...], source: Source, where: Expr | None
    ) -> Statement:
        return Statement(None, "istream", items, (source,), where, distinct=bool(distinct))

    def only_row(self, subquery: Statement) -> Expr:
        return Expr("subquery", (), ("only", subquery), subquery.items[0].position)

    def any_row(self, subquery: Statement) -> Expr:
        return Expr("subquery", (), ("exists", subquery), subquery.items[0].position)

    def among_rows(self, value: Expr, negated: Token | None, subquery: Statement) -> Expr:
        test = Expr("subquery", (value,), ("in", subquery), value.position)
        return Expr("not", (test,), position=value.position) if negated else test

    def insert(self, selector: str | None, stream: Token, columns: tuple[Token, ...] | None) -> Insert:
        if selector == "irstream":
            raise unsupported("insert irstream", at(stream))
        return Insert(str(stream), selector or "istream", columns and tuple(map(str, columns)), at(stream))

    def wildcard(self, star: Token) -> Item:
        return Item(None, None, at(star))

    def stream_wildcard(self, stream: Token, alias: Token | None) -> Item:
        return Item(Expr("name", value=(str(stream),), position=at(stream)), alias and str(alias), at(stream), True)

    def item(self, expr: Expr, alias: Token | None) -> Item:
        return Item(expr, alias and str(alias), expr.position)

    def joined(self, *sources: Source) -> tuple[Source, ...]:
        return sources

    def join(self, kind: str, source: Source, on: Expr) -> Source:
        return dataclasses.replace(source, join=kind, on=on)

    def source(
        self, stream: Token, condition: Expr | None, windows: tuple[Window, ...], alias: Token | None, one_way: Token
    ) -> Source:
        return Source(str(stream), str(alias or stream), condition, windows, at(stream), unidirectional=bool(one_way))

    def pattern_source(
        self, pattern: Matcher, windows: tuple[Window, ...], alias: Token | None, one_way: Token | None
    ) -> Source:
        return Source("", str(alias or ""), None, windows, pattern.position, "inner", None, bool(one_way), pattern)

    def recognized(self, source: Source, recognize: Any) -> tuple[Source]:
        """`recognize` makes the matcher, of the source that it reads."""
        return (Source("", "", None, (), source.position, matcher=recognize(source)),)

    def filter(self, conditions: tuple[Expr, ...] | None) -> Expr | None:
        return all_of(list(conditions)) if conditions else None

    def window(self, *parts: Any) -> Window:
        *namespace, name, arguments = parts
        return read_window(namespace[0] if namespace else None, name, arguments or ())

    def sort_key(self, expr: Expr, direction: Token | None) -> SortKey:
        return SortKey(expr, direction is not None and direction.type == "DESC")

    def keys(self, *keys: Expr) -> Keys:
        for key in keys:
            key.check_depth()  # before it is hashed
        return keys

    def group(self, *groupings: list[Keys]) -> tuple[Keys, tuple[tuple[int, ...], ...]]:
        _check_levels(prod(map(len, groupings)), groupings[0])
        sets = [[key for keys in choice for key in keys] for choice in product(*groupings)]
        keys = tuple(dict.fromkeys(key for each in sets for key in each))
        levels = tuple(dict.fromkeys(tuple(sorted({keys.index(key) for key in each})) for each in sets))
        return keys, levels if len(levels) > 1 else ()

    def grouping(self, keys: Keys) -> list[Keys]:
        return [keys]

    def rollup(self, *keys: Keys) -> list[Keys]:
        _check_levels(len(keys) + 1, keys)
        return [sum(keys[:count], ()) for count in range(len(keys), -1, -1)]

    def cube(self, *keys: Keys) -> list[Keys]:
        _check_levels(1 << len(keys), keys)
        return [sum(compress(keys, kept), ()) for kept in product((True, False), repeat=len(keys))]

    def grouping_sets(self, *groupings: list[Keys]) -> list[Keys]:
        return [keys for grouping in groupings for keys in grouping]

    def OTHER_OUTPUT(self, word: Token) -> None:
        raise QueryError(f"output {word.lower()} is not supported; use output every", *at(word))

    def output(self, keyword: Token, kind: str | None, every: Period | int) -> Rate:
        return Rate(kind or "every", None, every) if isinstance(every, int) else Rate(kind or "every", every)

    def event_count(self, number: Token) -> int:
        if not (count := whole(number)):
            raise QueryError("output every takes 1 event or more", *at(number))
        return count

    def limit(self, count: Token, offset: Token | None) -> tuple[int, int]:
        return whole(offset) if offset else 0, whole(count)

    def offset_and_limit(self, offset: Token, count: Token) -> tuple[int, int]:
        return self.limit(count, offset)
