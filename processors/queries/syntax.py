"""A statement as it was written."""

from dataclasses import dataclass

from processors.expressions.tree import Expr, Position


@dataclass(frozen=True)
class Source:
    stream: str
    alias: str
    filter: Expr | None
    window_ms: int | None
    position: Position
    join: str = "inner"  # how it is joined to the sources before it: inner, left, right or full
    on: Expr | None = None


@dataclass(frozen=True)
class Item:
    expr: Expr | None  # None is the wildcard
    alias: str | None
    position: Position


@dataclass(frozen=True)
class Insert:
    stream: str
    selector: str
    columns: tuple[str, ...] | None
    position: Position


@dataclass(frozen=True)
class Rate:
    last: bool  # or else every row
    period_ms: int


@dataclass(frozen=True)
class Statement:
    insert: Insert | None
    selector: str  # istream, rstream or irstream
    items: tuple[Item, ...]
    sources: tuple[Source, ...]
    where: Expr | None
    group: tuple[Expr, ...]
    having: Expr | None
    rate: Rate | None
