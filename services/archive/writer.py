"""Turns one partition's records into lines, and saves them. It knows nothing of Kafka's client."""

import logging
from collections import defaultdict

from msgspec.structs import replace

from schemas.envelope import RECORD, Envelope, Erasure, Slice
from schemas.limits import MIB
from schemas.metrics import archiver as metrics
from schemas.wire import unpack
from services.archive.erasing import erase
from services.archive.journal import Checkpoint, Journal, retry_line
from services.archive.label import require_archive
from services.archive.layout import DAY_MS, Shelf, Source, day_of, is_name
from services.archive.lines import event_lines
from services.archive.retry_ids import RetryIds, digest_of
from services.archive.series_editor import SeriesEditor
from services.archive.store import Store

log = logging.getLogger(__name__)

FULL_MILLISECOND_BYTES = 8 * MIB  # reached when the broker's clock steps back, which stops the partition's
_KEPT_ERASURES = 100  # finished ones, for an archiver that wakes from a stall

_Target = tuple[str, str] | None  # an app and stream, or the retry ids


class Overtaken(Exception):
    """Another archiver, or a restore, has moved the checkpoint. A new writer has to go on from there."""


class PartitionWriter:
    """Starts at the first record of the checkpoint's millisecond, since a block is always saved from its beginning."""

    def __init__(self, store: Store, source: Source) -> None:
        require_archive(store)
        self._store = store
        self._source = source
        self._journal = Journal(store, source)
        self.saved = self._journal.latest()
        self.offset = self.saved.block_offset  # the next to take
        self.unsaved_bytes = 0
        self._news_from = self.saved.offset
        self._erasures = list(self.saved.erasures)
        self._unsaved: defaultdict[tuple[_Target, int], dict[int, list[bytes]]] = defaultdict(dict)  # by day number
        self._unsaved_events = 0
        self._writing = False
        self._retry_ids = RetryIds()
        for digest, at in self._journal.retry_ids_before(self.saved.at):
            self._retry_ids.remember(digest, at)
        self._begin_millisecond(self.saved.at, self.offset)

    @property
    def taken(self) -> int:
        """Every record before this offset is archived, or will be by the next save."""
        return max(self.offset, self._news_from)

    @property
    def has_work(self) -> bool:
        return self.taken != self.saved.offset or bool(self._unsaved or self._unfinished(self.saved))

    def take(self, offset: int, timestamp: int, value: bytes | None) -> None:
        if timestamp > self.at:
            self._begin_millisecond(timestamp, offset)
        self.offset = offset + 1
        try:
            record = unpack(value or b"", RECORD)
        except (ValueError, RecursionError) as error:
            self._skip(error)
            return
        if isinstance(record, Envelope):
            for part in record.slices:
                self._take_slice(part)
        elif isinstance(record, Erasure) and is_name(record.app):
            self._erasures.append((self.at, record))
        # Ending the millisecond at an erasure lets times alone say what precedes it.
        if isinstance(record, Erasure) or self._block_bytes >= FULL_MILLISECOND_BYTES:
            self._begin_millisecond(self.at + 1, self.offset)

    def jump_to(self, offset: int) -> None:
        """Kafka no longer has the next record."""
        self.offset = self._news_from = offset
        self._begin_millisecond(self.at + 1, offset)

    def save(self) -> None:
        """After any error but `Overtaken`, it may be called again."""
        require_archive(self._store)
        with self._journal.locked():
            self._confirm()
            if not self.has_work:
                return
            self._writing = True
            for (target, _), blocks in self._unsaved.items():
                lines = b"".join([piece for block in blocks.values() for piece in block])
                self._series(target, day_of(next(iter(blocks)))).add(lines)
            self._confirm()
            if self.at // DAY_MS > self.saved.at // DAY_MS:
                self._journal.forget_retry_ids(self.at)
            done = self.saved.erased_until
            del self._erasures[: -_KEPT_ERASURES - sum(at > done for at, _ in self._erasures)]
            self._commit(Checkpoint(0, self.taken, self.at, self._block_offset, list(self._erasures), done))
            metrics.EVENTS.inc(self._unsaved_events)
            self._unsaved.clear()
            self.unsaved_bytes = self._unsaved_events = 0
            if unfinished := self._unfinished(self.saved):
                self._erase(unfinished)
                self._commit(replace(self.saved, erased_until=unfinished[-1][0]))
                metrics.ERASURES.inc(len(unfinished))
            self._writing = False

    def _begin_millisecond(self, at: int, offset: int) -> None:
        self.at = at
        self._block_offset = offset
        self._blocks: defaultdict[_Target, list[bytes]] = defaultdict(list)
        self._block_bytes = 0

    def _take_slice(self, part: Slice) -> None:
        is_news = self.offset > self._news_from
        if part.retry_id is not None:
            digest = digest_of(part.retry_id)
            if self._retry_ids.is_repeat(digest, self.at):
                metrics.REPEATS.inc(is_news)
                return
            self._retry_ids.remember(digest, self.at)
            self._add(None, retry_line(digest, self.at), is_news)
        try:
            if not (is_name(part.app) and is_name(part.stream)):
                raise ValueError("a slice's app or stream has an illegal name")
            lines, count = event_lines(part.stream, self.at, part.events)
        except (ValueError, RecursionError) as error:
            self._skip(error)
            return
        if count:
            self._add((part.app, part.stream), lines, is_news)
            self._unsaved_events += count * is_news

    def _add(self, target: _Target, lines: bytes, is_news: bool) -> None:
        block = self._blocks[target]
        block.append(lines)
        self._block_bytes += len(lines)
        if is_news:
            self._unsaved[target, self.at // DAY_MS][self.at] = block
            self.unsaved_bytes += len(lines)

    def _skip(self, error: Exception) -> None:
        metrics.UNREADABLE.inc()
        log.error(
            "partition %d: skipping unreadable input at offset %d: %s", self._source.partition, self.offset - 1, error
        )

    def _series(self, target: _Target, day: str) -> SeriesEditor:
        if target is None:
            return self._journal.retry_series(day)
        return SeriesEditor(self._store, Shelf(*target, day, self._source).folder)

    def _confirm(self) -> None:
        require_archive(self._store)
        latest = self._journal.latest()
        if latest != self.saved:
            if self._writing:  # it may have put back what the other has just erased
                self._erase(self._unfinished(latest))
            raise Overtaken

    def _commit(self, checkpoint: Checkpoint) -> None:
        checkpoint = replace(checkpoint, number=self.saved.number + 1)
        self._journal.write(checkpoint)
        self.saved = checkpoint

    def _unfinished(self, checkpoint: Checkpoint) -> list[tuple[int, Erasure]]:
        return [(at, erasure) for at, erasure in checkpoint.erasures if at > self.saved.erased_until]

    def _erase(self, erasures: list[tuple[int, Erasure]]) -> None:
        for at, erasure in erasures:
            erase(self._store, self._source, erasure, at)
