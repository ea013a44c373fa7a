"""PredictionIO's Event API."""

from typing import Annotated

import msgspec

from schemas.event_store import StoredEvent
from schemas.values import IsoTime

_Filled = Annotated[str, msgspec.Meta(min_length=1)]
_Properties = Annotated[msgspec.Raw, msgspec.Meta(extra_json_schema={"type": ["object", "null"]})]  # not checked here

NULL = msgspec.Raw(b"null")


class Posted(StoredEvent, kw_only=True):
    """An event as it is sent. Numbers are taken as text. The server sets `creationTime` and `channel`."""

    # Validation completes it in place, which spares a copy. "" stands for an absent text.
    # Factories keep these defaults, which a sender may not give, out of the schema.
    event_id: _Filled = msgspec.field(default_factory=str)
    event: _Filled
    entity_type: _Filled
    entity_id: _Filled
    target_entity_type: _Filled | None = None
    target_entity_id: _Filled | None = None
    properties: _Properties = msgspec.field(default_factory=NULL.copy)
    event_time: _Filled = msgspec.field(default_factory=str)
    creation_time: str = ""


class EventId(msgspec.Struct, rename="camel", gc=False):
    event_id: str


class Created(msgspec.Struct, rename="camel", gc=False):
    """A stored event's entry in the reply to a batch."""

    status: int
    event_id: str


class Fault(msgspec.Struct, gc=False):
    """Why an event was not stored. It is that event's entry in the reply to a batch."""

    status: int
    message: str


class Message(msgspec.Struct):
    message: str


class Plugins(msgspec.Struct):
    plugins: dict[str, dict[str, str]]


class EventKind(msgspec.Struct, rename="camel", kw_only=True, omit_defaults=True):
    entity_type: str
    target_entity_type: str | None = None
    event: str


class KindCount(msgspec.Struct):
    key: EventKind
    value: int


class StatusCode(msgspec.Struct, rename="camel"):
    int_value: int
    reason: str


class StatusCount(msgspec.Struct):
    key: StatusCode
    value: int


class PeriodCounts(msgspec.Struct, rename="camel", kw_only=True, omit_defaults=True):
    start_time: IsoTime
    end_time: IsoTime | None = None
    basic: list[KindCount]
    status_code: list[StatusCount]


class EventCounts(msgspec.Struct, rename="camel"):
    """What this gateway has stored for the app."""

    time: IsoTime
    current_hour: PeriodCounts
    prev_hour: PeriodCounts
    long_live: PeriodCounts
