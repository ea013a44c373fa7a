"""Follows one partition of the events and shuffle topics, and says what to commit."""

import logging
from collections import deque
from dataclasses import dataclass
from itertools import islice

import msgspec

from processors.entities.stores import Stores
from processors.partition.checkpoint import CHECKPOINT, CHECKPOINT_DECODER, Checkpoint, Commit
from processors.partition.engine import EngineMark, Need
from processors.partition.following import Follower
from processors.partition.retries import Retries
from processors.partition.shuffle import read_parcel
from processors.partition.supervision import Oversight
from processors.partition.takers import Batch, QueryTaker, ScoringTaker, StoreTaker, deliver
from processors.queries.planner import Plan
from processors.scoring.desk import Desk
from processors.stamps import NEVER, time_of
from processors.state.store import Disk, State
from schemas.catalog import History
from schemas.envelope import RECORD, Backfill, Barrier, Claim, Envelope, Erasure, Record, Slice, Tick
from schemas.limits import MIB
from schemas.wire import pack, unpack

log = logging.getLogger(__name__)

STEP_BYTES = MIB // 8  # so that a step's events stay in the processor's cache

_FULL_COMMIT_ROWS = 50_000
_FULL_COMMIT_BYTES = 8 * MIB


@dataclass(frozen=True, slots=True)
class _Queued:
    offset: int
    at_ms: int
    size: int
    record: Record


