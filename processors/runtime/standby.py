"""Keeps warm copies of partitions that other workers own."""

import asyncio
import logging
import threading
import time
from contextlib import suppress

from confluent_kafka import KafkaException

from processors.partition.warming import warm_up
from processors.runtime.disk import RocksDisk
from processors.runtime.restore import Changelog, ChangelogReader, Progress
from processors.runtime.urgency import Urgency
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.limits import MIB
from schemas.protocols import CatalogFeed

log = logging.getLogger(__name__)

_ROUND_S = 1.0
_READING_S = 2.0  # at a time, so that one long restore does not leave the other copies behind
# Local state is rebuilt once this much has come, or has waited this long. A takeover replays the rest.
_UNINDEXED_BYTES = MIB // 4
_UNINDEXED_S = 30.0
_WARM_WITHIN_S = 10.0  # a round that takes longer leaves a backlog behind it
# Kafka ends a transaction a moment after its commit, so a former owner's disk may seem to be ahead of the log.
_MARKER_PATIENCE_S = 10.0


class Following:
    """What all the standbys of a worker use. They take turns, so that together they weigh as much as one owner."""

    def __init__(self, cluster: Cluster, changelog: Changelog, catalog: CatalogFeed, urgency: Urgency) -> None:
        self.reader = ChangelogReader(cluster, changelog)
        self.catalog = catalog
        self.urgency = urgency
        self.reading = asyncio.Lock()
        self.indexing = asyncio.Lock()


class Standby:
    def __init__(self, number: int, disk: RocksDisk, following: Following) -> None:
        self.warm = False
        self._number = number
        self._disk = disk
        self._following = following
        self._progress = Progress(number, "standby")
        self._released = threading.Event()
        self._using_disk = asyncio.Lock()
        self._began = time.monotonic()
        self._indexed = (-_UNINDEXED_BYTES, self._began)  # the bytes read by then, and when

    async def follow(self) -> None:
        while not self._released.is_set():
            started = time.monotonic()
            try:
                if not await self._read():
                    self.warm = False
                    continue
                await self._index()
            except (KafkaException, Unavailable) as error:  # the owner is not affected, so this can wait
                log.warning("partition %d: the standby cannot follow: %s", self._number, error)
                self.warm = False
            else:
                was_warm, self.warm = self.warm, time.monotonic() - started < _WARM_WITHIN_S
                if self.warm and not was_warm and not self._released.is_set():
                    log.info("partition %d: the standby has caught up", self._number)
            await asyncio.sleep(started + _ROUND_S - time.monotonic())

    async def release(self) -> None:
        """The disk is free after this, which never waits for Kafka."""
        self._released.set()
        async with self._using_disk:
            self._progress.close()

    async def _read(self) -> bool:
        """Says whether the disk is now at the end of a commit."""
        reader, disk = self._following.reader, self._disk
        async with self._following.reading:
            end = await asyncio.to_thread(reader.end, self._number)
            if disk.mark and disk.mark.offset > end.offset and time.monotonic() - self._began < _MARKER_PATIENCE_S:
                await asyncio.sleep(0.1)
                return False
            deadline = time.monotonic() + _READING_S

            def interrupted() -> bool:
                return self._released.is_set() or time.monotonic() > deadline

            async with self._using_disk:
                if self._released.is_set():
                    return False
                return await asyncio.to_thread(reader.catch_up, disk, end, self._progress, interrupted)

    async def _index(self) -> None:
        following, disk = self._following, self._disk
        read, indexed_at = self._indexed
        fresh = self._progress.bytes - read
        if fresh < _UNINDEXED_BYTES and not (fresh and time.monotonic() - indexed_at > _UNINDEXED_S):
            return
        await following.catalog.sync()
        async with self._using_disk:
            steps = warm_up(self._number, disk, following.catalog.history)
            with suppress(StopIteration):
                while not self._released.is_set():
                    async with following.indexing:
                        changes = next(steps)
                        await following.urgency.give_way()
                    if changes and disk.mark:
                        await asyncio.to_thread(disk.write, changes, disk.mark)
        self._indexed = self._progress.bytes, time.monotonic()
