"""Answers reads from a view of a partition's disk. Each page is bounded in its work and in its size."""

import heapq
from collections.abc import Iterator, Sequence

import msgspec

from processors.entities.fold import Head, Past, decode_head, entity_json
from processors.entities.keys import (
    END,
    KIND_OF,
    KINDS,
    MERGED,
    PLAIN,
    Keys,
    entity_key,
    field,
    first_field,
    lane,
    number_key,
    order_at,
    position_of,
    short,
    text_of,
    window,
)
from processors.entities.rows import ADDRESS_BYTES, NO_ADDRESS, Parsed, Segments, encode, parse
from processors.entities.store import decode_record
from processors.state.store import View
from schemas.event_store import DEFAULT_CHANNEL
from schemas.limits import MIB
from schemas.reads import EventsById, FindEvents, GetEntity, Item, ListEntities, Page, Read

PAGE_BYTES = MIB  # a page ends with the item that reaches this
PAGE_WORK = 4000  # in seeks, of a few microseconds each

_BYTES_PER_SEEK = 2048  # decoding this much costs as much as a seek
_MERGED_TYPES = 16  # an id with more types than this is looked for by time

_Candidate = tuple[bytes, bytes | None, int]  # a position, its item's text if it is wanted, and the work that it took


def answer(view: View, read: Read) -> Page:
    number = view.get(number_key(read.app, read.channel))
    if number is None or read.limit <= 0:
        return Page([])
    keys = Keys(number)
    match read:
        case EventsById():
            candidates = _events_by_id(view, keys, read)
        case FindEvents():
            candidates = _found_events(view, keys, read)
        case ListEntities():
            candidates = _entities(view, keys, read)
        case GetEntity():
            return _entity(view, keys, read)
    items: list[Item] = []
    size = work = 0
    reached = None
    for position, text, cost in candidates:
        if len(items) >= read.limit or size >= PAGE_BYTES or work >= PAGE_WORK:
            return Page(items, reached)
        reached, work = position, work + cost
        if text is not None:
            items.append(Item(position, text))
            size += len(position) + len(text)
    return Page(items)


def _events_by_id(view: View, keys: Keys, read: EventsById) -> Iterator[_Candidate]:
    segments = Segments(view, keys)
    for position in sorted({event_id.encode() for event_id in read.ids}):
        if read.after is None or position > read.after:
            if address := view.get(keys.ids + position):
                event, cost = _event(segments, address)
                yield position, _event_json(event), cost
            else:
                yield position, None, 1


def _found_events(view: View, keys: Keys, read: FindEvents) -> Iterator[_Candidate]:
    low, high = window(read.start, read.until)
    if read.after is not None and read.newest_first:
        high = min(high, read.after)
    elif read.after is not None:
        low = max(low, read.after + b"\0")
    kinds: Sequence[int] = KINDS if read.event is None else (KIND_OF.get(read.event, PLAIN), MERGED)
    if read.only_changes:
        kinds = [kind for kind in kinds if kind != PLAIN]
    prefixes = _indexes(view, keys, read)
    lows = dict.fromkeys(kinds, low)
    if packed := view.get(keys.record):
        lows[PLAIN] = max(low, position_of(decode_record(packed).expired_to))
    lanes = [_lane(view, prefix, kind, lows[kind], high, read.newest_first) for prefix in prefixes for kind in kinds]
    names = "entity_type", "entity_id", "event", "target_entity_type", "target_entity_id"
    filters = [(name, value) for name in names if (value := getattr(read, name)) is not None]
    segments = Segments(view, keys)
    for position, address in heapq.merge(*lanes, reverse=read.newest_first):
        if address == NO_ADDRESS:
            yield position, None, 1
        else:
            event, cost = _event(segments, address)
            wanted = all(getattr(event, name) == value for name, value in filters)
            yield position, _event_json(event) if wanted else None, cost


def _indexes(view: View, keys: Keys, read: FindEvents) -> list[bytes]:
    """The narrowest that together hold all the wanted events."""
    if read.entity_id is None:
        return [keys.times]
    if read.entity_type is not None:
        return [keys.entities + entity_key(read.entity_type, read.entity_id)]
    prefix = start = keys.entities + short(read.entity_id)
    found: list[bytes] = []
    while first := next(view.scan(start, prefix + END), None):
        if len(found) == _MERGED_TYPES:
            return [keys.times]
        found.append(prefix + first_field(first[0], len(prefix)))
        start = found[-1] + END
    return found


def _lane(
    view: View, index: bytes, kind: int, low: bytes, high: bytes, backwards: bool
) -> Iterator[tuple[bytes, bytes]]:
    prefix = lane(index, kind)
    for key, value in view.scan(prefix + order_at(low, kind), prefix + order_at(high, kind), backwards):
        yield position_of(key[len(prefix) :]), value[:ADDRESS_BYTES]


def _event(segments: Segments, address: bytes) -> tuple[Parsed, int]:
    before = segments.loaded_bytes
    event = parse(segments.row(address).text)
    return event, 1 + (segments.loaded_bytes - before) // _BYTES_PER_SEEK


def _event_json(event: Parsed) -> bytes:
    event.channel = DEFAULT_CHANNEL  # which is left out
    text = encode(event)
    return msgspec.json.format(text, indent=-1) if b"\n" in text or b"\r" in text else text


def _entity(view: View, keys: Keys, read: GetEntity) -> Page:
    name = read.entity_type, read.entity_id
    if packed := view.get(keys.head(*name)):
        head, _ = _folded(view, keys, name, packed, window(None, None if read.at is None else read.at + 1))
        if head.exists:
            return Page([Item(read.entity_id.encode(), entity_json(*name, head))])
    return Page([])


def _entities(view: View, keys: Keys, read: ListEntities) -> Iterator[_Candidate]:
    prefix = keys.heads + short(read.entity_type)
    start = prefix if read.after is None else prefix + field(read.after.decode()) + b"\0"
    orders, required = window(read.start, read.until), set(read.required)
    for key, packed in view.scan(start, prefix + END):
        name = read.entity_type, text_of(key[len(prefix) :])
        head, cost = _folded(view, keys, name, packed, orders)
        wanted = head.exists and required <= head.properties.keys()
        yield name[1].encode(), entity_json(*name, head) if wanted else None, cost


def _folded(
    view: View, keys: Keys, name: tuple[str, str], packed: bytes, orders: tuple[bytes, bytes]
) -> tuple[Head, int]:
    head, (low, high) = decode_head(packed), orders
    cost = 1 + len(packed) // _BYTES_PER_SEEK
    if low <= head.first and head.last < high:
        return head, cost
    if head.last < low or high <= head.first:
        return Head(), cost
    past = Past(view, keys, entity_key(*name))
    head = past.fold(low, high)
    return head, cost + past.seeks
