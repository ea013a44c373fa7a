"""Keeps a disk's indexes in step with the rows that a restore writes to it."""

from processors.entities.heads import HeadCache
from processors.entities.index import Index
from processors.entities.keys import NUMBER_BYTES, SEGMENTS, STORES, Keys
from processors.entities.rows import decode_segment, entry_of
from processors.state.store import Changes, Disk, State

_STORE_END = len(SEGMENTS) + NUMBER_BYTES


def with_indexes(disk: Disk, writes: dict[bytes, bytes | None]) -> Changes:
    """The changelog's next writes, with what they do to the indexes. The disk must get all of it at once."""
    state = State(disk)
    changed = sorted(key for key in writes if key.startswith(SEGMENTS))
    indexes: dict[bytes, Index] = {}
    for key, stored in zip(changed, disk.read(changed), strict=True):
        store, segment = key[len(SEGMENTS) : _STORE_END], key[_STORE_END:]
        if store not in indexes:
            indexes[store] = Index(state, Keys(store), HeadCache(state))
        index = indexes[store]
        before, after = decode_segment(stored or b"{}"), decode_segment(writes[key] or b"{}")
        for place in before.keys() - after.keys():
            index.remove(entry_of(segment, place, before[place]))
        for place, row in after.items():
            if place not in before:
                index.add(entry_of(segment, place, row))
    for index in indexes.values():
        index.flush()
    for key, value in writes.items():
        if value is None and key.startswith(STORES):
            state.drop(Keys(key[len(STORES) :]).local)
    changes = state.seal()
    return Changes(changes.dropped, changes.writes | writes)
