"""A span of time in which a query gave no rows."""

from typing import Literal

import msgspec

Cause = Literal["request", "state", "work", "failure"]


class Suspension(msgspec.Struct, frozen=True, omit_defaults=True):
    """Its times are engine milliseconds. It has no `until` while it lasts."""

    cause: Cause
    reason: str
    since: int
    until: int | None = None

    @property
    def is_fault(self) -> bool:
        return self.cause != "request"


class OverLimit(Exception):
    """A statement cannot go on. Its message is the reason of the suspension."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
