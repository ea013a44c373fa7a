"""The records of an app's `entities` and `rejected` topics. Those of `scores` are in `activity`."""

from typing import Annotated, Any

import msgspec

from schemas.suspension import Suspension
from schemas.values import EpochMs, IsoTime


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
