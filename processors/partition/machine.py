"""Follows one partition of the events and shuffle topics, and says what to commit."""

import logging
from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import islice

import msgspec

from processors.effects import Effects, Rejected
from processors.entities.incoming import readable, split
from processors.entities.stores import Stores, StoresMark
from processors.partition.engine import Arrival, Engine, EngineMark, Need
from processors.partition.retries import Retries
from processors.partition.shuffle import read_parcel
from processors.queries.planner import Plan, plan_app
from processors.scoring.desk import Desk, DeskMark
from processors.stamps import NEVER, time_of
from processors.state.store import Changes, Disk, State
from schemas.activity import SCORING_STREAMS
from schemas.catalog import Catalog, History
from schemas.envelope import RECORD, Backfill, Barrier, Claim, Envelope, Erasure, Record, Slice, Tick
from schemas.event_store import STORE_STREAMS
from schemas.events import Event, read_event
from schemas.limits import MIB
from schemas.wire import pack, unpack

log = logging.getLogger(__name__)

CHECKPOINT = b"checkpoint"
STEP_BYTES = MIB // 8  # so that a step's events stay in the processor's cache

_FULL_COMMIT_ROWS = 50_000
_FULL_COMMIT_BYTES = 8 * MIB
_KEY_CHANGED = "the stream's key changed while the event was on its way"
_decode_events = msgspec.json.Decoder(list[Event]).decode


class Checkpoint(msgspec.Struct, array_like=True):
    """Its format version stands for that of the whole state."""

    partitions: int
    engine: EngineMark
    catalog_version: int = 0
    events_offset: int = 0  # the next to read
    shuffle_offset: int = 0
    changing: str | None = None  # the proposal whose barrier is being passed
    stores: StoresMark = msgspec.field(default_factory=StoresMark)
    scoring: DeskMark = msgspec.field(default_factory=DeskMark)


_CHECKPOINT = msgspec.msgpack.Decoder(Checkpoint)


@dataclass(frozen=True)
class Commit:
    effects: Effects
    changes: Changes
    events_offset: int
    shuffle_offset: int


@dataclass(frozen=True, slots=True)
class _Queued:
    offset: int
    at_ms: int
    size: int
    record: Record


