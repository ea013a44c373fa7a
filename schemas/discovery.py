"""The variables that a sample of events suggests."""

from typing import Any

import msgspec

from schemas.scoring import Variable


class Proposal(msgspec.Struct, frozen=True):
    name: str
    variable: Variable
    holders: int  # the events that have a value there
    events: int  # all of its type
    examples: list[Any]


class Discovery(msgspec.Struct, frozen=True):
    proposals: list[Proposal]
    notes: list[str]  # what was left out
