"""Runs one partition: takes it over, feeds it, and commits what it gives."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from faust.types import TP

from processors.entities.reader import answer
from processors.partition.checkpoint import Commit
from processors.partition.engine import Need
from processors.partition.machine import Partition
from processors.partition.stage import Halt
from processors.partition.supervision import Oversight
from processors.partition.usage import Usage
from processors.queries.planner import Plan
from processors.runtime import figures
from processors.runtime.backlog import Backlog
from processors.runtime.clock import now_ms
from processors.runtime.cpu_meter import CpuMeter
from processors.runtime.disk import DiskMark, RocksDisk
from processors.runtime.feed import Batch, Feed
from processors.runtime.prompts import Waits
from processors.runtime.restore import Changelog, restore
from processors.runtime.transactions import Writer
from processors.runtime.urgency import Urgency
from processors.state.store import View
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.limits import MIB
from schemas.metrics import worker as metrics
from schemas.partitioner import home_partition
from schemas.protocols import CatalogFeed
from schemas.reads import BidAnswer, BidQuestion, Page, Read, ScoringRead
from schemas.status import Lag

log = logging.getLogger(__name__)

T = TypeVar("T")

_QUEUE_BYTES = 2 * MIB
# Each partition that a transaction shuffles to costs a batch and a marker, so in all they grow with the square of the
# count. A commit that reaches more than this many is followed by a longer wait, in proportion.
_RECEIVERS_PER_INTERVAL = 16


@dataclass(frozen=True)
class Shared:
    """What all the owners of a worker use."""

    cluster: Cluster
    partitions: int
    changelog: Changelog
    catalog: CatalogFeed
    feed: Feed
    hurry: asyncio.Event  # starts the next round at once
    urgency: Urgency
    max_state_bytes: int


class Owner:
    def __init__(self, number: int, disk: RocksDisk, shared: Shared) -> None:
        self.number = number
        self.committed: dict[TP, int] = {}
        self.restored = False  # and its indexes rebuilt, which reads and bids do not wait for
        self._shared = shared
        self._began = time.monotonic()
        self._events = TP(shared.cluster.topics.events, number)
        self._shuffle = TP(shared.cluster.topics.shuffle, number)
        self._positions: dict[TP, int] = {}  # the next offset to take
        self._thread = ThreadPoolExecutor(1, f"partition-{number}")
        self._released = threading.Event()
        self._writer = Writer(shared.cluster, number)
        self._disk = disk
        self._partition: Partition | None = None
        self._writing = self._in_thread(self._writer.fence)
        self._backlog = Backlog(0)
        self._cpu = CpuMeter()
        self._has_work = True
        self._rests_until = 0.0
        self._needs: list[Need] = []
        self._waits = Waits()
        self._readers = 0  # that wait for a commit
        self._progress = asyncio.Event()
        self._undecided: tuple[str | None, float] = (None, 0.0)

    @property
    def serving(self) -> bool:
        return self._partition is not None

    async def take_over(self) -> None:
        """Fence, restore, seek. In this order even an owner that comes too late writes nothing wrong."""
        shared = self._shared
        await self.settle()
        await self._in_thread(
            lambda: restore(shared.cluster, shared.changelog, self.number, self._disk, self._released)
        )
        while not self._released.is_set():
            with suppress(Unavailable):
                await shared.catalog.sync()
                break
        if self._released.is_set():
            return
        oversight = Oversight(shared.max_state_bytes, time.perf_counter)
        partition = Partition(self.number, shared.partitions, self._disk, shared.catalog.history, oversight)
        self._partition = partition
        checkpoint = partition.checkpoint
        self._positions = {self._events: checkpoint.events_offset, self._shuffle: checkpoint.shuffle_offset}
        self.committed = dict(self._positions)
        self._backlog = Backlog(checkpoint.events_offset)
        self.seek()
        shared.hurry.set()
        log.info("partition %d: serving from offset %d", self.number, checkpoint.events_offset)

    async def settle(self) -> None:
        """Wait until nothing is being written to Kafka. Raises if the last write failed."""
        await asyncio.shield(self._writing)

    async def release(self) -> None:
        """Work that is not committed is left to the next owner."""
        self._released.set()
        self.usage()
        self._partition = None
        self._shared.feed.wanted -= {self._events, self._shuffle}
        self._wake_readers()
        await asyncio.to_thread(self._thread.shutdown)

    def seek(self) -> None:
        self._shared.feed.seeks.update(self._positions)
        self._regulate()

    def take(self, batch: Batch) -> None:
        partition, source = self._partition, batch.source
        if partition is None:
            return
        position = self._positions[source]
        if batch.start > position:
            self._shared.feed.seeks[source] = position
            return
        for record in batch.records:
            if record.offset < position:
                continue
            if source == self._shuffle:
                partition.take_shuffle_record(record.offset, record.value)
            else:
                if record.offset > position:
                    self._report_expired(position, record.offset)
                partition.take_event_record(record.offset, record.timestamp, record.value)
                self._backlog.taken.append((record.offset, record.timestamp))
            position = record.offset + 1
        self._positions[source] = position
        self._has_work = True
        self._regulate()

    @property
    def has_backlog(self) -> bool:
        """Whether waiting for the next round would hold the input or a reader back."""
        partition = self._partition
        if partition is None or partition.undecided or not self._has_work:
            return False
        return bool(self._readers) or partition.full or partition.queued_bytes >= _QUEUE_BYTES

    async def answer(self, offset: int, read: Read | ScoringRead) -> Page:
        """From the disk, once it has all that came before the offset."""
        self._readers += 1
        try:
            while self.serving and self.committed[self._events] < offset:
                if self.has_backlog:
                    self._shared.hurry.set()
                await self._progress.wait()
        finally:
            self._readers -= 1
        if not self.serving:
            raise Unavailable("its worker is restoring it, or handing it over")
        if isinstance(read, ScoringRead):
            assert self._partition is not None
            return self._partition.scoring.answer(read)
        return answer(self._disk.view(), read)

    def bid(self, question: BidQuestion) -> BidAnswer | None:
        return self._partition.scoring.bid(question) if self._partition else None

    async def turn(self, seconds: float) -> bool:
        """Work for about this long at most, and start the commit. Says whether work is left."""
        if self._writing.done():
            self._writing.result()
        self._disk.check()  # a read or a bid may have met damage
        partition = self._partition
        if partition is None or not self._has_work:
            return False
        began = time.monotonic()
        if began < self._rests_until and not (self.has_backlog or self._shared.urgency.bidding):
            return False
        deadline = began + seconds
        partition.state.short_steps = self._shared.urgency.bidding
        while (worked := self._cpu.run(partition.work)) and not partition.full and time.monotonic() < deadline:
            self._regulate()
            await self._shared.urgency.give_way()
        if not (self.restored or partition.rebuilding):
            self.restored = True
            metrics.RESTORE_SECONDS.observe(time.monotonic() - self._began)
            log.info("partition %d: taken over in %.1f s", self.number, time.monotonic() - self._began)
        self._has_work = worked or partition.undecided is not None
        await self.settle()
        figures.drain(partition)
        if commit := partition.seal():
            self._writing = self._in_thread(lambda: self._commit(commit))
            self._writing.add_done_callback(self._wake_readers)
            self._writing.add_done_callback(partial(self._count, commit, partition.events_taken))
            partition.events_taken = 0
            receivers = len({receiver for receiver, _ in commit.effects.parcels})
            if receivers > _RECEIVERS_PER_INTERVAL and not worked:
                self._rests_until = began + seconds * receivers / _RECEIVERS_PER_INTERVAL
        self._needs = partition.needs()
        self._regulate()
        return worked

    def halts(self) -> dict[tuple[str, str], Halt]:
        return self._partition.halts() if self._partition else {}

    def usage(self) -> list[Usage]:
        """Also adds the time since the last call to the worker's counters."""
        usages = self._partition.usage() if self._partition else []
        self._cpu.count(usages)
        return usages

    def lag(self, end: int | None) -> Lag:
        return self._backlog.lag(end, now_ms())

    def homes(self) -> dict[str, tuple[Plan, View]]:
        """The apps whose gauges are kept here."""
        plans = self._partition.plans if self._partition else {}
        here = [app for app in plans if home_partition(app, self._shared.partitions) == self.number]
        return {app: (plans[app], self._disk.view()) for app in here if plans[app].gauges}

    def overdue_needs(self) -> list[Need]:
        return self._waits.overdue(self._needs, now_ms())

    def stalled_by(self, seconds: float) -> str | None:
        """The catalog proposal that has held the partition up for this long."""
        proposal = self._partition.undecided if self._partition else None
        if proposal != self._undecided[0]:
            self._undecided = proposal, time.monotonic()
        return proposal if time.monotonic() - self._undecided[1] >= seconds else None

    def _commit(self, commit: Commit) -> None:
        """Kafka first, so that the disk never has what Kafka lacks."""
        assert self._disk.mark is not None
        started_ms = now_ms()
        with metrics.COMMIT_SECONDS.time():
            offset = self._writer.commit(commit) or self._disk.mark.offset
            self._disk.write(commit.changes, DiskMark(self._shared.changelog.id, offset, started_ms))
        self.committed = {self._events: commit.events_offset, self._shuffle: commit.shuffle_offset}

    def _count(self, commit: Commit, events: int, writing: asyncio.Future[None]) -> None:
        if not (writing.cancelled() or writing.exception()):
            self._backlog.commit(commit.events_offset, events)
            metrics.EVENTS.inc(events)
            figures.count_committed(commit.effects)

    def _regulate(self) -> None:
        if (partition := self._partition) is not None:
            wanted = self._shared.feed.wanted
            (wanted.discard if partition.queued_bytes >= _QUEUE_BYTES else wanted.add)(self._events)
            (wanted.discard if partition.full else wanted.add)(self._shuffle)

    def _wake_readers(self, _: object = None) -> None:
        self._progress.set()
        self._progress.clear()

    def _report_expired(self, start: int, end: int) -> None:
        log.error(
            "partition %d: Kafka deleted offsets %d to %d of %s before they were read; their events are lost",
            *(self.number, start, end - 1, self._events.topic),
        )
        metrics.EXPIRED.inc(end - start)

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work))
