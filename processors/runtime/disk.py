"""A partition's RocksDB. It is a copy of the changelog that may lag it, but never leads it."""

import logging
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import cast

import msgspec
from rocksdict import (
    BlockBasedOptions,
    Cache,
    DBCompactionStyle,
    DBCompressionType,
    Options,
    Rdict,
    ReadOptions,
    WriteBatch,
    WriteBufferManager,
    WriteOptions,
)

from processors.state.store import LOCAL, Changes, DiskFailure, Items, View, after
from schemas.limits import MIB
from schemas.wire import pack, unpack

log = logging.getLogger(__name__)

# For all the partitions of a worker together.
_BLOCK_CACHE_BYTES = 64 * MIB
_MEMTABLE_BYTES = 160 * MIB

_MARK_KEY = LOCAL + b"mark"

_DAMAGED = "DAMAGED"  # a file in a database's folder
# RocksDB's errors have no classes of their own.
_SIGNS_OF_DAMAGE = ("Corruption", "Invalid argument", "No such file", "Input/output error")


class DiskMark(msgspec.Struct, array_like=True, frozen=True):
    changelog_id: str  # Kafka's id of the topic, which differs if it is made again
    offset: int  # the next to apply
    current_at_ms: int  # no record that the disk lacks is older


_MARK = msgspec.msgpack.Decoder(DiskMark)


@cache
def _options() -> Options:
    tables = BlockBasedOptions()
    tables.set_block_cache(Cache(_BLOCK_CACHE_BYTES))
    tables.set_bloom_filter(10, False)
    options = Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(tables)
    options.set_write_buffer_manager(WriteBufferManager(_MEMTABLE_BYTES, False))
    options.set_write_buffer_size(16 * MIB)
    # Most look-ups are for keys that are not there.
    options.set_memtable_prefix_bloom_ratio(0.05)
    options.set_memtable_whole_key_filtering(True)
    options.set_compaction_style(DBCompactionStyle.universal())
    options.set_compression_type(DBCompressionType.lz4())
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 * MIB)
    return options


def _is_damage(error: Exception) -> bool:
    return type(error) is Exception and any(sign in str(error) for sign in _SIGNS_OF_DAMAGE)


def _open_or_replace(path: Path) -> Rdict:
    damage = "in an earlier run"
    if not (path / _DAMAGED).exists():
        try:
            return Rdict(str(path), _options())
        except Exception as error:
            if not _is_damage(error):
                raise OSError(str(error)) from None
            damage = str(error)
    log.warning("%s was found damaged (%s), so it is restored from the changelog", path, damage)
    shutil.rmtree(path)
    return Rdict(str(path), _options())


def open_database(path: Path) -> Rdict:
    database = _open_or_replace(path)
    # The changelog is the write-ahead log: a crash leaves the disk at an earlier mark, from which it catches up.
    unlogged = WriteOptions()
    unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
    database.set_write_options(unlogged)
    return database


class DamagedDisk(DiskFailure):
    """The next process that opens this database starts it afresh."""


class _Watch:
    """Surrounds each use of a database, and remembers damage even if the caller gets over the error."""

    def __init__(self, database: Rdict) -> None:
        self._damage: str | None = None
        self._path = Path(database.path())

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and _is_damage(error):
            self._damage = str(error)
            (self._path / _DAMAGED).touch()
            self.check()

    def check(self) -> None:
        if self._damage is not None:
            raise DamagedDisk(f"{self._path} is damaged, and the next start restores it: {self._damage}") from None


class RocksDisk:
    def __init__(self, database: Rdict) -> None:
        self._database = database
        self._watch = _Watch(database)
        (stored,) = self.read([_MARK_KEY])
        self.mark = unpack(stored, _MARK) if stored else None
        self.littered = False  # whether its files may hold much that is deleted

    def check(self) -> None:
        self._watch.check()

    def read(self, keys: list[bytes]) -> list[bytes | None]:
        with self._watch:
            return cast(list[bytes | None], self._database.get(keys))  # type: ignore[arg-type]

    def keys(self, prefix: bytes) -> Iterator[bytes]:
        return (key for key, _ in self.scan(prefix, after(prefix or LOCAL)))

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items:
        """Not by rocksdict's `items`, which takes a damaged block for the end."""
        if start >= stop:
            return
        bounded = ReadOptions()
        bounded.set_iterate_upper_bound(stop)  # rocksdict's lower bound does not work
        iterator = self._database.iter(bounded)
        if backwards:
            iterator.seek_to_last()
        else:
            iterator.seek(start)
        step = iterator.prev if backwards else iterator.next
        while iterator.valid() and (key := iterator.key()) >= start:
            yield key, iterator.value()
            step()
        with self._watch:
            iterator.status()

    def view(self) -> View:
        return RocksView(self._database, self._watch)

    def write(self, changes: Changes, mark: DiskMark) -> None:
        """All or nothing."""
        batch = WriteBatch(raw_mode=True)
        for prefix in changes.dropped:
            batch.delete_range(prefix, after(prefix))
            self.littered = True
        writes, put = changes.writes, batch.put
        for key in sorted(writes):  # the memtable takes them faster in order
            if (value := writes[key]) is None:
                batch.delete(key)
            else:
                put(key, value)
        put(_MARK_KEY, pack(mark))
        with self._watch:
            self._database.write(batch)
        self.mark = mark

    def wipe(self, mark: DiskMark) -> None:
        batch = WriteBatch(raw_mode=True)
        batch.delete_range(b"", after(LOCAL))
        self.littered = self.mark is not None
        batch.put(_MARK_KEY, pack(mark))
        with self._watch:
            self._database.write(batch)
        self.mark = mark


class RocksView:
    """The disk as it was at one moment. It must be let go of before the database is closed.

    The iterators of rocksdict's snapshots see later writes. But any one iterator keeps to the moment at which it was
    made, so all scans share one.
    """

    def __init__(self, database: Rdict, watch: _Watch) -> None:
        self._watch = watch
        sequence = None
        while sequence != (sequence := database.latest_sequence_number()):  # until no write comes between the two
            self._snapshot, self._iterator = database.snapshot(), database.iter()
        self._moves = 0

    def get(self, key: bytes) -> bytes | None:
        try:
            with self._watch:
                return cast(bytes, self._snapshot[key])
        except Exception as error:
            if str(error) != "key not found":  # it has no class of its own
                raise
            return None

    def scan(self, start: bytes, stop: bytes, backwards: bool = False) -> Items:
        iterator = self._iterator
        seek, step = (iterator.seek_for_prev, iterator.prev) if backwards else (iterator.seek, iterator.next)
        seek(stop if backwards else start)
        if backwards and iterator.valid() and iterator.key() == stop:
            step()
        self._moves += 1
        while iterator.valid() and start <= (key := iterator.key()) < stop:
            moves = self._moves
            yield key, iterator.value()
            if moves != self._moves:  # another scan has used the iterator
                seek(key)
            step()
            self._moves += 1
        with self._watch:
            iterator.status()
