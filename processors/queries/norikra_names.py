"""Finds the fields that a statement names, and the targets that they belong to."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import NamedTuple

from processors.expressions.tree import Expr, Position
from processors.queries.syntax import Source, Statement, streams_read
from schemas.norikra import Path

_Scopes = tuple[tuple[Source, ...], ...]  # the innermost first


class Mention(NamedTuple):
    levels: tuple[tuple[str, ...], ...]  # the targets that may have it: those of a subquery before those around it
    path: Path
    nullable: bool
    position: Position


def mentions(statement: Statement) -> list[Mention]:
    """As in Norikra, a name that is also a column's alias is left out."""
    aliases = {(item.alias,) for item in statement.items}
    return [each for each in _within(statement, (), (), False) if each.path not in aliases]


def _within(part: object, scopes: _Scopes, named: tuple[Source, ...], nullable: bool) -> Iterator[Mention]:
    """A name without a qualifier belongs to a source of `scopes`. Those that are `named` can qualify one."""
    if isinstance(part, Statement):
        scopes = (tuple(source for source in part.sources if source.stream), *scopes)
        named = (*part.sources, *streams_read(tuple(source.matcher for source in part.sources)), *named)
    elif isinstance(part, Source):
        yield from _within(part.on, scopes, named, False)
        own = ((part,),) if part.stream else ()
        yield from _within((part.filter, part.windows, part.matcher), own, named, False)
        return
    elif isinstance(part, Expr) and part.op == "name":
        yield from _resolved(part, scopes, named, nullable)
        return
    if is_dataclass(part):
        nullable = isinstance(part, Expr) and part.op == "call" and part.value[0] == "nullable"
        part = tuple(getattr(part, each.name) for each in fields(part))
    if isinstance(part, tuple):
        for child in part:
            yield from _within(child, scopes, named, nullable)


def _resolved(name: Expr, scopes: _Scopes, named: tuple[Source, ...], nullable: bool) -> Iterator[Mention]:
    first, *rest = name.value
    source = next((each for each in named if each.alias == first), None)
    source = source or next((each for each in named if each.stream == first), None)
    if source and rest:
        path = tuple(rest[1:] if isinstance(rest[0], int) else rest)  # a repeated tag of a pattern has an index
        if source.stream and path:
            yield Mention(((source.stream,),), path, nullable, name.position)
    elif (not source or source.stream == first) and any(scopes):
        levels = tuple(tuple(dict.fromkeys(each.stream for each in scope)) for scope in scopes if scope)
        yield Mention(levels, name.value, nullable, name.position)
