"""The partitions that a worker has on its disk, whether it owns them, follows them or once did."""

import asyncio
import logging
import shutil
import time

from processors.runtime.disk import RocksDisk
from processors.runtime.faust_hooks import Store
from schemas.limits import MIB

log = logging.getLogger(__name__)

UNUSED_KEPT_S = 600.0  # a partition that comes back within this time has less to restore
TIDY_EVERY_S = 10.0
# Compacting a whole database takes CPU, so a large one waits longer between two times.
COMPACTED_BYTES_PER_S = MIB
_MAX_FILE_AGE = "periodic_compaction_seconds"
_USUAL_FILE_AGE_S = 30 * 24 * 3600
_SHORT_FILE_AGE_S = 1


class Disks:
    """A database stays open while its partition changes between owned and standby."""

    def __init__(self, store: Store, partitions: int, changelog_id: str) -> None:
        self._store = store
        self._changelog_id = changelog_id
        self._disks: dict[int, RocksDisk] = {}
        self._closed_at: dict[int, float] = {}
        self._compacted_at = dict.fromkeys(range(partitions), time.monotonic())
        for number in range(partitions):
            if store.partition_path(number).exists():
                self.open(number)

    def open(self, number: int) -> RocksDisk:
        if self._closed_at.pop(number, None) is not None or number not in self._disks:
            self._disks[number] = RocksDisk(self._store.open(number))
        return self._disks[number]

    def offsets(self) -> dict[int, int]:
        marks = {number: disk.mark for number, disk in self._disks.items()}
        return {
            number: mark.offset for number, mark in marks.items() if mark and mark.changelog_id == self._changelog_id
        }

    def close_all_but(self, used: set[int]) -> None:
        for number in self._disks.keys() - self._closed_at.keys() - used:
            self._store.close(number)
            self._closed_at[number] = time.monotonic()

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY_S)
            self._delete_unused()
            await asyncio.gather(*map(self._compact_if_due, self._disks.keys() - self._closed_at.keys()))

    async def _compact_if_due(self, number: int) -> None:
        """RocksDB compacts only as it is written to, so a deleted query's files could stay for long.

        A short limit on their age has it done in the background, where closing the database cancels it.
        """
        disk = self._disks[number]
        if not disk.littered or number in self._closed_at:
            return
        database = self._store.open(number)
        allowance = (time.monotonic() - self._compacted_at[number]) * COMPACTED_BYTES_PER_S
        if sum(file["size"] for file in database.live_files()) > allowance:
            return
        disk.littered = False
        database.flush(wait=False)
        old: set[str] | None = None
        while True:
            await asyncio.sleep(2 * _SHORT_FILE_AGE_S)
            if self._disks.get(number) is not disk or number in self._closed_at:
                return
            files = {file["name"] for file in database.live_files()}
            old = files if old is None else old & files
            database.set_options({_MAX_FILE_AGE: str(_SHORT_FILE_AGE_S if old else _USUAL_FILE_AGE_S)})
            if not old:
                self._compacted_at[number] = time.monotonic()
                return

    def _delete_unused(self) -> None:
        for number, closed_at in list(self._closed_at.items()):
            if time.monotonic() - closed_at > UNUSED_KEPT_S:
                del self._disks[number], self._closed_at[number]
                path = self._store.partition_path(number)
                # Renamed first, since half a database could not be opened after a crash.
                doomed = path.with_name("deleted")
                shutil.rmtree(doomed, ignore_errors=True)
                shutil.rmtree(path.rename(doomed))
                log.info("partition %d: deleted its unused copy", number)
