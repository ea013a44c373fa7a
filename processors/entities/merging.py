"""Makes one event of several `$set`s and `$unset`s of an entity."""

from hashlib import sha256

import msgspec

from processors.entities.keys import EPOCH, MERGED, ORDER_BYTES, SET, kind_in, pack_order, time_in
from processors.entities.rows import Entry, Parsed, Part, Row, encode

_NULL = msgspec.Raw(b"null")


def merged(entries: list[Entry], deleted: bytes, place: int, now: int) -> tuple[Parsed, Row, bytes]:
    """Gives the event, its row and its order. `deleted` is the order of the entity's latest `$delete`.

    The row remembers when each property was decided, so that an event which arrives late still folds in rightly.
    """
    parts = sorted((part for entry in entries for part in entry.parts()), key=lambda part: part.order)
    deciding = {name: part for part in parts for name in part.properties}
    sets = [part for part in parts if kind_in(part.order) == SET]
    landmarks = [parts[0], *sets[-1:], parts[-1]]  # they give the entity its existence and its times
    kept = []
    for part in parts:
        properties = {name: value for name, value in part.properties.items() if deciding[name] is part}
        if properties or any(part is landmark for landmark in landmarks):
            # With the new place, its index keys differ from those of the events that it replaces.
            kept.append(Part(part.order[:ORDER_BYTES] + place.to_bytes(8), part.event_time, properties))

    # The event bears the latest time, so it must not show what a $delete before that time has removed.
    floor = deleted if deleted < parts[-1].order else b""
    shown = [part for part in kept if kind_in(part.order) == SET and part.order > floor]
    values = {name: value for part in shown for name, value in part.properties.items()}
    latest = max(entries, key=lambda entry: entry.order[:8]).event
    event = Parsed(
        event_id=f"{sum(map(_share_of_id, entries)) % (1 << 128):032x}",
        event="$set" if shown else "$unset",
        entity_type=latest.entity_type,
        entity_id=latest.entity_id,
        properties=values if shown else dict.fromkeys(deciding, _NULL),
        event_time=parts[-1].event_time,
        creation_time=latest.creation_time,
        channel=latest.channel,
    )
    order = pack_order(EPOCH + time_in(parts[-1].order), MERGED, place)
    return event, Row(now, msgspec.Raw(encode(event)), kept), order


def _share_of_id(entry: Entry) -> int:
    """A sum does not depend on which events were merged first, so a rebuild gives the same ids."""
    event = entry.event
    if entry.row.parts:
        return int(event.event_id, 16)
    return int.from_bytes(
        sha256(encode((event.entity_type, event.entity_id, event.event_id, entry.row.stored_at))).digest()
    )
