"""The framing of Headrace's own Kafka records: a format version byte, then MessagePack."""

from typing import TypeVar

import msgspec

FORMAT = b"\x01"
_LAST_FORMAT = b"\x08"  # no text starts like a record
_ANYTHING = msgspec.msgpack.Decoder(msgspec.Raw)

T = TypeVar("T")


def pack(value: object) -> bytes:
    return FORMAT + msgspec.msgpack.encode(value)


def unpack(data: bytes, decoder: msgspec.msgpack.Decoder[T]) -> T:
    """Raises `msgspec.DecodeError` for anything but a record of this format."""
    if data[:1] != FORMAT:
        raise msgspec.DecodeError(f"unknown format version {data[:1].hex() or 'none'}")
    try:
        return decoder.decode(memoryview(data)[1:])
    except (UnicodeDecodeError, RecursionError) as error:
        raise msgspec.DecodeError(str(error)) from None


def is_of_later_format(data: bytes) -> bool:
    """Whether a later release may have written it, as opposed to a stranger or an accident."""
    if not FORMAT < data[:1] <= _LAST_FORMAT:
        return False
    try:
        unpack(FORMAT + data[1:], _ANYTHING)
    except msgspec.DecodeError:
        return False
    return True
