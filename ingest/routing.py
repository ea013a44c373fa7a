"""Checks a batch of events and packs it into slices. The same input always gives the same slices."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from schemas.catalog import FieldType, Stream
from schemas.envelope import Slice
from schemas.errors import Refusal
from schemas.events import Event, read_event
from schemas.http.common import Rejection
from schemas.limits import MAX_KEY_BYTES, MIB
from schemas.partitioner import home_partition, key_bytes, partition_of

EventText = bytes | msgspec.Raw

# Repeats are recognised part by part, so gateways of different versions must agree on this.
_SLICE_BYTES = MIB

_TYPE_NAMES: dict[type, FieldType] = {
    str: "string",
    int: "integer",
    float: "float",
    bool: "boolean",
    dict: "object",
    list: "array",
}


class Identified(NamedTuple):
    """An event that counts once, whichever requests bring it."""

    text: bytes
    identity: tuple[str, ...]


class Routed(NamedTuple):
    slices: list[tuple[int, Slice]]  # each with its partition
    accepted: int
    rejected: list[Rejection]


def batch_id(app: str, stream: str, era: object, idempotency_key: str | None, body: bytes) -> bytes | None:
    """`era` changes when the events are erased, after which sending them again is no repeat."""
    if not idempotency_key:
        return None
    digest = hashlib.sha256(msgspec.msgpack.encode((app, stream, era, idempotency_key.encode(errors="surrogatepass"))))
    digest.update(body)
    return digest.digest()


def route(
    app: str,
    name: str,
    stream: Stream,
    texts: Sequence[EventText],
    partitions: int,
    batch: bytes | None,
    check: Callable[[Event], object] | None = None,
    sound: Sequence[Event] = (),
) -> Routed:
    """`batch` is the request's `batch_id`, if its repeats are to count once. `check` raises `Refusal`.

    `sound` has the events themselves, if they are at hand and known to pass `read_event`.
    """
    key_field, fields = stream.key, stream.fields
    home = home_partition(app, partitions)
    by_partition: defaultdict[int, list[EventText]] = defaultdict(list)
    rejected = []
    for index, text in enumerate(texts):
        try:
            event = sound[index] if sound else read_event(text)
            if fields:
                _check_fields(event, fields)
            if check:
                check(event)
            partition = home if key_field is None else partition_of(key_of(event, key_field), partitions)
        except Refusal as refusal:
            rejected.append(Rejection(index, str(refusal)))
        else:
            by_partition[partition].append(text)
    slices = [
        (partition, part)
        for partition, events in by_partition.items()
        for part, _ in slices_of(app, name, key_field, events, batch)
    ]
    return Routed(slices, len(texts) - len(rejected), rejected)


def route_singly(
    app: str,
    name: str,
    stream: Stream,
    events: Sequence[Identified | Refusal],
    partitions: int,
    era: object,
    check: Callable[[Event], object] | None,
) -> Routed:
    """Workers drop repeats by the slice, so each event gets its own."""
    slices, rejected = [], []
    scope = msgspec.msgpack.encode((app, name, era))
    for index, event in enumerate(events):
        if isinstance(event, Refusal):
            rejected.append(Rejection(index, str(event)))
            continue
        routed = route(app, name, stream, [event.text], partitions, None, check)
        rejected += [Rejection(index, each.error) for each in routed.rejected]
        repeats = retry_id(scope, 0, stream.key, msgspec.msgpack.encode(event.identity))
        slices += [(partition, msgspec.structs.replace(part, retry_id=repeats)) for partition, part in routed.slices]
    return Routed(slices, len(slices), rejected)


def slices_of(
    app: str, name: str, key_field: str | None, events: Sequence[EventText], batch: bytes | None
) -> Iterator[tuple[Slice, slice]]:
    """Packs the events of one partition. Each slice comes with the span of them that it holds."""
    end = 0
    for number, part in enumerate(parts_of(events)):
        array, start, end = b"[%b]" % b",".join(part), end, end + len(part)
        yield Slice(app, name, key_field, retry_id(batch, number, key_field, array), array), slice(start, end)


def key_of(event: Event, field: str) -> bytes:
    value = event.get(field)
    if type(value) is str:
        key = value.encode()
    elif value is None:
        raise Refusal(f"the stream's key '{field}' is {'null' if field in event else 'missing'}")
    elif type(value) is dict or type(value) is list:
        raise Refusal(f"the stream's key '{field}' must be a string, a number or a boolean")
    else:
        key = key_bytes(value)
    if len(key) > MAX_KEY_BYTES:
        raise Refusal(f"the stream's key '{field}' has {len(key)} bytes; the limit is {MAX_KEY_BYTES}")
    return key


def _check_fields(event: Event, fields: dict[str, FieldType]) -> None:
    for field, declared in fields.items():
        value = event.get(field)
        if value is not None:
            found = _TYPE_NAMES[type(value)]
            if found != declared and (found, declared) != ("integer", "float"):
                raise Refusal(f"field '{field}' is declared as {declared}, but is of type {found}")


def parts_of(events: Sequence[EventText]) -> Iterator[Sequence[EventText]]:
    start = 0
    if sum(map(len, events)) + len(events) > _SLICE_BYTES:
        size = 0
        for index, text in enumerate(events):
            if size and size + len(text) >= _SLICE_BYTES:
                yield events[start:index]
                start, size = index, 0
            size += len(text) + 1
    yield events[start:]


def retry_id(batch: bytes | None, part: int, key_field: str | None, events: bytes) -> bytes | None:
    if batch is None:
        return None
    # After a change to the stream, the same request may give other slices, and those must not be dropped as repeats.
    return hashlib.sha256(msgspec.msgpack.encode((batch, part, key_field, events))).digest()[:16]
