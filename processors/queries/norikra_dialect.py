"""Turns a statement that was registered through Norikra's ports into a plain one of the same meaning."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from processors.expressions.tree import Expr, all_of
from processors.queries.naming import column_name
from processors.queries.norikra_names import Mention, mentions
from processors.queries.parser import parse
from processors.queries.syntax import Insert, Item, Source, Statement
from schemas.catalog import Query
from schemas.errors import QueryError
from schemas.norikra import Dialect, Path, escaped, field_name, stream_name


def statement_of(query: Query) -> Statement:
    statement = parse(query.epl)
    return statement if query.dialect is None else translated(statement, query.dialect)


def translated(statement: Statement, dialect: Dialect) -> Statement:
    """Each stream is filtered to the events that carry every optional field which the statement names for it."""
    required = _required(mentions(statement), dialect)

    def filtered(source: Source) -> Source:
        tests = [_carries(source, path) for path in required[source.stream]]
        condition = all_of([*tests, *(source.filter.conjuncts() if source.filter else ())]) if tests else source.filter
        return dataclasses.replace(source, stream=stream_name(source.stream), filter=condition)

    plain: Statement = _with_sources(statement, filtered)
    insert = statement.insert
    if dialect.loopback is not None:
        if insert:
            raise QueryError("a query of a LOOPBACK group cannot also have insert into", *insert.position)
        selector = "rstream" if statement.selector == "rstream" else "istream"
        insert = Insert(dialect.loopback, selector, None, statement.items[0].position)
    if insert is None:
        return plain
    insert = dataclasses.replace(insert, stream=stream_name(insert.stream))
    return dataclasses.replace(plain, insert=insert, items=tuple(map(_named_as_field, plain.items)))


def written_name(item: Item) -> str | None:
    """The field that a column becomes in the target that it is written to."""
    return None if item.expr is None or item.spread else escaped(item.alias or column_name(item.expr))


def _named_as_field(item: Item) -> Item:
    return dataclasses.replace(item, alias=written_name(item))


def _required(found: list[Mention], dialect: Dialect) -> defaultdict[str, list[Path]]:
    owned = [(_owner(mention, dialect), mention) for mention in found]
    lifted = {(target, mention.path) for target, mention in owned if mention.nullable}
    required = defaultdict(list)
    for target, path in dict.fromkeys((target, mention.path) for target, mention in owned):
        if target and (target, path) not in lifted and dialect.fields.get(target, {}).get(field_name(path), True):
            required[target].append(path)
    return required


def _owner(mention: Mention, dialect: Dialect) -> str | None:
    name = field_name(mention.path)
    for targets in mention.levels:
        having = [target for target in targets if name in dialect.fields.get(target, {})]
        if len(having) > 1:
            raise QueryError(f"'{name}' is a field of {' and '.join(having)}; qualify it", *mention.position)
        if having:
            return having[0]
    candidates = {target for targets in mention.levels for target in targets}
    return candidates.pop() if len(candidates) == 1 else None


def _carries(source: Source, path: Path) -> Expr:
    qualified = (source.alias, *path) if path[0] in (source.alias, source.stream) else path
    return Expr("carries", (Expr("name", value=qualified, position=source.position),), position=source.position)


def _with_sources(part: Any, change: Callable[[Source], Source]) -> Any:
    """A copy in which every stream that is read, at any depth, has been changed."""
    if isinstance(part, tuple):
        parts = [_with_sources(each, change) for each in part]
        return type(part)(*parts) if hasattr(part, "_fields") else tuple(parts)
    if not dataclasses.is_dataclass(part) or isinstance(part, type):
        return part
    fields = {each.name: _with_sources(getattr(part, each.name), change) for each in dataclasses.fields(part)}
    part = dataclasses.replace(part, **fields)
    return change(part) if isinstance(part, Source) and part.stream else part
