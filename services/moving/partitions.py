"""All the partitions of an installation in one process, on a clock that the caller gives."""

import sys
from collections.abc import Callable, Sequence

from processors.effects import Effects
from processors.partition.machine import Partition
from processors.partition.stage import Halt
from processors.partition.supervision import Oversight
from processors.runtime.prompts import ticks_for
from schemas.catalog import History
from schemas.envelope import Record, Tick
from schemas.wire import pack
from services.moving.scratch import ScratchDisk

# What they read is in no topic, so their checkpoints have to name offset 0 as the next.
_NO_OFFSET = -1


class Partitions:
    def __init__(self, disks: Sequence[ScratchDisk], history: History, emit: Callable[[int, Effects], None]) -> None:
        """`emit` is given a partition's number and the effects of one of its commits."""
        self.count = len(disks)
        self._disks = disks
        self._emit = emit
        # The catalog has the suspensions that the old limit on state caused, and workers will apply the new one.
        self._all = [
            Partition(number, self.count, disk, history, Oversight(sys.maxsize)) for number, disk in enumerate(disks)
        ]
        self._unsettled: set[int] = set()
        self.queued_bytes = 0

    def append(self, number: int, at_ms: int, record: Record) -> None:
        self._all[number].take_event_record(_NO_OFFSET, at_ms, value := pack(record))
        self._unsettled.add(number)
        self.queued_bytes += len(value)

    def broadcast(self, at_ms: int, record: Record) -> None:
        for number in range(self.count):
            self.append(number, at_ms, record)

    def settle(self, now_ms: int) -> None:
        """Do all that workers would have done by this time, and put it on the disks."""
        self._work()  # in one step with the tick, queued events would count as fresh for retention
        self.broadcast(now_ms, Tick())
        unmet = None
        while True:
            self._work()
            before = unmet
            unmet = [(each.number, need) for each in self._all for need in each.needs() if need.after_ms <= now_ms]
            if not unmet or unmet == before:  # what is left waits for a later millisecond
                break
            for number, tick in ticks_for(unmet).items():
                self.append(number, now_ms, tick)
        if stuck := [each.number for each in self._all if each.queued_bytes]:
            raise RuntimeError(f"partitions {stuck} have input that they do not take")
        self.queued_bytes = 0

    def halts(self) -> dict[tuple[str, str], Halt]:
        """By app and query: those that a fault has stopped, which the catalog does not know of."""
        return {name: halt for partition in self._all for name, halt in partition.halts().items()}

    def _work(self) -> None:
        while self._unsettled:
            self._work_off(self._unsettled.pop())

    def _work_off(self, number: int) -> None:
        """Up to the next commit, so that no partition's parcels pile up."""
        partition = self._all[number]
        while (worked := partition.work()) and not partition.full:
            pass
        if worked:
            self._unsettled.add(number)
        if commit := partition.seal():
            self._disks[number].save(commit.changes)
            for destination, parcel in commit.effects.parcels:
                self._all[destination].take_shuffle_record(_NO_OFFSET, parcel)
                self._unsettled.add(destination)
            self._emit(number, commit.effects)
