"""Mutable records by key, behind a write-back cache."""

from collections.abc import Callable, Collection, Hashable
from itertools import compress, islice, repeat
from operator import not_
from typing import Any

from processors.state.packing import decode, encode
from processors.state.store import State, after
from schemas.limits import MAX_STATE_RECORD_BYTES, MIB
from schemas.suspension import OverLimit

CACHED_RECORDS = 20_000

_TOO_LARGE = f"the state of one group or key has outgrown {MAX_STATE_RECORD_BYTES // MIB} MiB"

Record = list[Any]


class Table:
    """A record that equals a new one is not stored. Records stay in `records` until the next flush."""

    def __init__(self, state: State, prefix: bytes, new: Callable[[], Record]) -> None:
        self._state = state
        self._prefix = prefix
        self._new = new
        self._dirty: set[Hashable] = set()
        self._stored: dict[Hashable, int] = {}  # the bytes of the cached records that the state has
        self._complete = False  # whether the cache is known to have every record
        self.records: dict[Hashable, Record] = {}

    def load(self, keys: Collection[Hashable]) -> None:
        if missing := [key for key in keys if key not in self.records]:
            stored: list[bytes | None] = [None] * len(missing)
            if not self._complete:
                stored = self._state.get_many([self._prefix + encode(key) for key in missing])
            for key, packed in zip(missing, stored, strict=True):
                if packed is None:
                    self.records[key] = self._new()
                else:
                    self.records[key] = decode(packed)
                    self._stored[key] = len(packed)

    def load_to_edit(self, keys: Collection[Hashable]) -> None:
        self.load(keys)
        self._dirty.update(keys)

    def get(self, key: Hashable) -> Record:
        if (record := self.records.get(key)) is None:
            packed = None if self._complete else self._state.get(self._prefix + encode(key))
            if packed is not None:
                self._stored[key] = len(packed)
            record = self.records[key] = self._new() if packed is None else decode(packed)
        return record

    def edit(self, key: Hashable) -> Record:
        self._dirty.add(key)
        return self.records.get(key) or self.get(key)

    def create(self, key: Hashable, record: Record) -> None:
        """Put a record under a key that is known to have none, which saves a read."""
        self.records[key] = record
        self._dirty.add(key)

    def take(self, key: Hashable) -> Record:
        """Remove the record."""
        record = self.edit(key)
        self.records[key] = self._new()
        return record

    def all_keys(self) -> list[Hashable]:
        """Those that have a record, in the order of their encoding."""
        if not self._complete:
            return self.keys_from(b"", None)
        blank = self._new()
        return sorted((key for key, record in self.records.items() if record != blank), key=encode)

    def keys_from(self, start: bytes, count: int | None) -> list[Hashable]:
        """Some of `all_keys`, from an encoding on."""
        self._write()
        items = islice(self._state.scan(self._prefix + start, after(self._prefix)), count)
        return [decode(stored[len(self._prefix) :]) for stored, _ in items]

    def clear(self) -> None:
        """Remove every record. Until the cache next overflows, nothing then has to be read."""
        if self._complete:
            self._delete(list(self._stored))
        else:
            self._state.drop(self._prefix)
        self._forget()
        self._complete = True

    def flush(self) -> None:
        self._write()
        if len(self.records) > CACHED_RECORDS:
            self._forget()

    def _forget(self) -> None:
        self.records.clear()
        self._stored.clear()
        self._dirty.clear()
        self._complete = False

    def _delete(self, keys: Collection[Hashable]) -> None:
        freed = 0
        for key in keys:
            self._state.delete(name := self._prefix + encode(key))
            freed += len(name) + self._stored.pop(key)
        self._state.resize(self._prefix, -freed)

    def _write(self) -> None:
        if not self._dirty:
            return
        blank, records, prefix, stored = self._new(), self.records, self._prefix, self._stored
        filled = {key: encode(record) for key in self._dirty if (record := records[key]) != blank}
        sizes = list(map(len, filled.values()))
        if max(sizes, default=0) > MAX_STATE_RECORD_BYTES:
            raise OverLimit("state", _TOO_LARGE)
        self._delete(stored.keys() & self._dirty.difference(filled))
        names = [prefix + encode(key) for key in filled]
        self._state.put_many(dict(zip(names, filled.values(), strict=True)))
        before = list(map(stored.get, filled, repeat(0)))
        new_names = sum(map(len, compress(names, map(not_, before))))
        self._state.resize(prefix, sum(sizes) - sum(before) + new_names)
        stored.update(zip(filled, sizes, strict=True))
        self._dirty.clear()
