"""Resolves an expression's names and calls against the streams of a from clause."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from processors.expressions.kinds import check_condition, check_types
from processors.expressions.tree import Expr, all_of, field
from processors.queries.functions import bind_call
from processors.queries.naming import column_name
from processors.queries.syntax import SortKey, Source, Statement, Window, streams_read
from schemas.catalog import Stream
from schemas.errors import QueryError
from schemas.limits import MAX_EXPRESSION_DEPTH, MAX_LOOK_BACK, MAX_SUBQUERIES

BATCHES = ("time_batch", "length_batch", "time_length_batch", "ext_timed_batch")


@dataclass(frozen=True)
class Look:
    """`prev` or `prior`."""

    kind: str
    side: int
    back: int
    value: Expr  # of the earlier event, as side 0


@dataclass(frozen=True)
class Subquery:
    """Its stream is side 0. What it reads of the outer statement are the variables `a0`, `a1`, ..."""

    form: str
    source: Source
    where: tuple[Expr, ...]
    value: Expr
    arguments: tuple[Expr, ...]


def variable(name: str) -> Expr:
    return Expr("variable", value=name)


def has_op(expr: Expr, *ops: str) -> bool:
    return any(part.op in ops for part in expr.walk())


class Scope:
    def __init__(self, sources: tuple[Source, ...], streams: Mapping[str, Stream], outer: "Scope | None" = None):
        self._sources = sources
        self._streams = streams
        self._declared = [streams.get(source.stream, Stream()).fields for source in sources]
        self._outer = outer
        self._arguments: list[Expr] = []
        self.calls: list[Look | Subquery] = []  # a bound expression calls them by their place here

    def source(self, source: Source) -> Source:
        """Its filter and windows read its stream as side 0."""
        own = Scope((source,), self._streams)
        own.calls = self.calls
        condition = source.filter and all_of(own.plain(source.filter, "a stream filter").conjuncts())
        if condition and any(part.op == "variable" for part in condition.walk()):
            raise condition.args[0].mistake("prev and prior cannot stand in a stream filter")
        windows = tuple(own._window(window) for window in source.windows)
        _check_chain(windows)
        return dataclasses.replace(source, filter=condition, windows=windows)

    def simple(self, expr: Expr, clause: str) -> Expr:
        """An expression that reads nothing but the events at hand."""
        bound = self.plain(expr, clause)
        for part in bound.walk():
            if part.op == "subquery":
                raise part.mistake(f"a subquery, prev or prior cannot stand in {clause}")
        return bound

    def plain(self, expr: Expr, clause: str) -> Expr:
        bound = self.bind(expr)
        for part in bound.walk():
            if part.op == "aggregate":
                raise part.mistake(f"an aggregate cannot stand in {clause}")
        return bound

    def bind(self, expr: Expr) -> Expr:
        return check_types(self._resolved(expr, 0), self._declared)

    def condition(self, bound: Expr, clause: str) -> Expr:
        check_condition(bound, self._declared, clause)
        return bound

    def _resolved(self, expr: Expr, depth: int) -> Expr:
        if depth > MAX_EXPRESSION_DEPTH:
            raise expr.mistake(f"the expression is nested more than {MAX_EXPRESSION_DEPTH} levels deep")
        if expr.op == "name":
            return dataclasses.replace(self._name(expr), position=expr.position)
        expr = dataclasses.replace(expr, args=tuple(self._resolved(arg, depth + 1) for arg in expr.args))
        if expr.op == "subquery":
            return self._subquery(expr)
        if expr.op != "call":
            return expr
        if expr.value[0] in ("prev", "prior"):
            return self._look(expr)
        if expr.value[0] in ("grouping", "grouping_id") and expr.args:
            return Expr("grouping", expr.args, position=expr.position)
        return bind_call(expr)

    def whole_event(self, name: Expr) -> Expr:
        """What `name.*` spreads."""
        sides = [side for side, source in enumerate(self._sources) if source.alias == name.value[0]]
        return Expr("event", value=sides[0]) if sides else self.bind(name)

    def _window(self, window: Window) -> Window:
        keys = tuple(SortKey(self.simple(key.expr, "a window"), key.descending) for key in window.keys)
        return dataclasses.replace(window, keys=keys)

    def _name(self, expr: Expr) -> Expr:
        first, *rest = path = expr.value
        sides = range(len(self._sources))
        named = [side for side in sides if self._sources[side].alias == first]
        if not named and self._outer and self._outer._claims(path, self):
            return self._argument(self._outer._name(expr))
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
        return field(found[0], *path) if found else Expr("any_field", value=(len(sides), tuple(path)))

    def _claims(self, path: tuple[str | int, ...], inner: "Scope") -> bool:
        """Whether a name in a subquery, which is not that one's alias, is of this statement."""
        first, (declared,) = path[0], inner._declared
        for source in self._sources:
            if first in (source.alias, source.stream) and (len(path) > 1 or first != source.stream):
                return first == source.alias or first != inner._sources[0].stream
            if len(path) > 1 and any(first == read.alias != read.stream for read in streams_read(source.matcher)):
                return True
        return bool(declared) and first not in declared and any(first in fields for fields in self._declared)

    def _argument(self, outer: Expr) -> Expr:
        if outer not in self._arguments:
            self._arguments.append(outer)
        return variable(f"a{self._arguments.index(outer)}")

    def _called(self, call: Look | Subquery, args: tuple[Expr, ...], at: Expr) -> Expr:
        if call not in self.calls:
            self.calls.append(call)
        if sum(isinstance(each, Subquery) for each in self.calls) > MAX_SUBQUERIES:
            raise at.mistake(f"a statement may have up to {MAX_SUBQUERIES} subqueries")
        return Expr("subquery", args, self.calls.index(call), at.position)

    def _look(self, call: Expr) -> Expr:
        kind = call.value[0]
        back, value = (Expr("integer", value=1), *call.args)[-2:] if call.args else (call, call)
        if value.op == "integer":  # Esper takes them in either order
            back, value = value, back
        if len(call.args) > 2 or back.op != "integer" or len(value.sides()) != 1:
            raise call.mistake(f"{kind} takes a whole number and a value of one stream, as in {kind}(1, price)")
        if back.value > MAX_LOOK_BACK:
            raise back.mistake(f"{kind} looks up to {MAX_LOOK_BACK} events back")
        if has_op(value, "aggregate", "subquery", "variable"):
            raise value.mistake(f"{kind} takes only fields of the earlier event")
        (side,) = value.sides()
        if kind == "prev" and not self._sources[side].windows:
            raise call.mistake("prev looks into a window; give the stream one, or use prior")
        args = (variable(f"x{side}"), Expr("event", value=side))
        return self._called(Look(kind, side, back.value, value.alone()), args, call)

    def _subquery(self, expr: Expr) -> Expr:
        statement: Statement
        form, statement = expr.value
        if self._outer:
            raise expr.mistake("a subquery inside a subquery is not supported")
        inner = Scope(statement.sources, self._streams, self)
        source = inner.source(statement.sources[0])
        where = inner.plain(statement.where, "where").conjuncts() if statement.where else []
        values = [inner.bind(item.expr) if item.expr else Expr("event", value=0) for item in statement.items]
        if inner.calls or source.matcher or source.unidirectional:
            raise expr.mistake("a subquery reads one plain stream, without prev, prior or further subqueries")
        if len(values) > 1 and form == "in":
            raise expr.mistake("the subquery of an in selects one value")
        names = tuple(item.expr and (item.alias or column_name(item.expr)) for item in statement.items)
        value = values[0] if len(values) == 1 else Expr("row", tuple(values), names)
        subquery = Subquery(form, source, tuple(where), value, tuple(inner._arguments))
        return self._called(subquery, (*expr.args, *subquery.arguments), expr)


def _check_chain(windows: tuple[Window, ...]) -> None:
    for place, window in enumerate(windows):
        if window.kind == "groupwin" and (place or len(windows) == 1):
            raise QueryError("groupwin comes first, with a window after it: #groupwin(id)#length(3)", *window.position)
        if window.kind in BATCHES and any(earlier.kind in BATCHES for earlier in windows[:place]):
            raise QueryError("a stream takes only one batch window", *window.position)
