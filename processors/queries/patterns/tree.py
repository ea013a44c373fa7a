"""Patterns and match_recognize as they were written."""

from dataclasses import dataclass, field

from processors.expressions.tree import Expr, Position
from processors.periods import Period
from processors.queries.patterns.cron import Schedule
from processors.queries.syntax import Source


@dataclass(frozen=True)
class Duration:
    period: Period
    times: Expr | None = None  # of earlier tags; the period is then its unit


@dataclass(frozen=True)
class Term:
    """A sub-expression of a pattern."""

    children: tuple["Term", ...]
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Atom(Term):
    source: Source
    tag: str | None


@dataclass(frozen=True)
class Interval(Term):
    duration: Duration


@dataclass(frozen=True)
class At(Term):
    schedule: Schedule


@dataclass(frozen=True)
class Every(Term):
    distinct: tuple[Expr, ...] = ()
    memory: Period | None = None  # for how long a distinct key is remembered


class Not(Term):
    pass


class And(Term):
    pass


class Or(Term):
    pass


class Followed(Term):
    pass


@dataclass(frozen=True)
class Repeat(Term):
    """A second child is its `until`."""

    least: int
    most: int | None


@dataclass(frozen=True)
class Guard(Term):
    within: Duration | None = None
    most: int | None = None
    condition: Expr | None = None


@dataclass(frozen=True)
class Pattern:
    root: Term
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Rows:
    """A regular expression over events: a variable, or else a sequence or a choice."""

    variable: str | None = None
    children: tuple["Rows", ...] = ()
    choice: bool = False
    quantifier: str = ""  # *, + or ?, and then a ? if it is reluctant
    size: int = 1  # how many variables it has in all


@dataclass(frozen=True)
class Recognize:
    source: Source
    partition_by: tuple[Expr, ...]
    measures: tuple[tuple[str, Expr], ...]
    all_matches: bool
    skip: str  # past last row, to next row or to current row
    rows: Rows
    interval: Period | None
    or_terminated: bool
    definitions: tuple[tuple[str, Expr], ...]
    position: Position = field(compare=False)


def terms_of(term: Term) -> list[Term]:
    """It and all below it, as they stand in the text."""
    return [term, *(each for child in term.children for each in terms_of(child))]


def atoms_of(term: Term) -> list[Atom]:
    return [each for each in terms_of(term) if isinstance(each, Atom)]


def holds_at_once(term: Term) -> bool:
    """Whether it may match in the very moment in which it starts."""
    match term:
        case Interval():
            return not any(term.duration.period)
        case Not():
            return True
        case Repeat():
            return not term.least and any(map(holds_at_once, term.children))
        case Or():
            return any(map(holds_at_once, term.children))
    return bool(term.children) and all(map(holds_at_once, term.children))
