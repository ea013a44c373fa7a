"""Events as a store keeps them: rows, packed in segments so that one changelog record serves many."""

from datetime import UTC, datetime, timedelta

import msgspec

from processors.entities.keys import EPOCH, KIND_OF, MERGED, PLAIN, Keys, pack_order
from processors.state.store import View
from schemas.event_store import StoredEvent

Properties = dict[str, msgspec.Raw]

# An address is a row's segment and then its place.
ADDRESS_BYTES = 16
NO_ADDRESS = bytes(ADDRESS_BYTES)

_YEAR_1970 = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Parsed(StoredEvent, kw_only=True, gc=False):
    properties: Properties  # type: ignore[assignment]


class Part(msgspec.Struct, array_like=True, gc=False):
    """What one event gives to the fold."""

    order: bytes
    event_time: str
    properties: Properties


class Row(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    stored_at: int  # its record's LogAppendTime
    text: msgspec.Raw
    parts: list[Part] | None = None  # of the events that retention has merged into this one


class Entry(msgspec.Struct, gc=False):
    """A row, with all that its index keys are made of."""

    address: bytes
    order: bytes
    row: Row
    event: Parsed

    def parts(self) -> list[Part]:
        return self.row.parts or [Part(self.order, self.event.event_time, self.event.properties)]


Segment = dict[int, Row]  # by place

encode = msgspec.json.Encoder().encode
parse = msgspec.json.Decoder(Parsed).decode
decode_segment = msgspec.json.Decoder(Segment).decode


def milliseconds(time: str) -> int:
    """Raises `ValueError`, or `TypeError` if it has no zone."""
    return (datetime.fromisoformat(time) - _YEAR_1970) // _MILLISECOND


def entry_of(segment: bytes, place: int, row: Row) -> Entry:
    event = parse(row.text)
    kind = MERGED if row.parts else KIND_OF.get(event.event, PLAIN)
    return Entry(
        segment + place.to_bytes(8), pack_order(EPOCH + milliseconds(event.event_time), kind, place), row, event
    )


class Segments:
    """Reads rows by address, and each of their segments once."""

    def __init__(self, view: View, keys: Keys) -> None:
        self._view = view
        self._prefix = keys.segments
        self.loaded: dict[bytes, Segment] = {}
        self.loaded_bytes = 0

    def segment(self, number: bytes) -> Segment:
        if number not in self.loaded:
            packed = self._view.get(self._prefix + number)
            if packed is None:
                raise LookupError(f"the state lacks segment {number.hex()} of {self._prefix!r}")
            self.loaded[number] = decode_segment(packed)
            self.loaded_bytes += len(packed)
        return self.loaded[number]

    def row(self, address: bytes) -> Row:
        return self.segment(address[:8])[int.from_bytes(address[8:ADDRESS_BYTES])]

    def entry(self, address: bytes) -> Entry:
        return entry_of(address[:8], int.from_bytes(address[8:ADDRESS_BYTES]), self.row(address))