class Partition:
    def __init__(
        self, number: int, partitions: int, disk: Disk, history: History, oversight: Oversight | None = None
    ) -> None:
        """The history must be at least as recent as the disk."""
        self.number = number
        self.state = State(disk)
        self._saved = self.state.get(CHECKPOINT)
        self.checkpoint = (
            unpack(self._saved, CHECKPOINT_DECODER) if self._saved else Checkpoint(partitions, EngineMark())
        )
        if self.checkpoint.partitions != partitions:
            raise ValueError(f"the state is of {self.checkpoint.partitions} partitions, but there are {partitions}")
        self._follower = Follower(number, self.checkpoint, self.state, history, oversight)
        self._engine = self._follower.engine
        self.halts, self.usage = self._engine.halts, self._engine.usage
        self._retries = Retries(self.state)
        self._stores = Stores(number, self.checkpoint.stores, self.state, self._engine.effects)
        self.scoring = Desk(self.checkpoint.scoring, self.state, self._engine.effects, history)
        self._follow_catalog()
        self._queries = QueryTaker(self._engine)
        self._takers = [StoreTaker(self._stores), ScoringTaker(self.scoring), self._queries]
        self._seal_is_late = False
        self._queue: deque[_Queued] = deque()
        self.queued_bytes = 0
        self.events_taken = 0

    @property
    def clock_ms(self) -> int:
        return time_of(self._engine.frontier)

    @property
    def plans(self) -> dict[str, Plan]:
        return self._engine.plans

    @property
    def undecided(self) -> str | None:
        """The catalog proposal that holds this partition up, as its outcome is not known."""
        record = self._queue[0].record if self._queue else None
        if isinstance(record, Barrier) and not self._follower.is_decided(record.proposal):
            return record.proposal
        return None

    @property
    def rebuilding(self) -> bool:
        return not self._engine.caught_up

    @property
    def full(self) -> bool:
        """Whether a commit should come before more work."""
        large = self._engine.effects.rows >= _FULL_COMMIT_ROWS or self.state.unsealed_bytes >= _FULL_COMMIT_BYTES
        return (large or self._seal_is_late) and not self.scoring.busy

    def take_event_record(self, offset: int, at_ms: int, value: bytes | None) -> None:
        try:
            record = unpack(value or b"", RECORD)
        except msgspec.DecodeError as error:
            log.error("partition %d: skipping the unreadable record at offset %d: %s", self.number, offset, error)
            record = Tick()
        self._queue.append(_Queued(offset, at_ms, len(value or b""), record))
        self.queued_bytes += self._queue[-1].size

    def take_shuffle_record(self, offset: int, value: bytes | None) -> None:
        try:
            parcel = read_parcel(value or b"")
            if parcel.source not in range(self.checkpoint.partitions):
                raise msgspec.DecodeError(f"there is no partition {parcel.source}")
            self._engine.receive(parcel, value or b"")
        except msgspec.DecodeError as error:  # were it a parcel, the gap in the series would stop the worker
            log.error("partition %d: skipping the unreadable parcel at offset %d: %s", self.number, offset, error)
        self.checkpoint.shuffle_offset = offset + 1

    def work(self) -> bool:
        """Do one bounded step, if there is any to do."""
        if self.scoring.busy:
            self.scoring.work()
            return True
        # Beside the input, so that neither holds the other up.
        cleaned = self._stores.work(self.clock_ms) | self.scoring.sweep() | self._retries.forget(self.clock_ms)
        return self._follow_input() or cleaned

    def _follow_input(self) -> bool:
        if self._engine.work():
            return True
        if not self._queue:
            return False
        record = self._queue[0].record
        if isinstance(record, Barrier):
            return self._pass_barrier(record)
        self._take_arrivals()
        return True

    def needs(self) -> list[Need]:
        needs = self._engine.needs()
        if self.clock_ms < (due_ms := min(self._stores.due_ms(), self._retries.due_ms())) < NEVER:
            due_ms = min([due_ms, *(need.after_ms for need in needs if not need.stage)])
            needs = [Need(0, self._engine.frontier, [self.number], due_ms), *(need for need in needs if need.stage)]
        # Queued records will move this partition's own clock.
        return [need for need in needs if need.stage or not self._queue]

    def seal(self) -> Commit | None:
        """Everything since the last seal. The disk must have it before the next.

        Half way through a record there is nothing to seal. The partition is then `full` once that is finished.
        """
        self._seal_is_late = self.scoring.busy
        if self._seal_is_late:
            return None
        self.scoring.flush(self.clock_ms)
        effects = self._engine.flush()
        self._retries.flush()
        checkpoint = pack(self.checkpoint)
        if checkpoint != self._saved:
            self._saved = checkpoint
            self.state.put(CHECKPOINT, checkpoint)
        changes = self.state.seal()
        if not (changes.writes or changes.dropped or effects.rows):
            return None
        return Commit(effects, changes, self.checkpoint.events_offset, self.checkpoint.shuffle_offset)

    def _pop(self) -> _Queued:
        queued = self._queue.popleft()
        self.queued_bytes -= queued.size
        self.checkpoint.events_offset = queued.offset + 1
        self.scoring.note_record(queued.at_ms)
        return queued

    def _pass_barrier(self, barrier: Barrier) -> bool:
        if self.undecided:
            return False
        catalog, frontier = self._follower.catalog, self._engine.frontier
        if not self._follower.pass_barrier(barrier.proposal):
            return self._engine.frontier > frontier
        if self._follower.catalog is not catalog:
            self._follow_catalog()
        self._pop()
        return True

    def _follow_catalog(self) -> None:
        self._stores.follow(self._follower.catalog.registrations)
        self.scoring.follow(self._follower.catalog.apps)

    def _take_arrivals(self) -> None:
        count = size = 0
        latest_ms = self.clock_ms
        for queued in self._queue:
            if isinstance(queued.record, Barrier) or size >= self.state.step_size(STEP_BYTES):
                break
            count, size, latest_ms = count + 1, size + queued.size, max(latest_ms, queued.at_ms)
        reach_ms = self._engine.reach(latest_ms)
        waiting = []
        at_ms = self.clock_ms
        for queued in list(islice(self._queue, count)):
            at_ms = max(at_ms, queued.at_ms)
            if at_ms > reach_ms:
                break
            record = self._pop().record
            if isinstance(record, Envelope):
                self._take_envelope(record, queued.at_ms, at_ms)
            elif isinstance(record, Erasure):
                self._stores.erase(record, at_ms)
                self.scoring.erase(record)
            elif isinstance(record, Backfill):
                self.scoring.backfill(record, at_ms)
            elif isinstance(record, Tick):
                waiting += record.waiting
        self._stores.end_step(min(at_ms, reach_ms))
        self._queries.end_step(min(at_ms, reach_ms))
        for stage, partition in waiting:
            self._engine.owe(stage, partition)

    def _take_envelope(self, envelope: Envelope, stored_at: int, at_ms: int) -> None:
        for part in envelope.slices:
            if not self._is_repeat(part, at_ms):
                batch = Batch(part, stored_at, at_ms, self._engine.effects, [], [])
                self.events_taken += deliver(batch, self._takers, self._follower.catalog)
        for claim in envelope.claims:
            if not self._is_repeat(claim, at_ms):
                self._stores.claim(claim, at_ms)

    def _is_repeat(self, part: Slice | Claim, at_ms: int) -> bool:
        return part.retry_id is not None and self._retries.is_repeat(part.retry_id, at_ms)
