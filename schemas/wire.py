"""The framing of Headrace's own Kafka records: a format version byte, then MessagePack."""

from typing import TypeVar

import msgspec

FORMAT = b"\x01"

T = TypeVar("T")


def pack(value: object) -> bytes:
    return FORMAT + msgspec.msgpack.encode(value)


def unpack(data: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T:
    """Raises `msgspec.DecodeError` for anything but a record of this format."""
    if data[:1] != FORMAT:
        raise msgspec.DecodeError(f"unknown format version {data[:1].hex() or 'none'}")
    return decoder.decode(memoryview(data)[1:])
