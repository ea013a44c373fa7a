"""What a rule means: a query is a start and a series of steps."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Query:
    from_root: bool  # or else from the value that a filter is testing
    steps: tuple["Step", ...]

    @property
    def definite(self) -> bool:
        return all(isinstance(step, str | int) for step in self.steps)


@dataclass(frozen=True)
class Literal:
    value: Any


@dataclass(frozen=True)
class Comparison:
    left: Query | Literal
    op: str
    right: Query | Literal


@dataclass(frozen=True)
class Logic:
    op: str  # "and", "or", or "not" of all its tests together
    tests: tuple["Test", ...]


@dataclass(frozen=True)
class Where:
    test: "Test"


@dataclass(frozen=True)
class Everything:
    """`*`"""


@dataclass(frozen=True)
class Descent:
    """`..`: the next step applies to the value and to everything within it."""


Test = Query | Comparison | Logic  # a query holds if it finds something
Step = str | int | tuple[int, ...] | slice | Everything | Descent | Where
