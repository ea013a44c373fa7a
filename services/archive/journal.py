"""How far a partition is archived, and the retry ids that it saw. It is in the archive, so any archiver can go on."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

import msgspec

from schemas.envelope import Erasure
from schemas.limits import MAX_TIME_MS, MIB, RETRY_MEMORY_MS
from services.archive.layout import DAY_MS, Source, day_of, days_in, sources_in
from services.archive.series_editor import SeriesEditor
from services.archive.store import Store

_FOLDER = "archive.journal"
_CHECKPOINT = re.compile(r"\d{20}\.json")
_retry_lines = re.compile(rb'\{"at":(\d+),"retry":"((?:[0-9a-f]{2})+)"\}').findall


class Checkpoint(msgspec.Struct, frozen=True):
    """Written after the lines that it covers, and before the erasures that it names are carried out."""

    number: int = 0  # the highest counts
    offset: int = 0  # every record before it is archived
    at: int = 0  # the partition's clock
    block_offset: int = 0  # the first record of that millisecond
    erasures: list[tuple[int, Erasure]] = []  # the recent ones, each with its time
    erased_until: int = -1  # those up to this time are finished


def retry_line(digest: bytes, at: int) -> bytes:
    return b'{"at":%d,"retry":"%b"}\n' % (at, digest.hex().encode())


def journalled_sources(store: Store) -> list[Source]:
    return sources_in(store, _FOLDER)


class Journal:
    def __init__(self, store: Store, source: Source) -> None:
        self._store = store
        self._folder = f"{_FOLDER}/{source.folder}"

    def locked(self) -> AbstractContextManager[None]:
        """Whoever changes the source's files holds this."""
        return self._store.locked(self._folder)

    def latest(self) -> Checkpoint:
        while True:
            names = self._checkpoints()
            for name in reversed(names):
                with suppress(FileNotFoundError, msgspec.DecodeError):  # just replaced, or half written
                    return msgspec.json.decode(self._store.read(f"{self._folder}/{name}"), type=Checkpoint)
            if names == self._checkpoints():
                return Checkpoint()

    def write(self, checkpoint: Checkpoint) -> None:
        name = f"{checkpoint.number:020}.json"
        self._store.write(f"{self._folder}/{name}", msgspec.json.encode(checkpoint) + b"\n")
        for older in self._checkpoints():
            if older < name:
                self._store.delete(f"{self._folder}/{older}")

    def retry_days(self) -> list[str]:
        return days_in(self._store, self._folder)

    def retry_series(self, day: str) -> SeriesEditor:
        return SeriesEditor(self._store, f"{self._folder}/{day}", ".jsonl")

    def retry_ids_before(self, at: int) -> Iterator[tuple[bytes, int]]:
        """Those that still count at that time, as digests with their own times."""
        for day in self.retry_days():
            for chunk in self.retry_series(day).chunks(at - RETRY_MEMORY_MS, 4 * MIB):
                for seen, digest in _retry_lines(chunk):
                    if int(seen) < at:
                        yield bytes.fromhex(digest.decode()), int(seen)

    def forget_retry_ids(self, at: int = MAX_TIME_MS) -> None:
        """A day later than need be, for the sake of a backup that is under way."""
        for day in self.retry_days():
            if day < day_of(max(at - RETRY_MEMORY_MS - DAY_MS, 0)):
                self.retry_series(day).remove()

    def _checkpoints(self) -> list[str]:
        return list(filter(_CHECKPOINT.fullmatch, self._store.names(self._folder)))
