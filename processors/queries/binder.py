"""Gives a parsed statement its meaning: what its rows hold, and what may stand where."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass

from processors.expressions.tree import Expr, Position, all_of
from processors.queries.naming import column_name
from processors.queries.scope import Look, Scope, Subquery, has_op
from processors.queries.syntax import Insert, Rate, SortKey, Source, Statement, streams_read
from schemas.catalog import Stream
from schemas.errors import QueryError
from schemas.limits import MAX_JOINED_STREAMS, NAME_PATTERN

_ALWAYS = all_of([])


@dataclass(frozen=True)
class Shaping:
    """What is done to the rows of one update, or of one output interval."""

    descending: tuple[bool, ...]  # for each value of `order by`
    offset: int
    limit: int | None
    distinct: bool


@dataclass(frozen=True)
class Bound:
    sources: tuple[Source, ...]  # each filter and window reads its stream as side 0
    row: Expr
    aggregates: tuple[Expr, ...]
    row_per_group: bool  # or else one for each event
    where: tuple[Expr, ...] = ()
    group: tuple[Expr, ...] = ()
    levels: tuple[tuple[int, ...], ...] = ()
    having: Expr = _ALWAYS
    order: tuple[Expr, ...] = ()
    shaping: Shaping | None = None
    selector: str = "istream"
    insert: Insert | None = None
    rate: Rate | None = None
    reads: tuple[str, ...] = ()  # every stream, also those of patterns and subqueries
    calls: tuple[Look | Subquery, ...] = ()

    @property
    def aggregated(self) -> bool:
        return bool(self.aggregates or self.group)

    @property
    def totals(self) -> bool:
        """Whether it has one row, of aggregates over everything."""
        return self.row_per_group and not self.group

    @property
    def unidirectional(self) -> bool:
        return any(source.unidirectional for source in self.sources)

    @property
    def sortable_row(self) -> Expr:
        """Under `order by`: the values to sort by, and then the row."""
        if not self.order:
            return self.row
        return Expr("row", (*self.order, self.row), tuple(map(str, range(len(self.order) + 1))))

    def delivers(self, selector: str) -> bool:
        """Whether anything receives the statement's new ("istream") or old ("rstream") rows."""
        return self.selector in (selector, "irstream") or (self.insert is not None and self.insert.selector == selector)


def bind(statement: Statement, streams: Mapping[str, Stream]) -> Bound:
    reads = streams_read(statement)
    _check_sources(statement, reads)
    scope = Scope(statement.sources, streams)
    sources = tuple(
        dataclasses.replace(scope.source(source), on=source.on and scope.simple(source.on, "on"))
        for source in statement.sources
    )
    row = _row(statement, scope)
    where = scope.condition(scope.plain(statement.where, "where"), "where").conjuncts() if statement.where else []
    if _filters_first(sources, where, scope):
        conditions = [*(sources[0].filter.args if sources[0].filter else ()), *where]
        sources, where = (dataclasses.replace(sources[0], filter=all_of(conditions)),), []
    group = tuple(scope.plain(expr, "group by") for expr in statement.group)
    having = scope.condition(scope.bind(statement.having), "having") if statement.having else _ALWAYS
    order = tuple(SortKey(scope.bind(_unaliased(key.expr, statement)), key.descending) for key in statement.order)
    parts = [part for expr in (row, having, *(key.expr for key in order)) for part in expr.walk()]
    aggregates = tuple(dict.fromkeys(part for part in parts if part.op == "aggregate"))
    _check_levels(statement, group, [*parts, *(part for expr in (*where, *group) for part in expr.walk())])
    if not aggregates and not group:
        where, having = where + having.conjuncts(), _ALWAYS
    row_per_group = bool(aggregates or group) and _is_row_per_group(row, having, order, group)
    if statement.levels and not row_per_group:
        raise group[0].mistake("with rollup, cube or grouping sets, select only aggregates and what is grouped by")
    if row_per_group and not group and not statement.rate:  # Esper neither sorts nor limits a single row
        order, statement = (), dataclasses.replace(statement, limit=None)
    shaping = Shaping(tuple(key.descending for key in order), statement.offset, statement.limit, statement.distinct)
    return Bound(
        sources,
        row,
        aggregates,
        row_per_group,
        tuple(where),
        group,
        statement.levels,
        having,
        tuple(key.expr for key in order),
        shaping if order or statement.distinct or statement.limit is not None else None,
        statement.selector,
        statement.insert,
        statement.rate,
        tuple(dict.fromkeys(source.stream for source in reads)),
        tuple(scope.calls),
    )


