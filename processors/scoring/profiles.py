"""A partition's profiles: one packed record each, behind a small write-back cache."""

from collections import OrderedDict
from collections.abc import Set
from itertools import islice

import msgspec

from processors.scoring.windows import Profile
from processors.state.packing import decode, encode
from processors.state.store import State, after
from schemas.limits import MIB

CACHE_BYTES = MIB // 2  # as they are packed; unpacked they take several times that
_ENTRY_BYTES = 256
_SWEPT_KEYS = 256


class Ledger(msgspec.Struct, array_like=True):
    """What the slots of an app's profiles mean. No slot is used twice, so old state is never read as new."""

    shelf: int  # its profiles' keys start with this number
    slots: dict[str, tuple[int, int]] = {}  # by name: the slot, and since when it has counted
    last_slot: int = 0
    backfilled: dict[int, tuple[int, int]] = {}  # by slot: the place in the archive of the last event that it took
    erased_until: int = -1  # no backfill may bring back what arrived up to this time

    def following(self, stateful: dict[str, int]) -> "Ledger":
        slots, last = {}, self.last_slot
        for name, since in stateful.items():
            if name in self.slots and self.slots[name][1] == since:
                slots[name] = self.slots[name]
            else:
                last += 1
                slots[name] = last, since
        backfilled = {slot: self.backfilled[slot] for slot, _ in slots.values() if slot in self.backfilled}
        return Ledger(self.shelf, slots, last, backfilled, self.erased_until)

    @property
    def numbers(self) -> dict[str, int]:
        return {name: slot for name, (slot, _) in self.slots.items()}


def shelf_prefix(shelf: int) -> bytes:
    return b"pu" + shelf.to_bytes(4)


class Profiles:
    def __init__(self, state: State) -> None:
        self._state = state
        self._cache: OrderedDict[bytes, Profile] = OrderedDict()
        self._sizes: dict[bytes, int] = {}
        self._changed: dict[bytes, Set[int]] = {}  # each with the slots that are in use
        self._bytes = 0
        self._swept_to = b""

    def get(self, key: bytes) -> Profile:
        """To change it, call `save` before the next `get`."""
        if (profile := self._cache.get(key)) is None:
            while self._bytes > CACHE_BYTES:
                self._evict()
            packed = self._state.get(key) or b""
            profile = self._cache[key] = decode(packed) if packed else {}
            self._weigh(key, packed)
        else:
            self._cache.move_to_end(key)
        return profile

    def save(self, key: bytes, slots: Set[int]) -> None:
        self._changed[key] = slots

    def flush(self) -> None:
        for key, slots in self._changed.items():
            self._weigh(key, self._write(key, self._cache[key], slots))
        self._changed.clear()

    def sweep(self, shelf: int) -> int:
        """Delete some profiles of a shelf that is no longer used, and give their number."""
        self.flush()
        prefix = shelf_prefix(shelf)
        start = self._swept_to if self._swept_to.startswith(prefix) else prefix
        keys = [key for key, _ in islice(self._state.scan(start, after(prefix)), _SWEPT_KEYS)]
        for key in keys:
            self._state.delete(key)
            self._swept_to = key
        return len(keys)

    def _evict(self) -> None:
        key, profile = self._cache.popitem(last=False)
        self._bytes -= self._sizes.pop(key)
        if (slots := self._changed.pop(key, None)) is not None:
            self._write(key, profile, slots)

    def _write(self, key: bytes, profile: Profile, slots: Set[int]) -> bytes:
        for slot in profile.keys() - slots:
            del profile[slot]
        self._state.put(key, packed := encode(profile))
        return packed

    def _weigh(self, key: bytes, packed: bytes) -> None:
        size = _ENTRY_BYTES + len(key) + len(packed)
        self._bytes += size - self._sizes.get(key, 0)
        self._sizes[key] = size
