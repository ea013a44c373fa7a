"""The two streams that feed each app's event store, and the form of their events.

An accepted Event API event is an ordinary event of the stream `events`, in PredictionIO's output form, so with its
`eventId` and `creationTime`, and with `channel` unless that is the default one. A deletion is an event of the stream
`events_deleted`. Sending both streams' events again, in their order of arrival, restores the store.
"""

import msgspec

from schemas.values import RawObject

EVENTS_STREAM = "events"
DELETIONS_STREAM = "events_deleted"
STORE_STREAMS = (EVENTS_STREAM, DELETIONS_STREAM)
STORE_KEY = "entityId"

CHANNEL_FIELD = "channel"
DEFAULT_CHANNEL = ""


class StoredEvent(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, gc=False):
    """Times have the form 2020-01-02T03:04:05.678+05:30, with Z for UTC, which `datetime.fromisoformat` reads."""

    event_id: str
    event: str
    entity_type: str
    entity_id: str
    target_entity_type: str | None = None
    target_entity_id: str | None = None
    properties: RawObject
    event_time: str
    pr_id: str | None = None
    creation_time: str
    channel: str = DEFAULT_CHANNEL


class Deletion(msgspec.Struct, rename="camel", omit_defaults=True):
    event_id: str
    entity_id: str
    channel: str = DEFAULT_CHANNEL
