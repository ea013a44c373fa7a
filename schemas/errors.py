"""Refusals: errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """The request is wrong, and repeating it will not help."""


class QueryError(Refusal):
    """A mistake in EPL text, at a line and column that count from 1."""

    def __init__(self, reason: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"line {line}, column {column}: {reason}")
        self.reason = reason
        self.line = line
        self.column = column


class WouldDropState(Refusal):
    """A catalog change that needs `reset=true`."""


class Unavailable(Exception):
    """Kafka did not answer in time. The request may be repeated."""


class UnknownFormat(Refusal):
    """Stored data that another version of Headrace wrote. The process cannot go on."""


@contextmanager
def naming(kind: str, name: str) -> Iterator[None]:
    """A refusal from within says which entry it is about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{kind} '{name}': {refusal}") from None
