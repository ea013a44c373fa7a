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
    owned = [(owner, each) for each in mentions(statement) if (owner := _owner(each, dialect))]
    required = _required(owned, dialect)
    paths = {id(each.name): _full_path(owner, each) for owner, each in owned}

    def changed(original: object, part: Any) -> Any:
        if id(original) in paths:
            return dataclasses.replace(part, value=paths[id(original)], spelling=column_name(part))
        if isinstance(part, Item) and part.alias:
            return dataclasses.replace(part, alias=part.alias.replace("$", "."))
        if not (isinstance(part, Source) and part.stream):
            return part
        tests = [_carries(part, path) for path in required[part.stream]]
        condition = all_of([*tests, *(part.filter.conjuncts() if part.filter else ())]) if tests else part.filter
        return dataclasses.replace(part, stream=stream_name(part.stream), filter=condition)

    plain: Statement = _rebuilt(statement, changed)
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


def _full_path(owner: Source, mention: Mention) -> Path:
    """The engine does not know the targets' fields, so it is told whose each name is."""
    qualifier = (owner.alias,) if len(mention.sources) > 1 else mention.name.value[: -len(mention.path)]
    return (*qualifier, *mention.path)


def _required(owned: list[tuple[Source, Mention]], dialect: Dialect) -> defaultdict[str, list[Path]]:
    lifted = {(owner.stream, mention.path) for owner, mention in owned if mention.nullable}
    required = defaultdict(list)
    for target, path in dict.fromkeys((owner.stream, mention.path) for owner, mention in owned):
        if (target, path) not in lifted and dialect.fields.get(target, {}).get(field_name(path), True):
            required[target].append(path)
    return required


def _owner(mention: Mention, dialect: Dialect) -> Source | None:
    if len(mention.sources) == 1:
        return mention.sources[0]
    name = field_name(mention.path)
    for scope in mention.scopes:
        having = [source for source in scope if name in dialect.fields.get(source.stream, {})]
        if len(having) > 1:
            raise mention.name.mistake(
                f"'{name}' is a field of {' and '.join(each.alias for each in having)}; qualify it"
            )
        if having:
            return having[0]
    return None


def _carries(source: Source, path: Path) -> Expr:
    qualified = (source.alias, *path) if path[0] in (source.alias, source.stream) else path
    return Expr("carries", (Expr("name", value=qualified, position=source.position),), position=source.position)


def _rebuilt(part: Any, change: Callable[[object, Any], Any]) -> Any:
    """A copy, made from the leaves up. `change` gets each node as it was, and with its new children."""
    if isinstance(part, tuple):
        parts = [_rebuilt(each, change) for each in part]
        return type(part)(*parts) if hasattr(part, "_fields") else tuple(parts)
    if not dataclasses.is_dataclass(part) or isinstance(part, type):
        return part
    fields = {each.name: _rebuilt(getattr(part, each.name), change) for each in dataclasses.fields(part)}
    return change(part, dataclasses.replace(part, **fields))
