"""The rules that an event must keep, and the form in which it is stored.

A batch is judged as a whole, so a name that its events share is checked once. Only if that fails is each judged alone.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple, cast

import msgspec

from ingest import clock
from ingest.event_api.parsing import MALFORMED
from ingest.event_api.times import format_time, in_output_form, output_form
from schemas.errors import Refusal
from schemas.events import read_event, too_large
from schemas.http.event_api import Fault, Posted
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH, MAX_KEY_BYTES

Outcome = Posted | Fault

kind_of = attrgetter("event", "entity_type", "target_entity_type")

_RESERVED = ("$", "pio_")
_SPECIAL_EVENTS = ("$set", "$unset", "$delete")
_FEEDBACK_TYPE = "pio_pr"
_SURELY_SHORT_CHARS = MAX_KEY_BYTES // 4
_SURELY_SMALL_BYTES = MAX_EVENT_BYTES // 8  # a control character in a form takes 6 bytes in JSON
_NO_PROPERTIES = msgspec.Raw(b"{}")

_decode_properties = msgspec.json.Decoder(list[dict[str, Any] | None]).decode
_to_msgpack = msgspec.msgpack.Encoder().encode


class Judgement(NamedTuple):
    outcomes: list[Outcome]  # for each item
    chosen_ids: set[str]  # those that the sender gave


def judge(items: Sequence[Outcome], ids: Sequence[str], channel: str | None, text_bytes: int) -> Judgement:
    """Completes the events, with the id at their index if they have none. None came in more than `text_bytes`.

    Without a `channel`, each keeps its own, and its creation time too.
    """
    now, chosen, faultless = format_time(datetime.fromtimestamp(clock.now_ms() / 1000, UTC)), set(), True
    for item, spare_id in zip(items, ids, strict=True):
        if type(item) is not Posted:
            faultless = False
            continue
        if item.event_id:
            chosen.add(item.event_id)
        else:
            item.event_id = spare_id
        if not item.event_time:
            item.event_time = now
        if channel is not None:
            item.channel, item.creation_time = channel, now
        elif not item.creation_time:
            item.creation_time = now

    def fault_of(batch: Sequence[Posted]) -> Fault | None:
        try:
            _check(batch, bool(chosen), text_bytes)
        except Refusal as refusal:
            return Fault(400, str(refusal))
        return None

    if faultless and fault_of(cast(Sequence[Posted], items)) is None:
        return Judgement(list(items), chosen)
    return Judgement([item if isinstance(item, Fault) else fault_of([item]) or item for item in items], chosen)


def check_key(value: str, field: str) -> None:
    if (size := len(value.encode())) > MAX_KEY_BYTES:
        raise Refusal(f"{field} has {size} bytes; the limit is {MAX_KEY_BYTES}")


def _check(batch: Sequence[Posted], has_chosen_ids: bool, text_bytes: int) -> None:
    """Also gives times and properties their stored form."""
    for kind in set(map(kind_of, batch)):
        _check_kind(*kind)
    text = b"[%b]" % b",".join([event.properties for event in batch])
    if len(text) > MAX_EVENT_BYTES and (size := max(len(event.properties) for event in batch)) > MAX_EVENT_BYTES:
        raise too_large(size)  # before it is taken apart
    all_properties = _checked_properties(text)
    on_one_line = b"\n" not in text and b"\r" not in text
    deep = []
    for event, properties in zip(batch, all_properties, strict=True):
        if (event.target_entity_type is None) is not (event.target_entity_id is None):
            raise Refusal("targetEntityType and targetEntityId must be given together")
        if len(event.entity_id) > _SURELY_SHORT_CHARS:
            check_key(event.entity_id, "entityId")
        if has_chosen_ids:
            check_key(event.event_id, "eventId")
        if not properties:
            if event.event == "$unset":
                raise Refusal("properties must not be empty in a $unset event")
            event.properties = _NO_PROPERTIES
            continue
        if not on_one_line:
            event.properties = msgspec.Raw(msgspec.json.format(event.properties, indent=-1))
        if len(event.properties) >= 2 * MAX_EVENT_DEPTH and _may_be_too_deep(bytes(event.properties)):
            deep.append(event)
    if not in_output_form([event.event_time for event in batch]):
        for event in batch:
            event.event_time = output_form(event.event_time, "eventTime")
    for event in deep if text_bytes <= _SURELY_SMALL_BYTES and _fit_windows(all_properties) else batch:
        read_event(msgspec.json.encode(event))


def _checked_properties(array: bytes) -> list[dict[str, Any] | None]:
    try:
        all_properties = _decode_properties(array)
    except MALFORMED as error:
        if not array.startswith(b"[{"):
            raise Refusal("properties must be an object") from None
        raise Refusal(f"properties cannot be read: {error}") from None
    for name in set().union(*filter(None, all_properties)):
        if name.startswith(_RESERVED):
            raise _reserved("the property", name)
    return all_properties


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