class Partition:
    def __init__(self, number: int, partitions: int, disk: Disk, history: History) -> None:
        """The history must be at least as recent as the disk."""
        self.number = number
        self.state = State(disk)
        self._saved = self.state.get(CHECKPOINT)
        self.checkpoint = unpack(self._saved, _CHECKPOINT) if self._saved else Checkpoint(partitions, EngineMark())
        if self.checkpoint.partitions != partitions:
            raise ValueError(f"the state is of {self.checkpoint.partitions} partitions, but there are {partitions}")
        self._history = history
        self._catalog = history.at(self.checkpoint.catalog_version)
        if self._catalog.version != self.checkpoint.catalog_version:
            raise ValueError(f"the state is of catalog version {self.checkpoint.catalog_version}, which is missing")
        plans = {name: plan_app(name, app) for name, app in self._catalog.apps.items()}
        self._engine = Engine(number, partitions, self.checkpoint.engine, self.state, plans)
        self._retries = Retries(self.state)
        self._stores = Stores(number, self.checkpoint.stores, self.state, self._engine.effects)
        self._stores.follow(self._catalog.registrations)
        self.scoring = Desk(self.checkpoint.scoring, self.state, self._engine.effects, history)
        self.scoring.follow(self._catalog.apps)
        self._seal_is_late = False
        self._queue: deque[_Queued] = deque()
        self._successor: tuple[Catalog, Plan] | None = None
        self.queued_bytes = 0
        self.events_taken = 0
        if self.checkpoint.changing:
            self._expect(self.checkpoint.changing)

    @property
    def clock_ms(self) -> int:
        return time_of(self._engine.frontier)

    @property
    def undecided(self) -> str | None:
        """The catalog proposal that holds this partition up, as its outcome is not known."""
        record = self._queue[0].record if self._queue else None
        return (
            record.proposal if isinstance(record, Barrier) and record.proposal not in self._history.outcomes else None
        )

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
            self._engine.receive(read_parcel(value or b""), value or b"")
        except msgspec.DecodeError as error:  # were it a parcel, the gap in the series would stop the worker
            log.error("partition %d: skipping the unreadable parcel at offset %d: %s", self.number, offset, error)
        self.checkpoint.shuffle_offset = offset + 1

    def work(self) -> bool:
        """Do one bounded step, if there is any to do."""
        if self.scoring.busy:
            self.scoring.work()
            return True
        # Beside the input, so that neither holds the other up.
        cleaned = self._stores.work(self.clock_ms) | self.scoring.sweep()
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
        if self.clock_ms < (due_ms := self._stores.due_ms()) < NEVER:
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
        self._retries.flush(self._engine.frontier)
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
        change = self._history.outcomes[barrier.proposal]
        if change and change.app is not None and change.cut and change.expected >= self._catalog.version:
            catalog, plan = self._successor or self._expect(barrier.proposal)
            before = self._engine.frontier
            if not self._engine.change(change.app, plan):
                return self._engine.frontier > before
            self._catalog, self._successor = catalog, None
            self.checkpoint.catalog_version, self.checkpoint.changing = catalog.version, None
            self._stores.follow(catalog.registrations)
            self.scoring.follow(catalog.apps)
        self._pop()
        return True

    def _expect(self, proposal: str) -> tuple[Catalog, Plan]:
        change = self._history.outcomes.get(proposal)
        if not (change and change.app is not None and change.cut):
            raise ValueError(f"the state is in the middle of catalog change {proposal}, which is missing")
        catalog = self._history.at(change.expected + 1, self._catalog)
        plan = plan_app(change.app, catalog.app(change.app))
        self._engine.expect(change.app, plan, change.cut)
        self.checkpoint.changing, self._successor = proposal, (catalog, plan)
        return self._successor

    def _take_arrivals(self) -> None:
        count = size = 0
        latest_ms = self.clock_ms
        for queued in self._queue:
            if isinstance(queued.record, Barrier) or size >= self.state.step_size(STEP_BYTES):
                break
            count, size, latest_ms = count + 1, size + queued.size, max(latest_ms, queued.at_ms)
        reach_ms = self._engine.reach(latest_ms)
        arrivals: list[Arrival] = []
        waiting = []
        at_ms = self.clock_ms
        for queued in list(islice(self._queue, count)):
            at_ms = max(at_ms, queued.at_ms)
            if at_ms > reach_ms:
                break
            record = self._pop().record
            if isinstance(record, Envelope):
                arrivals += [each for part in record.slices if (each := self._arrival(part, queued.at_ms, at_ms))]
                for claim in record.claims:
                    if not self._is_repeat(claim, at_ms):
                        self._stores.claim(claim, at_ms)
            elif isinstance(record, Erasure):
                self._stores.erase(record, at_ms)
                self.scoring.erase(record)
            elif isinstance(record, Backfill):
                self.scoring.backfill(record, at_ms)
            elif isinstance(record, Tick):
                waiting += record.waiting
        self._stores.end_step(min(at_ms, reach_ms))
        self._engine.arrive([*arrivals, (min(at_ms, reach_ms), None, [])])
        for stage, partition in waiting:
            self._engine.owe(stage, partition)

    def _is_repeat(self, part: Slice | Claim, at_ms: int) -> bool:
        return part.retry_id is not None and self._retries.is_repeat(part.retry_id, at_ms)

    def _arrival(self, part: Slice, stored_at: int, at_ms: int) -> Arrival | None:
        if self._is_repeat(part, at_ms):
            return None
        plan = self._engine.plans.get(part.app)
        flow = plan.inputs.get(part.stream) if plan else None
        is_stored, is_scored = part.stream in STORE_STREAMS, part.stream in SCORING_STREAMS
        if flow is None and not (is_stored or is_scored):
            return None
        reject = partial(self._reject, part, at_ms)
        try:
            texts = split(part.events) if is_stored else []
            events = _decode_events(part.events) if not is_stored else []
        except (ValueError, RecursionError) as error:
            reject(f"the events are unreadable: {error}", None)
            return None
        self.events_taken += len(texts or events)
        if part.routed_by != self._catalog.app(part.app).stream(part.stream).key:
            for event in texts or events:
                reject(_KEY_CHANGED, event)
            self.scoring.refuse(part, len(events), _KEY_CHANGED, at_ms)
            return None
        if is_scored:
            self.scoring.take(part, events, at_ms)
        if is_stored:
            taken = self._stores.take(part, texts, stored_at, at_ms, reject)
            if flow is None:
                return None
            events = list(readable([texts[number] for number in taken], read_event, "queries", reject).values())
        return at_ms, flow, events

    def _reject(self, part: Slice, at_ms: int, reason: str, event: object) -> None:
        effects = self._engine.effects
        effects.rejected.append(Rejected(part.app, at_ms, reason, {"stream": part.stream}, event))
        effects.rows += 1
