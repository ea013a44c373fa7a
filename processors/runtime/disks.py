"""The partitions that a worker has on its disk, whether it owns them, follows them or once did."""

import logging
import shutil
import time

from processors.runtime.disk import RocksDisk
from processors.runtime.faust_hooks import Store

log = logging.getLogger(__name__)

UNUSED_KEPT_S = 600.0  # a partition that comes back within this time has less to restore


class Disks:
    """A database stays open while its partition changes between owned and standby."""

    def __init__(self, store: Store, partitions: int, changelog_id: str) -> None:
        self._store = store
        self._changelog_id = changelog_id
        self._disks: dict[int, RocksDisk] = {}
        self._closed_at: dict[int, float] = {}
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

    def delete_unused(self) -> None:
        for number, closed_at in list(self._closed_at.items()):
            if time.monotonic() - closed_at > UNUSED_KEPT_S:
                del self._disks[number], self._closed_at[number]
                path = self._store.partition_path(number)
                # Renamed first, since half a database could not be opened after a crash.
                doomed = path.with_name("deleted")
                shutil.rmtree(doomed, ignore_errors=True)
                shutil.rmtree(path.rename(doomed))
                log.info("partition %d: deleted its unused copy", number)
