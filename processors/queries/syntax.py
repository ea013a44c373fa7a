"""A statement as it was written."""

from collections.abc import Iterator
from dataclasses import dataclass, field, is_dataclass
from typing import NamedTuple, Protocol

from processors.expressions.tree import Expr, Position
from processors.periods import Period


class SortKey(NamedTuple):
    expr: Expr
    descending: bool


@dataclass(frozen=True)
class Window:
    """Each kind uses some of the fields."""

    kind: str
    period: Period | None = None
    size: int | None = None
    keys: tuple[SortKey, ...] = ()  # what it reads of an event: keys, a sort order or a timestamp
    origin_ms: int | None = None  # of a batch window's grid
    forced: bool = False  # FORCE_UPDATE
    eager: bool = False  # START_EAGER
    position: Position = field(default=(1, 1), compare=False)


class Matcher(Protocol):
    """A pattern or match_recognize: a tree of frozen dataclasses and tuples, with a `Source` for each stream read."""

    @property
    def position(self) -> Position: ...


@dataclass(frozen=True)
class Source:
    stream: str  # empty if its events are matches
    alias: str
    filter: Expr | None
    windows: tuple[Window, ...]
    position: Position = field(compare=False)
    join: str = "inner"  # how it is joined to the sources before it: inner, left, right or full
    on: Expr | None = None
    unidirectional: bool = False
    matcher: Matcher | None = None

    @property
    def window_ms(self) -> int | None:
        """Its length, if the window is a plain time window."""
        periods = [window.period for window in self.windows if window.kind == "time" and window.period]
        plain = len(periods) == len(self.windows) and not any(period.months for period in periods)
        return min((period.ms for period in periods), default=None) if plain else None


@dataclass(frozen=True)
class Item:
    expr: Expr | None  # None is the wildcard
    alias: str | None
    position: Position = field(compare=False)
    spread: bool = False  # `alias.*`


@dataclass(frozen=True)
class Insert:
    stream: str
    selector: str
    columns: tuple[str, ...] | None
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Rate:
    kind: str  # every, all, first, last or snapshot
    period: Period | None
    events: int | None = None  # in place of a period


@dataclass(frozen=True)
class Statement:
    """In an expression, a subquery has the op "subquery" and the value (form, statement).

    The form is "only", "exists", or "in", which has the tested value as its argument.
    """

    insert: Insert | None
    selector: str  # istream, rstream or irstream
    items: tuple[Item, ...]
    sources: tuple[Source, ...]
    where: Expr | None = None
    group: tuple[Expr, ...] = ()
    levels: tuple[tuple[int, ...], ...] = ()  # under rollup, cube and grouping sets: which of `group` each level has
    having: Expr | None = None
    rate: Rate | None = None
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    offset: int = 0
    limit: int | None = None


def parts_of(syntax: object) -> Iterator[object]:
    """It, and all that it holds at any depth."""
    waiting = [syntax]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, tuple):
            waiting += reversed(part)
        elif is_dataclass(type(part)):
            waiting += reversed(vars(part).values())


def streams_read(syntax: object) -> list[Source]:
    """Also in patterns and subqueries."""
    return [part for part in parts_of(syntax) if isinstance(part, Source) and part.stream]
