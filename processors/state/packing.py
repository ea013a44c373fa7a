"""Rows as MessagePack, in pieces that fit a Kafka record."""

from collections.abc import Callable, Iterator

import msgspec

from processors.stamps import Row
from schemas.limits import MAX_RECORD_BYTES, MIB

PIECE_BYTES = MIB // 2
MAX_PACKED_ROW_BYTES = MAX_RECORD_BYTES // 2

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder().decode
decode_rows = msgspec.msgpack.Decoder(list[Row]).decode

TooLarge = Callable[[Row], None]


def pieces(rows: list[Row], too_large: TooLarge) -> Iterator[tuple[list[Row], bytes]]:
    """Consecutive runs of the rows, each with its encoding. A row that fits no record is left out."""
    packed = encode(rows)
    if len(packed) > PIECE_BYTES and len(rows) > 1:
        length = max(1, len(rows) * PIECE_BYTES // (2 * len(packed)))
        del packed
        for start in range(0, len(rows), length):
            yield from pieces(rows[start : start + length], too_large)
    elif len(packed) > MAX_PACKED_ROW_BYTES:
        too_large(rows[0])
    elif rows:
        yield rows, packed
