"""Cleans one store by its app's retention, on the log's clock.

Only events that do not fold expire. For the other two rules each segment is examined once, in the order of arrival:
a *keeper* is the event that stands for all its duplicates, or for all its entity's `$set`s and `$unset`s, so far.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice

from processors.entities.keys import END, PLAIN, lane, time_in, time_key
from processors.entities.merging import merged
from processors.entities.rows import Entry, decode_segment, encode, entry_of
from processors.entities.store import Store
from processors.stamps import NEVER
from schemas.catalog import Retention
from schemas.limits import MAX_EVENT_BYTES, MIB

SETTLING_MS = 5000  # for this long an event stays as it was sent
STEP_EVENTS = 512

_STEP_BYTES = 2 * MIB
_PAUSE_MS = 1000  # between rounds, so that each has many events to do and an idle log gets few ticks


class Cleaner:
    def __init__(self, store: Store, retention: Retention, new_place: Callable[[], int]) -> None:
        self.due_ms = 0
        self._store = store
        self._retention = retention
        self._new_place = new_place

    def wake(self, now: int) -> None:
        self.due_ms = min(self.due_ms, now + _PAUSE_MS)

    def step(self, now: int) -> None:
        due_ms = self._expire(now)
        self._store.flush(now)
        due_ms = min(due_ms, self._examine(now))
        self._store.flush(now)
        self.due_ms = now if due_ms <= now else max(due_ms, now + _PAUSE_MS)

    def _expire(self, now: int) -> int:
        """Gives when there will be more to do, as `_examine` does."""
        store, duration_ms = self._store, self._retention.duration_ms
        if duration_ms is None:
            return NEVER
        prefix, limit = lane(store.keys.times, PLAIN), time_key(now - duration_ms + 1)
        oldest = list(islice(store.state.scan(prefix + store.record.expired_to, prefix + END), STEP_EVENTS))
        for key, address in oldest:
            store.record.expired_to = order = key[len(prefix) :]
            if order >= limit or store.segments.loaded_bytes >= _STEP_BYTES:
                return time_in(order) + duration_ms
            store.remove(store.segments.entry(address))
        return now if oldest else NEVER

    def _examine(self, now: int) -> int:
        store, record, retention = self._store, self._store.record, self._retention
        rules = retention.compress_properties, retention.remove_duplicates
        if not any(rules):
            return NEVER
        if rules != record.examined_for:
            record.examined_to, record.examined_for, record.has_keepers = b"", rules, True
        entries, due_ms = self._settled(now)
        groups: defaultdict[bytes, list[Entry]] = defaultdict(list)
        for entry in entries:
            if retention.compress_properties and (key := store.merging_key(entry)):
                groups[key].append(entry)
            elif retention.remove_duplicates:
                self._keep_latest(entry, now)
        for key, group in groups.items():
            self._compress(key, group, now)
        return due_ms

    def _settled(self, now: int) -> tuple[list[Entry], int]:
        """The next events to examine, and when there will be more."""
        store, prefix = self._store, self._store.keys.segments
        entries: list[Entry] = []
        size = 0
        for key, packed in store.state.scan(prefix + store.record.examined_to, prefix + END):
            number, rows = key[len(prefix) :], decode_segment(packed)
            due_ms = max(row.stored_at for row in rows.values()) + SETTLING_MS
            if due_ms > now or len(entries) >= STEP_EVENTS or size >= _STEP_BYTES:
                return entries, due_ms
            # A merged event is made a keeper at once, unless it is too large to be merged again.
            entries += [entry_of(number, place, row) for place, row in rows.items() if not row.parts]
            size += len(packed)
            store.record.examined_to = number + b"\0"
        return entries, NEVER

    def _keep_latest(self, entry: Entry, now: int) -> None:
        store = self._store
        key = store.duplicates_key(entry)
        address = store.state.get(key)
        if address and address != entry.address:
            earlier, entry = sorted((entry, store.segments.entry(address)), key=lambda each: each.order)
            store.discard(earlier, now)
        store.state.put(key, entry.address)

    def _compress(self, key: bytes, group: list[Entry], now: int) -> None:
        store = self._store
        address = store.state.get(key)
        if address and all(address != entry.address for entry in group):
            group = [store.segments.entry(address), *group]
        runs: list[list[Entry]] = []
        room = 0
        for entry in group:
            size = len(encode(entry.row))
            if size > room:
                runs.append([])
                room = MAX_EVENT_BYTES
            runs[-1].append(entry)
            room -= size
        for run in runs:
            store.state.put(key, self._merge(run, now) if len(run) > 1 else run[0].address)

    def _merge(self, run: list[Entry], now: int) -> bytes:
        """The fold stays as it is, so there is nothing to publish."""
        store, place = self._store, self._new_place()
        event, row, order = merged(run, store.index.heads.edit(run[0].event).head.deleted, place, now)
        store.add(event, row, order, place, len(encode(row)))
        for entry in run:
            store.remove(entry)
        address = store.index.address_of(event.event_id)
        assert address is not None
        return address
