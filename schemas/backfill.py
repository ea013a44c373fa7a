"""The bodies of the backfill's routes."""

from typing import Annotated

import msgspec

from schemas.activity import SCORING_STREAMS
from schemas.limits import MAX_TIME_MS

_Bounded = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_MS)]
_StreamName = Annotated[str, msgspec.Meta(pattern=rf"^({'|'.join(SCORING_STREAMS)})$(?!\n)")]  # JSON Schema has no \Z


class Wish(msgspec.Struct, forbid_unknown_fields=True):
    aggregates: list[str] = []  # none means all that keep state


class Start(msgspec.Struct):
    app: str
    aggregates: dict[str, int]  # each with its cut
    partitions: int


class Line(msgspec.Struct, gc=False):
    at: _Bounded
    number: _Bounded
    stream: _StreamName
    event: msgspec.Raw


class Batch(msgspec.Struct, forbid_unknown_fields=True):
    aggregates: dict[str, int]
    events: list[Line]