def bind_alone(expr: Expr) -> Expr:
    """An expression outside any statement. Its names are fields of side 0."""
    bound = Scope((Source("", "", None, (), expr.position),), {}).simple(expr, "this expression")
    if has_op(bound, "grouping"):
        raise expr.mistake("grouping cannot stand in this expression")
    return bound


def _filters_first(sources: tuple[Source, ...], where: list[Expr], scope: Scope) -> bool:
    """Without a window, Esper makes a stream filter of `where`. Only `prior` can tell."""
    plain = len(sources) == 1 and not (sources[0].windows or sources[0].matcher)
    return plain and bool(where and scope.calls) and not has_op(all_of(where), "subquery")


def _check_sources(statement: Statement, reads: list[Source]) -> None:
    sources = statement.sources
    if len(sources) > MAX_JOINED_STREAMS:
        raise QueryError(f"a join takes up to {MAX_JOINED_STREAMS} streams", *sources[MAX_JOINED_STREAMS].position)
    for named in (*reads, statement.insert):
        if named and not re.fullmatch(NAME_PATTERN, named.stream):
            raise QueryError("a stream's name has up to 80 ASCII letters, digits, _ and -", *named.position)
    for index, source in enumerate(sources):
        if len(sources) > 1 and not (source.windows or source.unidirectional):
            example = f"{source.stream or 'pattern [...]'}#time(1 min)"
            raise QueryError(f"a joined stream needs a window, as in {example}", *source.position)
        if any(earlier.alias == source.alias for earlier in sources[:index]):
            raise QueryError(f"two streams are called '{source.alias}'; give each an alias", *source.position)
        if not source.unidirectional:
            continue
        if source.windows or len(sources) == 1 or any(earlier.unidirectional for earlier in sources[:index]):
            raise QueryError("unidirectional is for one stream of a join, which has no window", *source.position)
        if statement.rate and statement.rate.kind == "snapshot":
            raise QueryError("a unidirectional join holds no rows for output snapshot to show", *source.position)


def _check_levels(statement: Statement, group: tuple[Expr, ...], parts: list[Expr]) -> None:
    for part in parts:
        if part.op == "grouping" and not (statement.levels and set(part.args) <= set(group)):
            raise part.mistake("grouping takes what rollup, cube or grouping sets group by")


def _row(statement: Statement, scope: Scope) -> Expr:
    names: list[str | None] = []  # None spreads the event's own fields
    values: list[Expr] = []
    positions: list[Position] = []
    for item in statement.items:
        if item.expr and item.spread:
            values.append(scope.whole_event(item.expr))
            names.append(item.alias)
        elif item.expr:
            values.append(scope.bind(item.expr))
            names.append(item.alias or column_name(item.expr))
        else:
            values += [Expr("event", value=side) for side in range(len(statement.sources))]
            aliases = [source.alias or f"stream_{side}" for side, source in enumerate(statement.sources)]
            names += aliases if len(aliases) > 1 else [None]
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


def _unaliased(expr: Expr, statement: Statement) -> Expr:
    expr.check_depth()
    selected = {(item.alias,): item.expr for item in statement.items if item.alias and not item.spread}
    return expr.rewritten(lambda part: selected.get(part.value) if part.op == "name" else None)


def _is_row_per_group(row: Expr, having: Expr, order: tuple[SortKey, ...], group: tuple[Expr, ...]) -> bool:
    keys = {part for expr in group for part in fields_outside(expr, ())}

    def loose(expr: Expr) -> list[Expr]:
        return [part for part in fields_outside(expr, group) if part not in keys]

    if loose(row) or (group and any(loose(key.expr) for key in order)):
        return False
    if not _properties(row, group) <= {part for expr in group for part in _properties(expr, ())}:
        return False
    if group and loose(having):
        raise loose(having)[0].mistake("having can only use aggregates and what the statement groups by")
    return not loose(having)


def _properties(expr: Expr, group: tuple[Expr, ...]) -> set[Expr]:
    """To Esper, a method call on a field is a property of its own, which grouping by that field does not cover."""
    if expr.op == "java" and expr.value[0] == "." and expr.args[0].op in ("field", "any_field"):
        return {expr}
    if expr.op == "aggregate" or expr in group:
        return set()
    return (
        {part for arg in expr.args for part in _properties(arg, group)} if expr.args else set(fields_outside(expr, ()))
    )


def fields_outside(expr: Expr, group: tuple[Expr, ...]) -> list[Expr]:
    """The fields that it reads outside its aggregates and the group's keys."""
    if expr.op == "aggregate" or expr in group:
        return []
    if expr.op in ("field", "any_field", "event"):
        return [expr]
    return [loose for arg in expr.args for loose in fields_outside(arg, group)]
