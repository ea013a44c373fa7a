"""What makes a JSON text an event that the processors can take."""

import re
from itertools import accumulate
from typing import Any

import msgspec

from schemas.errors import Refusal
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH

Event = dict[str, Any]

_decode = msgspec.json.Decoder(Event).decode
_store = msgspec.msgpack.Encoder().encode
_ALL_BUT_BRACKETS = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"|[^][{}"]++)++')
_DEPTH_CHANGE = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_TOO_DEEP = f"the event is nested more than {MAX_EVENT_DEPTH} levels deep"


def read_event(text: bytes | msgspec.Raw) -> Event:
    """Decode one event, or raise a `Refusal` that says what is wrong with it."""
    if (size := len(text)) > MAX_EVENT_BYTES:
        raise too_large(size)
    try:
        event = _decode(text)
        _store(event)  # windows keep events as MessagePack
    except OverflowError:
        raise Refusal("the event holds an integer of more than 64 bits; send it as a string") from None
    except RecursionError:
        raise Refusal(_TOO_DEEP) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"the event is not a valid JSON object: {error}") from None
    if size > 2 * MAX_EVENT_DEPTH and too_deep(bytes(text)):
        raise Refusal(_TOO_DEEP)
    return event


def too_large(size: int) -> Refusal:
    return Refusal(f"the event has {size} bytes; the limit is {MAX_EVENT_BYTES}")


def too_deep(text: bytes) -> bool:
    """Judged by the text, since a repeated field name would hide its first value from the decoded event."""
    if text.count(b"{") + text.count(b"[") <= MAX_EVENT_DEPTH:
        return False
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, _ALL_BUT_BRACKETS.sub(b"", text)))) > MAX_EVENT_DEPTH
