"""From JSON text to an event's fields, each of its right type."""

from typing import Any

import msgspec

from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.events import too_large
from schemas.http.event_api import NULL, Fault, Posted
from schemas.limits import MAX_EVENT_BYTES

MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


_TEXT_FIELDS = [
    field for field in msgspec.structs.fields(Posted) if field.name not in ("properties", "creation_time", "channel")
]

_decode_event = msgspec.json.Decoder(Posted).decode
_decode_batch = msgspec.json.Decoder(list[Posted]).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def parse_whole_batch(body: bytes) -> list[Posted] | None:
    """None if any item needs a look of its own."""
    try:
        return _decode_batch(body)
    except MALFORMED:
        return None


def parse_event(text: EventText) -> Posted | Fault:
    try:
        return _decode_event(text)
    except MALFORMED:
        pass
    try:
        if len(text) > MAX_EVENT_BYTES:
            raise too_large(len(text))
        return _converted(_decode_fields(text))
    except msgspec.ValidationError:
        return Fault(400, "an event must be a JSON object")
    except MALFORMED:
        return Fault(400, f"the event is not valid JSON: {syntax_error(bytes(text)) or 'it has a lone surrogate'}")
    except Refusal as refusal:
        return Fault(400, str(refusal))


def syntax_error(text: bytes) -> str | None:
    """Overlooks lone surrogates, as in an emoji cut in half, which spoil only the event that has them."""
    try:
        msgspec.json.decode(text.replace(rb"\ud", rb"\u0").replace(rb"\uD", rb"\u0"), type=msgspec.Raw)
    except MALFORMED as error:
        return str(error)
    return None


def _converted(fields: dict[str, msgspec.Raw]) -> Posted:
    """Turns numbers into text, and names the field that is wrong."""
    values: dict[str, Any] = {}
    for field in _TEXT_FIELDS:
        name = field.encode_name
        try:
            value = msgspec.json.decode(fields.get(name, NULL))
        except MALFORMED as error:
            raise Refusal(f"{name} cannot be read: {error}") from None
        if type(value) in (int, float):
            value = str(value)
        if value is None and field.required:
            raise Refusal(f"{name} is required")
        if value is not None and type(value) is not str:
            raise Refusal(f"{name} must be a string or a number")
        if value == "" and name != "prId":
            raise Refusal(f"{name} must not be empty")
        if value is not None:
            values[field.name] = value
    return Posted(**values, properties=fields.get("properties", NULL))
