"""One app's and channel's events on one partition. What a step changes reaches the state at its `flush`."""

from contextlib import suppress
from hashlib import sha256

import msgspec

from processors.effects import Effects
from processors.entities.fold import entity_json
from processors.entities.heads import LARGE_BYTES, Entity, HeadCache
from processors.entities.index import Index
from processors.entities.keys import EPOCH, KIND_OF, MERGED, ORDER_BYTES, PLAIN, SET, UNSET, Keys, kind_in, pack_order
from processors.entities.rows import Entry, Parsed, Row, Segments, encode
from processors.state.store import State
from schemas.limits import MAX_RECORD_BYTES

MAX_PUBLISHED_BYTES = MAX_RECORD_BYTES // 2

_SEGMENT_BYTES = 16_384  # a look-up reads this much, and a removal writes it again
_RUN_EVENTS = 64  # enough to share the cost of a read, and few enough for their heads to stay in the processor's cache

Incoming = tuple[Parsed, Row, int, int, int]  # with its eventTime, its place and the clock


class StoreRecord(msgspec.Struct, array_like=True):
    app: str
    channel: str
    erased: bool = False
    unpublished_to: bytes | None = b""  # of an erased store's heads; None once the topic needs no more tombstones
    examined_to: bytes = b""  # the segments that retention has compressed or searched for duplicates
    examined_for: tuple[bool, bool] = (False, False)  # which of the two
    has_keepers: bool = False
    expired_to: bytes = bytes(ORDER_BYTES)  # no plain event has a lower order, so scans skip the expired keys


decode_record = msgspec.msgpack.Decoder(StoreRecord).decode


class Store:
    def __init__(self, state: State, effects: Effects, cache: HeadCache, number: bytes, record: StoreRecord) -> None:
        self.state = state
        self.keys = Keys(number)
        self.record = record
        self.index = Index(state, self.keys, cache)
        self.incoming: list[Incoming] = []
        self.segments = Segments(state, self.keys)
        self.swept_to = b""  # of an erased store's keys
        self._saved_record = state.get(self.keys.record)
        self._effects = effects
        self._changed: set[bytes] = set()
        self._newest = b""
        self._room = 0
        self._postponed: dict[bytes, Entity] = {}

    def save_record(self) -> None:
        if (packed := msgspec.msgpack.encode(self.record)) != self._saved_record:
            self._saved_record = packed
            self.state.put(self.keys.record, packed)

    def find(self, event_id: str) -> Entry | None:
        address = self.index.address_of(event_id)
        return self.segments.entry(address) if address else None

    def take_incoming(self) -> None:
        """Store the events that have gathered from slices of any size."""
        incoming, self.incoming = self.incoming, []
        for start in range(0, len(incoming), _RUN_EVENTS):
            self._take(incoming[start : start + _RUN_EVENTS])
            self.index.heads.flush(large=False)

    def _take(self, incoming: list[Incoming]) -> None:
        ids = [each[0].event_id for each in incoming]
        addresses = self.index.addresses_of(ids)
        self.index.heads.load([each[0] for each in incoming if each[0].event in KIND_OF])
        seen: set[str] = set()
        for (event, row, time, place, now), known in zip(incoming, addresses, strict=True):
            old = self.find(event.event_id) if known or event.event_id in seen else None
            former = self.remove(old) if old else None
            seen.add(event.event_id)
            order = pack_order(EPOCH + time, KIND_OF.get(event.event, PLAIN), place)
            if (entity := self.add(event, row, order, place, len(row.text))) is not None:
                self.publish(entity, now)
            if former is not None and former is not entity:
                self.publish(former, now)

    def add(self, event: Parsed, row: Row, order: bytes, place: int, size: int) -> Entity | None:
        """Gives the entity that is then to be published, as `remove` does."""
        if size > self._room:
            self._newest, self._room = order[9:], _SEGMENT_BYTES
            self.segments.loaded[self._newest] = {}
            self._changed.add(self._newest)
        self._room -= size
        self.segments.loaded[self._newest][place] = row
        if order < self.record.expired_to and kind_in(order) == PLAIN:
            self.record.expired_to = order
        return self.index.add(Entry(self._newest + order[9:], order, row, event))

    def remove(self, entry: Entry) -> Entity | None:
        number = entry.address[:8]
        del self.segments.segment(number)[int.from_bytes(entry.address[8:])]
        self._changed.add(number)
        if self.record.has_keepers:
            for key in (self.duplicates_key(entry), self.merging_key(entry)):
                if key and self.state.get(key) == entry.address:
                    self.state.delete(key)
        return self.index.remove(entry)

    def discard(self, entry: Entry, now: int) -> None:
        if entity := self.remove(entry):
            self.publish(entity, now)

    def duplicates_key(self, entry: Entry) -> bytes:
        """Equal for events that differ only in their id and times."""
        event = entry.event
        properties = encode(event.properties)
        with suppress(ValueError):  # a number that no float holds is compared as it was written
            properties = msgspec.json.encode(msgspec.json.decode(properties), order="sorted")
        names = event.event, event.entity_type, event.entity_id, event.target_entity_type, event.target_entity_id
        return self._keeper_key(encode((*names, event.pr_id)) + properties)

    def merging_key(self, entry: Entry) -> bytes | None:
        """Equal for the events that compression makes one of."""
        if kind_in(entry.order) not in (SET, UNSET, MERGED):
            return None
        return self._keeper_key(encode((entry.event.entity_type, entry.event.entity_id)))

    def publish(self, entity: Entity, now: int) -> None:
        if entity.is_large and entity.published_text:
            self._postponed[entity.key] = entity
        elif entity.head.exists:
            text = entity_json(entity.type, entity.id, entity.head)
            if text != entity.published_text:
                entity.published, entity.published_text = True, text
                entity.is_large |= len(text) > LARGE_BYTES
                if len(text) > MAX_PUBLISHED_BYTES:
                    text = entity_json(entity.type, entity.id, entity.head, with_properties=False)
                self.emit(entity.type, entity.id, text, now)
        elif entity.published:
            entity.published, entity.published_text = False, b""
            self.emit(entity.type, entity.id, None, now)

    def emit(self, entity_type: str, entity_id: str, text: bytes | None, now: int) -> None:
        record, effects = self.record, self._effects
        effects.entities[record.app].append((now, encode((record.channel, entity_type, entity_id)), text))
        effects.rows += 1 + len(text or b"") // 1024

    def flush(self, now: int) -> None:
        self.take_incoming()
        for entity in self._postponed.values():
            entity.published_text = b""
            self.publish(entity, now)
        self._postponed.clear()
        for number in self._changed:
            if rows := self.segments.loaded[number]:
                self.state.put(self.keys.segments + number, encode(rows))
            else:
                self.state.delete(self.keys.segments + number)
        self._changed.clear()
        self.segments = Segments(self.state, self.keys)
        self._room = 0
        self.index.flush()
        self.save_record()

    def _keeper_key(self, text: bytes) -> bytes:
        return self.keys.keepers + sha256(text).digest()
