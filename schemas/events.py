"""What makes a JSON text an event that the processors can take."""

from typing import Any

import msgspec

from schemas.errors import Refusal
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH

Event = dict[str, Any]

_decode = msgspec.json.Decoder(Event).decode
_store = msgspec.msgpack.Encoder().encode
_TOO_DEEP = f"the event is nested more than {MAX_EVENT_DEPTH} levels deep"


def read_event(text: bytes | msgspec.Raw) -> Event:
    """Decode one event, or raise a `Refusal` that says what is wrong with it."""
    size = len(text)
    if size > MAX_EVENT_BYTES:
        raise Refusal(f"the event has {size} bytes; the limit is {MAX_EVENT_BYTES}")
    try:
        event = _decode(text)
        _store(event)  # windows keep events as MessagePack
    except OverflowError:
        raise Refusal("the event holds an integer of more than 64 bits; send it as a string") from None
    except RecursionError:
        raise Refusal(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"the event is not a valid JSON object: {error}") from None
    if size > 2 * MAX_EVENT_DEPTH and _too_deep(event):
        raise Refusal(_TOO_DEEP)
    return event


def _too_deep(event: Event) -> bool:
    level: list[Any] = [event]
    for _ in range(MAX_EVENT_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
