"""Finds the fields that a statement names, and the sources that they may belong to."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import NamedTuple

from processors.expressions.tree import Expr
from processors.queries.patterns.tree import Recognize, Rows
from processors.queries.syntax import Source, Statement, parts_of, streams_read
from schemas.norikra import Path, escaped

_Scopes = tuple[tuple[Source, ...], ...]  # those of a subquery come before those around it


class Mention(NamedTuple):
    name: Expr
    path: Path  # without its qualifier, and with odd characters as in events
    scopes: _Scopes
    nullable: bool

    @property
    def sources(self) -> tuple[Source, ...]:
        return sum(self.scopes, ())


def mentions(statement: Statement) -> list[Mention]:
    """As in Norikra, a name that is also a column's alias is left out."""
    aliases = {(item.alias,) for item in statement.items}
    found = (each for each in _within(statement, (), (), False) if each.path not in aliases)
    return [each._replace(path=tuple(map(_plain_step, each.path))) for each in found]


def _plain_step(step: str | int) -> str | int:
    return escaped(step) if isinstance(step, str) else step


def _within(part: object, scopes: _Scopes, named: tuple[Source, ...], nullable: bool) -> Iterator[Mention]:
    """A name without a qualifier belongs to a source of `scopes`. Those that are `named` can qualify one."""
    match part:
        case Expr(op="name"):
            yield from _resolved(part, part.value, scopes, named, nullable)
            return
        case Source():
            yield from _within(part.on, scopes, named, False)
            own = ((part,),) if part.stream else ()
            yield from _within((part.filter, part.windows, part.matcher), own, named, False)
            return
        case Statement():
            scopes = (tuple(source for source in part.sources if source.stream), *scopes)
            tags = streams_read(tuple(source.matcher for source in part.sources))
            named = (*part.sources, *tags, *named)
        case Recognize():
            variables = (each.variable for each in parts_of(part.rows) if isinstance(each, Rows))
            scopes = ((part.source,),)
            named = (*(replace(part.source, alias=variable) for variable in variables if variable), *named)
    if is_dataclass(part):
        nullable = isinstance(part, Expr) and part.op == "call" and part.value[0] == "nullable"
        part = tuple(getattr(part, each.name) for each in fields(part))
    if isinstance(part, tuple):
        for child in part:
            yield from _within(child, scopes, named, nullable)


def _resolved(name: Expr, path: Path, scopes: _Scopes, named: tuple[Source, ...], nullable: bool) -> Iterator[Mention]:
    first, rest = path[0], path[1:]
    source = next((each for each in named if each.alias == first), None)
    source = source or next((each for each in named if each.stream == first), None)
    if source and rest and source.matcher:
        yield from _resolved(name, rest, (), named, nullable)
    elif source and rest:
        if field := rest[1:] if isinstance(rest[0], int) else rest:  # a repeated tag has an index
            yield Mention(name, field, ((source,),), nullable)
    elif (not source or source.stream == first) and any(scopes):
        yield Mention(name, path, scopes, nullable)
