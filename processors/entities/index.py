"""A store's indexes and heads. They follow from its rows, whatever the order of adding them, and so are local."""

from processors.entities.fold import Past, fold_in, fold_out
from processors.entities.heads import Entity, HeadCache, Heads
from processors.entities.keys import (
    DELETE,
    END,
    KINDS,
    MERGED,
    PLAIN,
    SET,
    Keys,
    entity_key,
    field,
    kind_in,
    lane,
)
from processors.entities.rows import NO_ADDRESS, Entry, Properties
from processors.state.store import State


class _Fields(dict[str, bytes]):
    def __missing__(self, text: str) -> bytes:
        self[text] = field(text)
        return self[text]


class Index:
    def __init__(self, state: State, keys: Keys, cache: HeadCache) -> None:
        self.heads = Heads(keys, cache)
        self._state = state
        self._keys = keys
        self._times = [lane(keys.times, kind) for kind in KINDS]
        self._names = _Fields()
        self._writes: dict[bytes, bytes] = {}

    def address_of(self, event_id: str) -> bytes | None:
        return self._written().get(self._keys.ids + event_id.encode())

    def addresses_of(self, event_ids: list[str]) -> list[bytes | None]:
        prefix = self._keys.ids
        return self._written().get_many([prefix + event_id.encode() for event_id in event_ids])

    def add(self, entry: Entry) -> Entity | None:
        """Gives the entity, if the event is one that folds."""
        keys, writes, event, order, address = self._keys, self._writes, entry.event, entry.order, entry.address
        kind = order[8]
        writes[keys.ids + event.event_id.encode()] = address
        writes[self._times[kind] + order] = address
        if kind >= PLAIN:
            writes[self._by_entity(entity_key(event.entity_type, event.entity_id), order)] = address
            if kind == PLAIN:
                return None
        entity = self.heads.edit(event)
        if kind == MERGED:
            for part in entry.parts():
                self._add_part(entity, NO_ADDRESS, part.order, part.event_time, part.properties)
        else:
            self._add_part(entity, address, order, event.event_time, event.properties)
        return entity

    def remove(self, entry: Entry) -> Entity | None:
        state, keys, event, order = self._written(), self._keys, entry.event, entry.order
        kind = kind_in(order)
        # A restore may meet an event's replacement before its removal.
        if self.address_of(event.event_id) == entry.address:
            state.delete(keys.ids + event.event_id.encode())
        state.delete(self._times[kind] + order)
        state.delete(self._by_entity(entity_key(event.entity_type, event.entity_id), order))
        if kind == PLAIN:
            state.put(self._times[PLAIN], b"")  # so a scan of the lane before stops short of the deleted keys
            return None
        entity = self.heads.edit(event)
        for part in entry.parts():
            state.delete(self._by_entity(entity.key, part.order))
            for name in part.properties:
                state.delete(keys.history + entity.key + self._names[name] + part.order)
            entity.head = fold_out(entity.head, part, Past(state, keys, entity.key))
        return entity

    def flush(self) -> None:
        self.heads.flush()
        self._written()
        self._names.clear()

    def _add_part(self, entity: Entity, address: bytes, order: bytes, event_time: str, named: Properties) -> None:
        keys, writes, kind = self._keys, self._writes, order[8]
        writes[b"%b%b%c%b" % (keys.entities, entity.key, kind, order)] = address + event_time.encode()
        if kind != DELETE:
            history, names = keys.history + entity.key, self._names
            for name, value in named.items():
                writes[history + names[name] + order] = bytes(value) if kind == SET else b""
        for name in fold_in(entity.head, kind, order, event_time, named):
            Past(self._written(), keys, entity.key).decide(entity.head, name, entity.head.deleted, END)

    def _by_entity(self, entity: bytes, order: bytes) -> bytes:
        return lane(self._keys.entities + entity, kind_in(order)) + order

    def _written(self) -> State:
        self._state.put_many(self._writes)
        self._writes.clear()
        return self._state
