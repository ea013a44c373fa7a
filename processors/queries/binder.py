"""Gives a parsed statement its meaning: resolves names and functions, and checks what may stand where."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from processors.expressions.tree import Expr, Position, all_of, field
from processors.queries.functions import bind_call
from processors.queries.naming import column_name
from processors.queries.syntax import Insert, Rate, Source, Statement, streams_read
from schemas.catalog import Stream
from schemas.errors import QueryError
from schemas.limits import MAX_EXPRESSION_DEPTH, MAX_JOINED_STREAMS, NAME_PATTERN


@dataclass(frozen=True)
class Bound:
    sources: tuple[Source, ...]  # each filter reads its stream as side 0
    row: Expr
    where: tuple[Expr, ...]
    group: tuple[Expr, ...]
    having: Expr
    aggregates: tuple[Expr, ...]
    row_per_group: bool  # or else one for each event
    selector: str
    insert: Insert | None
    rate: Rate | None
    reads: tuple[str, ...]  # every stream, also those of patterns and subqueries

    @property
    def aggregated(self) -> bool:
        return bool(self.aggregates or self.group)

    def delivers(self, selector: str) -> bool:
        """Whether anything receives the statement's new ("istream") or old ("rstream") rows."""
        return self.selector in (selector, "irstream") or (self.insert is not None and self.insert.selector == selector)


def bind(statement: Statement, streams: Mapping[str, Stream]) -> Bound:
    _check_sources(statement)
    scope = _Scope(statement.sources, streams)
    sources = tuple(
        dataclasses.replace(
            source,
            filter=source.filter
            and all_of(_Scope((source,), streams).plain(source.filter, "a stream filter").conjuncts()),
            on=source.on and scope.plain(source.on, "on"),
        )
        for source in statement.sources
    )
    row = _row(statement, scope)
    where = scope.plain(statement.where, "where").conjuncts() if statement.where else []
    group = tuple(scope.plain(expr, "group by") for expr in statement.group)
    having = scope.bind(statement.having) if statement.having else all_of([])
    aggregates = tuple(dict.fromkeys(part for expr in (row, having) for part in expr.walk() if part.op == "aggregate"))
    if not aggregates and not group:
        where, having = where + having.conjuncts(), all_of([])
    row_per_group = bool(aggregates or group) and not _loose_fields(row, group)
    if row_per_group and (loose := _loose_fields(having, group)):
        if group:
            raise loose[0].mistake("having can only use aggregates and what the statement groups by")
        row_per_group = False
    selector, insert, rate = statement.selector, statement.insert, statement.rate
    reads = tuple(dict.fromkeys(source.stream for source in streams_read(statement)))
    return Bound(sources, row, tuple(where), group, having, aggregates, row_per_group, selector, insert, rate, reads)


def bind_alone(expr: Expr) -> Expr:
    """An expression outside any statement. Its names are fields of side 0."""
    return _Scope((Source("", "", None, (), expr.position),), {}).plain(expr, "this expression")


def _check_sources(statement: Statement) -> None:
    sources = statement.sources
    if len(sources) > MAX_JOINED_STREAMS:
        raise QueryError(f"a join takes up to {MAX_JOINED_STREAMS} streams", *sources[MAX_JOINED_STREAMS].position)
    for named in (*streams_read(statement), statement.insert):
        if named and not re.fullmatch(NAME_PATTERN, named.stream):
            raise QueryError("a stream's name has up to 80 ASCII letters, digits, _ and -", *named.position)
    for index, source in enumerate(sources):
        if len(sources) > 1 and source.window_ms is None:
            raise QueryError(f"a joined stream needs a window, as in {source.stream}#time(1 min)", *source.position)
        if any(earlier.alias == source.alias for earlier in sources[:index]):
            raise QueryError(f"two streams are called '{source.alias}'; give each an alias", *source.position)


def _row(statement: Statement, scope: "_Scope") -> Expr:
    names: list[str | None] = []  # None spreads the event's own fields
    values: list[Expr] = []
    positions: list[Position] = []
    for item in statement.items:
        if item.expr:
            values.append(scope.bind(item.expr))
            names.append(item.alias or column_name(item.expr))
        else:
            values += [Expr("event", value=side) for side in range(len(statement.sources))]
            names += [source.alias for source in statement.sources] if len(statement.sources) > 1 else [None]
        positions += [item.position] * (len(names) - len(positions))
    insert = statement.insert
    if insert and insert.columns:
        if None in names or len(insert.columns) != len(names):
            raise QueryError("insert into needs one name for each selected column, and no *", *insert.position)
        names = list(insert.columns)
    seen = set()
    for name, position in zip(names, positions, strict=True):
        if name in seen:
            raise QueryError(f"two columns are called '{name or '*'}'", *position)
        seen.add(name)
    return Expr("row", tuple(values), tuple(names))


def _loose_fields(expr: Expr, group: tuple[Expr, ...]) -> list[Expr]:
    """The fields that neither an aggregate nor the grouping accounts for."""
    if expr.op == "aggregate" or expr in group:
        return []
    if expr.op in ("field", "any_field", "event"):
        return [expr]
    return [loose for arg in expr.args for loose in _loose_fields(arg, group)]


class _Scope:
    def __init__(self, sources: tuple[Source, ...], streams: Mapping[str, Stream]) -> None:
        self._sources = sources
        self._declared = [streams.get(source.stream, Stream()).fields for source in sources]

    def plain(self, expr: Expr, clause: str) -> Expr:
        bound = self.bind(expr)
        for part in bound.walk():
            if part.op == "aggregate":
                raise part.mistake(f"an aggregate cannot stand in {clause}")
        return bound

    def bind(self, expr: Expr, depth: int = 0) -> Expr:
        if depth > MAX_EXPRESSION_DEPTH:
            raise expr.mistake(f"the expression is nested more than {MAX_EXPRESSION_DEPTH} levels deep")
        if expr.op == "name":
            return dataclasses.replace(self._name(expr), position=expr.position)
        expr = dataclasses.replace(expr, args=tuple(self.bind(arg, depth + 1) for arg in expr.args))
        return bind_call(expr) if expr.op == "call" else expr

    def _name(self, expr: Expr) -> Expr:
        first, *rest = path = expr.value
        sides = range(len(self._sources))
        named = [side for side in sides if self._sources[side].alias == first]
        if not named and rest:
            named = [side for side in sides if self._sources[side].stream == first]
        if named and rest:
            found, path = named, rest
        elif named and self._sources[named[0]].stream != first:
            return Expr("event", value=named[0])
        else:
            found = [side for side in sides if len(sides) == 1 or first in self._declared[side]]
        if len(found) > 1:
            raise expr.mistake(f"'{first}' is ambiguous; qualify it with its stream's alias")
        if isinstance(path[0], int):
            raise expr.mistake("an event is not an array")
        return field(found[0], *path) if found else Expr("any_field", value=(len(sides), path))
