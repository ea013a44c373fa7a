"""Entities' heads: unpacked while events are folded into them, and cached as they are stored."""

from collections.abc import Iterable, Mapping

import msgspec

from processors.entities.fold import Head, decode_head, packed_head
from processors.entities.keys import Keys, entity_key
from processors.entities.rows import Parsed
from processors.state.store import State
from schemas.limits import MIB

CACHED_BYTES = 4 * MIB  # for each partition
LARGE_BYTES = 8192  # a larger entity stays unpacked to the end of a step, and is published at most twice in it


class Entity(msgspec.Struct, gc=False):
    type: str
    id: str
    key: bytes
    head_key: bytes
    head: Head
    published: bool  # whether the entities topic has it
    published_text: bytes = b""  # if that was since it was unpacked
    is_large: bool = False


class HeadCache:
    """Shared by a partition's stores. It has no changes that the state lacks."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._packed: dict[bytes, bytes | None] = {}
        self._size = 0

    def read(self, keys: list[bytes]) -> list[bytes | None]:
        cached = self._packed
        if missing := [key for key in keys if key not in cached]:
            self._remember(dict(zip(missing, self._state.get_many(missing), strict=True)))
        return list(map(cached.__getitem__, keys))

    def write(self, heads: dict[bytes, bytes]) -> None:
        self._state.put_many(heads)
        self._remember(heads)
        if self._size > CACHED_BYTES:
            self._packed.clear()
            self._size = 0

    def delete(self, key: bytes) -> None:
        self._state.delete(key)
        self._remember({key: None})

    def _remember(self, heads: Mapping[bytes, bytes | None]) -> None:
        cached, size = self._packed, self._size
        for key, packed in heads.items():
            size += len(packed or b"") + (-len(cached[key] or b"") if key in cached else len(key))
            cached[key] = packed
        self._size = size


class Heads:
    def __init__(self, keys: Keys, cache: HeadCache) -> None:
        self._keys = keys
        self._cache = cache
        self._unpacked: dict[tuple[str, str], Entity] = {}

    def load(self, events: Iterable[Parsed]) -> None:
        """Read these events' heads together."""
        unpacked = self._unpacked
        missing = list({(event.entity_type, event.entity_id) for event in events}.difference(unpacked))
        head_keys = [self._keys.head(*name) for name in missing]
        for name, head_key, packed in zip(missing, head_keys, self._cache.read(head_keys), strict=True):
            head = decode_head(packed) if packed else Head()
            is_large = packed is not None and len(packed) > LARGE_BYTES
            unpacked[name] = Entity(*name, entity_key(*name), head_key, head, head.set > head.deleted, b"", is_large)

    def edit(self, event: Parsed) -> Entity:
        name = event.entity_type, event.entity_id
        if name not in self._unpacked:
            self.load([event])
        return self._unpacked[name]

    def flush(self, *, large: bool = True) -> None:
        entities, self._unpacked = self._unpacked, {}
        writes = {}
        for name, entity in entities.items():
            if entity.is_large and not large:
                self._unpacked[name] = entity
            elif entity.head.last:
                entity.head.type = entity.type
                writes[entity.head_key] = packed_head(entity.head)
            else:
                self._cache.delete(entity.head_key)
        self._cache.write(writes)
