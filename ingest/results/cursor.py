"""A reader's place in a result topic. The reader keeps it, so any gateway can serve the next page."""

import base64
import zlib
from typing import Annotated, Self

import msgspec

from schemas.errors import Refusal
from schemas.wire import pack, unpack

FOREIGN = "`after` is not a cursor of this query"


class Cursor(msgspec.Struct, array_like=True, frozen=True):
    topic_checksum: int
    created: int  # the query's, since a name that is deleted and used again keeps its topic
    offsets: list[Annotated[int, msgspec.Meta(ge=0)]]  # of the next record, on each partition

    @classmethod
    def on(cls, topic: str, created: int, offsets: list[int]) -> Self:
        return cls(zlib.crc32(topic.encode()), created, offsets)

    def moved_to(self, offsets: list[int]) -> "Cursor":
        return Cursor(self.topic_checksum, self.created, offsets)

    def text(self) -> str:
        return base64.urlsafe_b64encode(pack(self)).decode().rstrip("=")


_CURSOR = msgspec.msgpack.Decoder(Cursor)


def parse_cursor(text: str, topic: str, partitions: int) -> Cursor:
    try:
        cursor = unpack(base64.urlsafe_b64decode(text + "=="), _CURSOR)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise Refusal(FOREIGN) from None
    if len(cursor.offsets) != partitions or cursor != Cursor.on(topic, cursor.created, cursor.offsets):
        raise Refusal(FOREIGN)
    return cursor
