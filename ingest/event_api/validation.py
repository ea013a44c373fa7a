"""The rules that an event must keep, and the form in which it is stored.

A batch is judged as a whole, so a name that its events share is checked once. Only if that fails is each judged alone.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, cast

import msgspec

from ingest.event_api.parsing import Fault, Posted
from ingest.event_api.times import format_time, output_form
from schemas.errors import Refusal
from schemas.event_store import StoredEvent
from schemas.events import read_event
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH, MAX_KEY_BYTES

Outcome = StoredEvent | Fault

kind_of = attrgetter("event", "entity_type", "target_entity_type")

_RESERVED = ("$", "pio_")
_SPECIAL_EVENTS = ("$set", "$unset", "$delete")
_FEEDBACK_TYPE = "pio_pr"
_SURELY_SHORT_CHARS = MAX_KEY_BYTES // 4
# Encoding makes a value 6 times as long at the most: 1e15 grows, and so does a control character in a form.
_SURELY_SMALL_BYTES = MAX_EVENT_BYTES // 8
_NO_PROPERTIES: dict[str, Any] = {}

_to_json = msgspec.json.Encoder().encode
_to_msgpack = msgspec.msgpack.Encoder().encode


def judge(items: Sequence[Posted | Fault], ids: Sequence[str], channel: str, text_bytes: int) -> list[Outcome]:
    """`ids` has an id for each item, in case it has none of its own. No item was sent in more than `text_bytes`."""
    now = format_time(datetime.now(UTC))

    def alone(item: Posted | Fault, spare_id: str) -> Outcome:
        try:
            return item if isinstance(item, Fault) else _stored([item], [spare_id], channel, now, text_bytes)[0]
        except Refusal as refusal:
            return Fault(400, str(refusal))

    if Fault not in map(type, items):
        try:
            return list(_stored(cast(Sequence[Posted], items), ids, channel, now, text_bytes))
        except Refusal:
            pass
    return list(map(alone, items, ids))


def check_key(value: str, field: str) -> None:
    if (size := len(value.encode())) > MAX_KEY_BYTES:
        raise Refusal(f"{field} has {size} bytes; the limit is {MAX_KEY_BYTES}")


def _stored(batch: Sequence[Posted], ids: Sequence[str], channel: str, now: str, text_bytes: int) -> list[StoredEvent]:
    for kind in set(map(kind_of, batch)):
        _check_kind(*kind)
    all_properties = [posted.properties or _NO_PROPERTIES for posted in batch]
    for name in set().union(*all_properties):
        if name.startswith(_RESERVED):
            raise _reserved("the property", name)
    within_limits = text_bytes <= _SURELY_SMALL_BYTES and _fit_windows(all_properties)
    events = []
    for posted, spare_id, properties in zip(batch, ids, all_properties, strict=True):
        if (posted.target_entity_type is None) != (posted.target_entity_id is None):
            raise Refusal("targetEntityType and targetEntityId must be given together")
        if not properties and posted.event == "$unset":
            raise Refusal("properties must not be empty in a $unset event")
        if len(posted.entity_id) > _SURELY_SHORT_CHARS:
            check_key(posted.entity_id, "entityId")
        if posted.event_id:
            check_key(posted.event_id, "eventId")
        try:
            text = _to_json(properties)
        except RecursionError:
            raise Refusal("properties is nested too deeply") from None
        event = StoredEvent(
            event_id=posted.event_id or spare_id,
            event=posted.event,
            entity_type=posted.entity_type,
            entity_id=posted.entity_id,
            target_entity_type=posted.target_entity_type,
            target_entity_id=posted.target_entity_id,
            properties=msgspec.Raw(text),
            event_time=now if posted.event_time is None else output_form(posted.event_time, "eventTime"),
            pr_id=posted.pr_id,
            creation_time=now,
            channel=channel,
        )
        if not within_limits or (len(text) >= 2 * MAX_EVENT_DEPTH and _may_be_too_deep(text)):
            read_event(_to_json(event))
        events.append(event)
    return events


def _check_kind(event: str, entity_type: str, target_type: str | None) -> None:
    if event in _SPECIAL_EVENTS:
        if target_type is not None:
            raise Refusal(f"a {event} event cannot have a targetEntityType or targetEntityId")
    elif event.startswith(_RESERVED):
        raise _reserved("the event", event)
    check_key(entity_type, "entityType")
    for field, name in (("entityType", entity_type), ("targetEntityType", target_type)):
        if name is not None and name.startswith(_RESERVED) and name != _FEEDBACK_TYPE:
            raise _reserved(f"the {field}", name)


def _reserved(what: str, name: str) -> Refusal:
    return Refusal(f"{what} '{name:.100}' is not allowed: names that start with '$' or 'pio_' are reserved")


def _fit_windows(values: object) -> bool:
    try:
        _to_msgpack(values)
    except (OverflowError, RecursionError):
        return False
    return True


def _may_be_too_deep(properties: bytes) -> bool:
    return properties.count(b"{") + properties.count(b"[") >= MAX_EVENT_DEPTH
