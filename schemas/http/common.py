"""Replies that several groups of routes give."""

import msgspec


class Error(msgspec.Struct, omit_defaults=True):
    """A mistake in EPL has a line and a column, counted from 1."""

    message: str
    line: int | None = None
    column: int | None = None


class Status(msgspec.Struct):
    status: str


class Deleted(msgspec.Struct):
    deleted: str


class Rejection(msgspec.Struct, gc=False):
    """An event that was not stored, by its place in the request, counted from 0."""

    index: int
    error: str


class Receipt(msgspec.Struct, gc=False):
    """Kafka has every accepted event. Check `rejected`: it may list them all."""

    accepted: int
    rejected: list[Rejection]
