"""Mutable records by key, behind a write-back cache."""

from collections.abc import Callable, Collection, Hashable
from itertools import islice
from typing import Any

from processors.state.packing import decode, encode
from processors.state.store import State, after

CACHED_RECORDS = 20_000

Record = list[Any]


class Table:
    """A record that equals a new one is not stored. Records stay in `records` until the next flush."""

    def __init__(self, state: State, prefix: bytes, new: Callable[[], Record]) -> None:
        self._state = state
        self._prefix = prefix
        self._new = new
        self._dirty: set[Hashable] = set()
        self._unstored: set[Hashable] = set()  # cached keys that the state lacks, and that need no tombstone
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
                    self._unstored.add(key)
                else:
                    self.records[key] = decode(packed)

    def load_to_edit(self, keys: Collection[Hashable]) -> None:
        self.load(keys)
        self._dirty.update(keys)

    def get(self, key: Hashable) -> Record:
        if (record := self.records.get(key)) is None:
            packed = None if self._complete else self._state.get(self._prefix + encode(key))
            if packed is None:
                self._unstored.add(key)
            record = self.records[key] = self._new() if packed is None else decode(packed)
        return record

    def edit(self, key: Hashable) -> Record:
        self._dirty.add(key)
        return self.records.get(key) or self.get(key)

    def create(self, key: Hashable, record: Record) -> None:
        """Put a record under a key that is known to have none, which saves a read."""
        if key not in self.records:
            self._unstored.add(key)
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
            for key in self.records.keys() - self._unstored:
                self._state.delete(self._prefix + encode(key))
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
        self._unstored.clear()
        self._dirty.clear()
        self._complete = False

    def _write(self) -> None:
        blank, records, prefix, unstored = self._new(), self.records, self._prefix, self._unstored
        filled = {key: record for key in self._dirty if (record := records[key]) != blank}
        for key in self._dirty.difference(filled, unstored):
            self._state.delete(prefix + encode(key))
        self._state.put_many({prefix + encode(key): encode(record) for key, record in filled.items()})
        unstored |= self._dirty
        unstored.difference_update(filled)
        self._dirty.clear()
