"""The records of the public topics, from which /asyncapi.json is made. The values of `scores` are in `activity`."""

from typing import Annotated, Any

import msgspec

from schemas.suspension import Suspension
from schemas.topics import AT_HEADER, ENTERING, LEAVING, ROW_HEADER
from schemas.values import EpochMs, IsoTime

Row = Annotated[dict[str, Any], msgspec.Meta(description="The columns of `select`. NaN and infinity are null.")]
RowKey = Annotated[
    str | None,
    msgspec.Meta(description="The row's group, join key or stream key, if any. Text is itself, and all else is JSON."),
]
EntityKey = Annotated[tuple[str, str, str], msgspec.Meta(description="The channel, entityType and entityId, as JSON.")]
UserKey = Annotated[str, msgspec.Meta(description="The user. For a bid without one, the request's id.")]


class RowHeaders(msgspec.Struct, rename={"row": ROW_HEADER, "at": AT_HEADER}):
    """A row on event time has that time in a header. Any other row's time is its record's timestamp."""

    row: Annotated[str, msgspec.Meta(extra_json_schema={"enum": [ENTERING.decode(), LEAVING.decode()]})]
    at: Annotated[str, msgspec.Meta(pattern="^-?[0-9]+$")] | msgspec.UnsetType = msgspec.UNSET


class Entity(msgspec.Struct, rename="camel", gc=False):
    """The properties that `$set`, `$unset` and `$delete` events have left."""

    entity_type: str
    entity_id: str
    properties: Annotated[
        dict[str, msgspec.Raw] | None, msgspec.Meta(description="Null on the topic if the entity is too large.")
    ]
    first_updated: IsoTime
    last_updated: IsoTime


class RejectedEvent(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """An event that a query could not take. It has `stream` in place of `query` if no one query is concerned."""

    at: EpochMs
    query: str | None = None
    stream: str | None = None
    error: str
    event: Annotated[Any, msgspec.Meta(description="Null if no single event is to blame, or if it is too large.")]
    arrival: Annotated[str | None, msgspec.Meta(description="The same in all the records of one event.")] = None
    uncounted: Annotated[bool, msgspec.Meta(description="No window or aggregate has the event.")] = False
    suspension: Annotated[Suspension | None, msgspec.Meta(description="The query has been stopped.")] = None
