"""Mutable records by key, behind a write-back cache."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

from processors.state.packing import decode, encode
from processors.state.store import State

CACHED_RECORDS = 20_000

Record = list[Any]


class Table:
    """A record that equals a new one is not stored."""

    def __init__(self, state: State, prefix: bytes, new: Callable[[], Record]) -> None:
        self._state = state
        self._prefix = prefix
        self._new = new
        self._dirty: set[Hashable] = set()
        self.records: dict[Hashable, Record] = {}

    def load(self, keys: Collection[Hashable]) -> None:
        """Put the keys into `records`, where they stay until the next flush."""
        if missing := [key for key in keys if key not in self.records]:
            stored = self._state.get_many([self._prefix + encode(key) for key in missing])
            for key, packed in zip(missing, stored, strict=True):
                self.records[key] = self._new() if packed is None else decode(packed)

    def load_to_edit(self, keys: Collection[Hashable]) -> None:
        self.load(keys)
        self._dirty.update(keys)

    def edit(self, key: Hashable) -> Record:
        self.load_to_edit((key,))
        return self.records[key]

    def flush(self) -> None:
        blank = self._new()
        for key in self._dirty:
            record = self.records[key]
            if record == blank:
                self._state.delete(self._prefix + encode(key))
            else:
                self._state.put(self._prefix + encode(key), encode(record))
        self._dirty.clear()
        if len(self.records) > CACHED_RECORDS:
            self.records.clear()
