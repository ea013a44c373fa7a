"""A partition's key-value state: its disk, with the changes that the disk does not have yet on top."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Protocol

from processors.state.sizes import SIZES, Sizes

# Keys that start with this hold what can be rebuilt from the others. They stay out of the changelog.
LOCAL = b"~"

Items = Iterator[tuple[bytes, bytes]]

_FEW_KEYS = 256  # inserting these one by one is quicker than sorting again
_SHORT_STEP_DIVISOR = 32  # which makes a step about a millisecond
_key_of = itemgetter(0)


def after(prefix: bytes) -> bytes:
    """The least key that is greater than all those with the prefix."""
    stem = prefix.rstrip(b"\xff")
    return stem[:-1] + bytes([stem[-1] + 1])


class DiskFailure(Exception):
    """The state cannot be trusted, through no fault of a statement."""


@dataclass
class Changes:
    dropped: tuple[bytes, ...] = ()  # local prefixes, which go before the writes
    writes: dict[bytes, bytes | None] = field(default_factory=dict)
    _ordered: list[bytes] = field(default_factory=list, init=False, compare=False)  # made only when a scan needs it

    def durable(self) -> list[tuple[bytes, bytes | None]]:
        return [(key, self.writes[key]) for key in self.writes if key < LOCAL]

    def scan(self, start: bytes, stop: bytes, backwards: bool) -> Iterator[tuple[bytes, None]]:
        ordered = self._ordered
        fresh = list(islice(reversed(self.writes), len(self.writes) - len(ordered)))
        if len(fresh) > _FEW_KEYS:
            ordered += fresh
            ordered.sort()
        else:
            for key in fresh:
                insort(ordered, key)
        places = range(bisect_left(ordered, start), bisect_left(ordered, stop))
        return ((ordered[place], None) for place in (reversed(places) if backwards else places))


class View(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items:
        """The items with `start <= key < stop`."""


class Disk(Protocol):
    def read(self, keys: list[bytes]) -> list[bytes | None]: ...

    def keys(self, prefix: bytes) -> Iterator[bytes]: ...

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items: ...


class State:
    """Changes are open, then sealed while they are being committed, then on the disk."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._open = Changes()
        self._sealed = Changes()
        self.unsealed_bytes = 0
        self.short_steps = False  # set while readers wait for the gaps between steps. No result depends on it
        self.strain = 0  # how many more steps are to be short, after one that was heavy
        self.sizes = Sizes(disk.scan(SIZES, after(SIZES)))

    def step_size(self, usual: int) -> int:
        return max(usual // _SHORT_STEP_DIVISOR, 1) if self.short_steps or self.strain else usual

    def get(self, key: bytes) -> bytes | None:
        for changes in (self._open, self._sealed):
            if key in changes.writes:
                return changes.writes[key]
            if key.startswith(changes.dropped):
                return None
        return self._disk.read([key])[0]

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        if self._open.dropped or self._sealed.dropped:
            return [self.get(key) for key in keys]
        values = self._disk.read(keys)
        for writes in (self._sealed.writes, self._open.writes):
            if not writes.keys().isdisjoint(keys):
                values = [writes.get(key, value) for key, value in zip(keys, values, strict=True)]
        return values

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items:
        """Not to be resumed after a write."""
        layers = self._sealed, self._open
        sources: list[Iterator[tuple[bytes, bytes | None]]] = [self._disk.scan(start, stop, backwards)]
        sources += [changes.scan(start, stop, backwards) for changes in layers]
        for key, items in groupby(heapq.merge(*sources, key=_key_of, reverse=backwards), _key_of):
            _, value = next(items)  # the disk's, if it has one
            for changes in layers:
                value = changes.writes.get(key, None if key.startswith(changes.dropped) else value)
            if value is not None:
                yield key, value

    def put(self, key: bytes, value: bytes) -> None:
        self._open.writes[key] = value
        self.unsealed_bytes += len(value)

    def put_many(self, values: dict[bytes, bytes]) -> None:
        self._open.writes.update(values)
        self.unsealed_bytes += sum(map(len, values.values()))

    def delete(self, key: bytes) -> None:
        self._open.writes[key] = None

    def drop(self, prefix: bytes) -> None:
        """Delete every key that starts with the prefix."""
        writes = self._open.writes
        if prefix.startswith(LOCAL):
            self._open = Changes(
                (*self._open.dropped, prefix), {key: writes[key] for key in writes if not key.startswith(prefix)}
            )
        else:  # the changelog needs a tombstone for each
            pending = [key for key in (*writes, *self._sealed.writes) if key.startswith(prefix)]
            writes.update(dict.fromkeys([*pending, *self._disk.keys(prefix)]))
            self.sizes.drop(prefix)

    def revert(self, prefixes: tuple[bytes, ...]) -> None:
        """Undo all that has happened under the prefixes since the last seal."""
        dropped, writes = self._open.dropped, self._open.writes
        self._open = Changes(
            tuple(prefix for prefix in dropped if not prefix.startswith(prefixes)),
            {key: writes[key] for key in writes if not key.startswith(prefixes)},
        )
        self.sizes.revert(prefixes)

    def resize(self, prefix: bytes, change: int) -> None:
        """A table or log says how many bytes it has gained."""
        if prefix < LOCAL:
            self.sizes.add(prefix, change)

    def seal(self) -> Changes:
        """Hand over the open changes. They stay readable until the next seal, by when the disk must have them."""
        self._open.writes.update(self.sizes.seal())
        self._sealed, self._open = self._open, Changes()
        self.unsealed_bytes = 0
        return self._sealed


class MemoryDisk:
    """The disk of a run over files."""

    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}

    def read(self, keys: list[bytes]) -> list[bytes | None]:
        return [self.values.get(key) for key in keys]

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        return iter([key for key in self.values if key.startswith(prefix)])

    def get(self, key: bytes) -> bytes | None:
        return self.values.get(key)

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items:
        return iter(sorted((item for item in self.values.items() if start <= item[0] < stop), reverse=backwards))

    def view(self) -> View:
        """Later writes do not change it."""
        copy = MemoryDisk()
        copy.values = dict(self.values)
        return copy

    def write(self, changes: Changes) -> None:
        for prefix in changes.dropped:
            for key in self.keys(prefix):
                del self.values[key]
        for key, value in changes.writes.items():
            if value is None:
                self.values.pop(key, None)
            else:
                self.values[key] = value
