"""All the event stores of one partition."""

from collections.abc import Mapping

import msgspec

from processors.effects import Effects
from processors.entities.erasure import sweep
from processors.entities.heads import HeadCache
from processors.entities.incoming import Reject, read_deletion, read_stored, readable
from processors.entities.keys import NUMBER_BYTES, STORES, number_key
from processors.entities.retention import Cleaner
from processors.entities.rows import Row
from processors.entities.store import Store, StoreRecord, decode_record
from processors.stamps import NEVER
from processors.state.store import State, after
from schemas.catalog import Registration, Retention
from schemas.envelope import Claim, Erasure, Slice
from schemas.event_store import EVENTS_STREAM
from schemas.limits import MAX_PARTITIONS

# How far a gateway's clock may be ahead of the broker's and still order events across partitions.
_CLOCK_SKEW_MS = 2000


class StoresMark(msgspec.Struct, array_like=True):
    """The stores' part of the checkpoint."""

    made: int = 0
    microsecond: int = 0  # of the last place


class Stores:
    def __init__(self, partition: int, mark: StoresMark, state: State, effects: Effects) -> None:
        self._partition = partition
        self._mark = mark
        self._state = state
        self._effects = effects
        self._cache = HeadCache(state)
        self._in_use: dict[tuple[str, str], Store] = {}
        self._erased: list[Store] = []
        self._touched: dict[Store, None] = {}
        self._retentions: dict[str, Retention] = {}
        self._cleaners: dict[Store, Cleaner] = {}
        for key, packed in state.scan(STORES, after(STORES)):
            store = Store(state, effects, self._cache, key[len(STORES) :], record := decode_record(packed))
            if record.erased:
                self._erased.append(store)
            else:
                self._in_use[record.app, record.channel] = store

    def follow(self, registrations: Mapping[str, Registration]) -> None:
        self._retentions = {app: entry.retention for app, entry in registrations.items() if entry.retention}
        for store in self._in_use.values():
            self._follow(store)

    def take(self, part: Slice, texts: list[msgspec.Raw], stored_at: int, now: int, reject: Reject) -> list[int]:
        """Gives the indexes of the events that it has not rejected."""
        if part.stream != EVENTS_STREAM:
            deletions = readable(texts, read_deletion, "the event store", reject)
            for deletion in deletions.values():
                store = self._touch(part.app, deletion.channel)
                if store and (entry := store.find(deletion.event_id)) and entry.event.entity_id == deletion.entity_id:
                    store.discard(entry, now)
            return list(deletions)
        events = readable(texts, read_stored, "the event store", reject)
        wanted = part.places if len(part.places) == len(texts) else [now * 1000] * len(texts)
        latest = (now + _CLOCK_SKEW_MS) * 1000
        store = None
        for number, (event, time) in events.items():
            if store is None or event.channel != store.record.channel:
                store = self._in_use.get((part.app, event.channel)) or self._make(part.app, event.channel)
                self._touched[store] = None
            place = self._place(wanted[number] if wanted[number] < latest else latest)
            store.incoming.append((event, Row(stored_at, texts[number]), time, place, now))
        return list(events)

    def claim(self, claim: Claim, now: int) -> None:
        if store := self._touch(claim.app, claim.channel):
            for event_id, known in zip(claim.ids, store.index.addresses_of(claim.ids), strict=True):
                entry = store.find(event_id) if known else None
                if entry and (entry.row.stored_at, self._partition) < (claim.stored_at, claim.partition):
                    store.discard(entry, now)

    def erase(self, erasure: Erasure, now: int) -> None:
        """Reads find nothing from here on. The keys go later, in `work`."""
        self.end_step(now)
        for app, channel in list(self._in_use):
            if app == erasure.app and (erasure.scope != "channel" or channel == erasure.channel):
                store = self._in_use.pop((app, channel))
                self._state.delete(number_key(app, channel))
                self._cleaners.pop(store, None)
                self._erased.append(store)
                store.record.erased = True
                store.save_record()
        if erasure.scope == "app":  # its topic may be deleted at any moment now
            self._effects.entities.pop(erasure.app, None)
            for store in self._erased:
                if store.record.app == erasure.app:
                    store.record.unpublished_to = None
                    store.save_record()

    def end_step(self, now: int) -> None:
        for store in self._touched:
            store.flush(now)
            if cleaner := self._cleaners.get(store):
                cleaner.wake(now)
        self._touched.clear()

    def due_ms(self) -> int:
        """When retention next has something to do."""
        return min((cleaner.due_ms for cleaner in self._cleaners.values()), default=NEVER)

    def work(self, now: int) -> bool:
        """Do one bounded step of erasure and one of retention, if there is any to do."""
        worked = bool(self._erased)
        if worked:
            record = self._erased[0].record
            if sweep(self._erased[0], self._in_use.get((record.app, record.channel)), self._effects, now):
                del self._erased[0]
        if self.due_ms() > now:
            return worked
        min(self._cleaners.values(), key=lambda cleaner: cleaner.due_ms).step(now)
        return True

    def _place(self, microsecond: int = 0) -> int:
        mark = self._mark
        mark.microsecond = microsecond = microsecond if microsecond > mark.microsecond else mark.microsecond + 1
        return microsecond * MAX_PARTITIONS + self._partition

    def _touch(self, app: str, channel: str) -> Store | None:
        if store := self._in_use.get((app, channel)):
            self._touched[store] = None
            store.take_incoming()
        return store

    def _make(self, app: str, channel: str) -> Store:
        number = self._mark.made.to_bytes(NUMBER_BYTES)
        self._mark.made += 1
        self._state.put(number_key(app, channel), number)
        store = self._in_use[app, channel] = Store(
            self._state, self._effects, self._cache, number, StoreRecord(app, channel)
        )
        self._follow(store)
        return store

    def _follow(self, store: Store) -> None:
        if retention := self._retentions.get(store.record.app):
            self._cleaners[store] = Cleaner(store, retention, self._place)
        else:
            self._cleaners.pop(store, None)
