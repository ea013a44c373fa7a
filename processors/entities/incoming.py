"""Reads the slices of the event store's streams."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from processors.entities.rows import Parsed, milliseconds, parse
from schemas.errors import Refusal
from schemas.event_store import Deletion
from schemas.events import too_deep
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH

T = TypeVar("T")

Reject = Callable[[str, msgspec.Raw], None]

_MAX_BYTES = 2 * MAX_EVENT_BYTES  # with room for what the gateway adds
_MAX_CHANNEL_CHARS = 256
_SURELY_SAFE_BYTES = 8 * MAX_EVENT_DEPTH  # too short to nest as deep as a decoder's limit

split = msgspec.json.Decoder(list[msgspec.Raw]).decode
read_deletion = msgspec.json.Decoder(Deletion).decode


def read_stored(text: msgspec.Raw) -> tuple[Parsed, int]:
    """Gives it with its eventTime."""
    event = parse(text)
    if len(text) > _SURELY_SAFE_BYTES and (len(text) > _MAX_BYTES or too_deep(bytes(text))):
        raise ValueError("it is too large, or nested too deeply")
    if len(event.channel) > _MAX_CHANNEL_CHARS:
        raise ValueError("its channel's name is too long")
    try:
        return event, milliseconds(event.event_time)
    except (TypeError, ValueError):
        raise ValueError("its eventTime is not a time with a zone") from None


def readable(texts: list[msgspec.Raw], read: Callable[[msgspec.Raw], T], reader: str, reject: Reject) -> dict[int, T]:
    """By their index among the texts."""
    found = {}
    for number, text in enumerate(texts):
        try:
            found[number] = read(text)
        except (ValueError, RecursionError, Refusal) as error:
            reject(f"{reader} cannot take the event: {error}", text)
    return found
