"""Where the event stores keep things in a partition's state, and how their keys sort.

An event's *order* is its time, its kind and its place, and decides the fold: the greatest wins. Its *position* is
the same without the kind, and decides listings. A *place* is unique across partitions, and grows on each.
"""

import struct
from hashlib import sha256

from processors.state.store import LOCAL

# In the order in which they win a tie. Each index keeps a lane for each kind.
SET, UNSET, DELETE, PLAIN, MERGED = KINDS = range(5)
FOLDED_KINDS = (SET, UNSET, DELETE)
KIND_OF = {"$set": SET, "$unset": UNSET, "$delete": DELETE}

STORES = b"es"  # + number: its record
NUMBERS = b"en"  # + app and channel: the number of the store that is in use
SEGMENTS = b"eg"
NUMBER_BYTES = 4

END = b"\xff"  # sorts after any time, kind, place or text
ORDER_BYTES = 17
EPOCH = 1 << 55  # times before 1970 sort first

pack_order = struct.Struct(">QBQ").pack  # of EPOCH + time, kind and place

_TEXT_END = b"\0\0"
_SHORT_BYTES = 64


class Keys:
    """The prefixes of one store. Its number is never used again, so nothing outlives an erasure."""

    def __init__(self, number: bytes) -> None:
        self.record = STORES + number
        self.segments = SEGMENTS + number  # + its first place: rows by place
        self.keepers = b"ek" + number  # + a digest: the address of an event that retention has kept
        self.local = local = LOCAL + b"e" + number
        self.ids = local + b"i"  # + id: address
        self.times = local + b"t"  # + kind, order: address
        self.entities = local + b"e"  # + entity, kind, order: address and eventTime
        self.history = local + b"p"  # + entity, property, order: its value, which is empty for $unset
        self.heads = local + b"h"  # + type, id: the entity's present fold

    def head(self, entity_type: str, entity_id: str) -> bytes:
        return self.heads + short(entity_type) + field(entity_id)


def field(text: str) -> bytes:
    """Sorts as the text does, and is never the start of another field."""
    return text.encode().replace(b"\0", b"\0\xff") + _TEXT_END


def text_of(packed: bytes) -> str:
    return packed[: -len(_TEXT_END)].replace(b"\0\xff", b"\0").decode()


def first_field(key: bytes, start: int) -> bytes:
    return key[start : key.index(_TEXT_END, start) + len(_TEXT_END)]


def short(text: str) -> bytes:
    """A field for text that many keys repeat. A digest starts with a byte that UTF-8 lacks."""
    packed = text.encode().replace(b"\0", b"\0\xff")
    if len(packed) > _SHORT_BYTES:
        packed = b"\xfe" + sha256(packed).hexdigest().encode()
    return packed + _TEXT_END


def entity_key(entity_type: str, entity_id: str) -> bytes:
    return short(entity_id) + short(entity_type)


def number_key(app: str, channel: str) -> bytes:
    return NUMBERS + field(app) + field(channel)


def lane(prefix: bytes, kind: int) -> bytes:
    return b"%b%c" % (prefix, kind)


def time_key(ms: int) -> bytes:
    """Sorts before every order and position of that millisecond."""
    return (EPOCH + min(max(ms, -EPOCH), EPOCH)).to_bytes(8)


def window(start: int | None, until: int | None) -> tuple[bytes, bytes]:
    return time_key(-EPOCH if start is None else start), END if until is None else time_key(until)


def time_in(order: bytes) -> int:
    return int.from_bytes(order[:8]) - EPOCH


def kind_in(order: bytes) -> int:
    return order[8]


def position_of(order: bytes) -> bytes:
    return order[:8] + order[9:]


def order_at(position: bytes, kind: int) -> bytes:
    return lane(position[:8], kind) + position[8:]
