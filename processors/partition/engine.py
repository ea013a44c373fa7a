"""All the stages of one partition, and the plans that they run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec

from processors.effects import Effects
from processors.partition.shuffle import Parcel, Series
from processors.partition.stage import Halt, Stage, StageMark
from processors.partition.supervision import Oversight
from processors.partition.usage import Usage, state_bytes
from processors.queries.operators.base import Flows, durable_prefix, local_prefix
from processors.queries.planner import Plan
from processors.stamps import LOW, NEVER, arrival_slots, start_of, time_of
from processors.state.packing import decode, encode
from processors.state.store import LOCAL, State
from schemas.events import Event
from schemas.limits import MIB
from schemas.suspension import Suspension

_LOCAL_IDS = LOCAL + b"ids"

Arrival = tuple[int, str | None, list[Event]]  # time, the flow that its stream feeds if any, and the events


class EngineMark(msgspec.Struct, array_like=True):
    cut: int = 0  # the frontier at which the present plans began
    stages: list[StageMark] = []


@dataclass(frozen=True)
class Need:
    """A stage cannot go on until the clocks of some partitions pass a time."""

    stage: int
    frontier: int
    partitions: list[int]
    after_ms: int  # no sooner than this will a tick help


class Engine:
    def __init__(
        self,
        partition: int,
        partitions: int,
        mark: EngineMark,
        state: State,
        plans: dict[str, Plan],
        oversight: Oversight | None = None,
    ) -> None:
        self.plans = plans
        self.oversight = oversight or Oversight()
        self.effects = Effects()
        self._partition = partition
        self._partitions = partitions
        self._slots = arrival_slots(partition, partitions)
        self._mark = mark
        self._state = state
        self._stages: list[Stage] = []
        self._depth = 1
        self._ends_at = NEVER  # the cut of a change that is under way
        self._start(plans)

    @property
    def frontier(self) -> int:
        return self._stages[0].mark.frontier

    @property
    def caught_up(self) -> bool:
        return all(stage.caught_up for stage in self._stages[: self._depth])

    def warm_up(self) -> Iterator[None]:
        for stage in self._stages[: self._depth]:
            yield from stage.warm_up()

    def receive(self, parcel: Parcel, record: bytes) -> None:
        self._stage(parcel.stage).inbox.receive(parcel, record)

    def work(self) -> bool:
        """Do one bounded step that needs no new event, if there is one."""
        running = self._stages[: self._depth]
        return (
            any(stage.catch_up(self._mark.cut) for stage in running)
            # What a stage sent at the cut would reach the next plan.
            or any(stage.work_off() for stage in running if stage.mark.frontier < self._ends_at)
            or any(self._release(stage) for stage in running[1:])
        )

    def reach(self, at_ms: int) -> int:
        """The latest time, up to the given one, that the next arrivals may have. Timers before it fire first."""
        stage = self._stages[0]
        wanted = start_of(at_ms + 1)
        reached = stage.reach(wanted)
        return at_ms if reached == wanted else time_of(reached) - 1

    def arrive(self, arrivals: Iterable[Arrival]) -> None:
        """One step of the first stage. An arrival without events only moves the clock, which never goes back."""
        flows: Flows = defaultdict(list)
        slots = self._slots
        stamp = self.frontier
        for at_ms, flow, events in arrivals:
            stamp = max(stamp, start_of(max(at_ms, time_of(stamp))) + slots.start)
            while events and flow:
                room = slots.stop - (stamp & LOW)
                if not room:  # more events in one millisecond than there are stamps
                    stamp = start_of(time_of(stamp) + 1) + slots.start
                    continue
                flows[flow] += zip(range(stamp, stamp + room), events, strict=False)
                stamp += min(room, len(events))
                events = events[room:]
        self._stages[0].step(flows, stamp)

    def owe(self, stage: int, partition: int) -> None:
        """A stage of a partition waits to hear that this one has reached the present."""
        if 0 < stage < self._depth and 0 <= partition < self._partitions:
            self._stages[stage - 1].outbox.owe(partition, start_of(time_of(self.frontier)))

    def expect(self, app: str, plan: Plan, cut_ms: int) -> None:
        """Begin a change, or resume it after a restart. No stage may get to the cut before this."""
        self._ends_at = start_of(cut_ms)
        for stage in self._stages[: self._depth]:
            stage.retire(app, plan, self._ends_at)

    def change(self, app: str, plan: Plan) -> bool:
        """Work towards the expected plan. It starts, and this returns True, once every stage has reached the cut."""
        cut = self._ends_at
        running = self._stages[: self._depth]
        if self.frontier < cut:
            running[0].step(defaultdict(list), running[0].reach(cut))
        if any(stage.mark.frontier < cut for stage in running):
            return False
        for stage in running:
            # A stage may have been past the cut already, if the broker's clock stepped back before the barrier.
            if stage.due() < stage.mark.frontier:
                stage.step(defaultdict(list), stage.mark.frontier)
        self._flush_stages()
        self._ends_at = NEVER
        self._mark.cut = cut
        old = self.plans.get(app)
        self.plans[app] = plan
        if old is not plan:
            for state_id in (old or Plan()).state_ids() - plan.state_ids():
                self._state.drop(durable_prefix(state_id))
            self._start({app: plan})
        return True

    def needs(self) -> list[Need]:
        found = []
        for number, stage in enumerate(self._stages[: self._depth]):
            frontier, due = stage.mark.frontier, stage.due()
            # These lie in the past already, while a timer has to wait for its time.
            waiting = min(stage.inbox.needs(frontier), stage.outbox.needs(), self._ends_at - 1) if number else NEVER
            if frontier < self._ends_at and min(waiting, due) < NEVER - 1:
                wanted, after_ms = (waiting, 0) if waiting < NEVER - 1 else (due, time_of(due))
                partitions = stage.inbox.behind(max(wanted, frontier)) if number else [self._partition]
                found.append(Need(number, frontier, partitions, after_ms))
        return found

    def flush(self) -> Effects:
        self._flush_stages()
        if self._state.sizes.total > self.oversight.max_state_bytes:
            self._enforce_state_limit()
            self._flush_stages()
        self.oversight.count_rows(self.effects)
        return self.effects.take()

    def halts(self) -> dict[tuple[str, str], Halt]:
        """By app and query: the statements that have been stopped here, and that the catalog should suspend."""
        marks = reversed(self._mark.stages)
        return {(app, query): halt for mark in marks for app in mark.halts for query, halt in mark.halts[app].items()}

    def usage(self) -> list[Usage]:
        for stage in self._stages:
            stage.share_out_time()
        seconds, rows = self.oversight.seconds, self.oversight.rows
        sizes = state_bytes(self.plans, self._state)
        return [Usage(app, query, size, seconds[app, query], rows[app, query]) for app, query, size in sizes]

    def _enforce_state_limit(self) -> None:
        limit = self.oversight.max_state_bytes
        for app, query, size in state_bytes(self.plans, self._state):
            if size > limit:
                reason = f"its state on one partition has outgrown {limit // MIB} MiB (--max-state-mib)"
                stage = self._stages[min(node.stage for node in self.plans[app].used[query])]
                stage.suspend(app, query, Suspension("state", reason, time_of(stage.mark.frontier)))

    def _flush_stages(self) -> None:
        for number, stage in enumerate(self._stages[: self._depth], 1):
            stage.flush()
            if number < self._depth:
                frontier = stage.mark.frontier
                stage.outbox.announce(frontier, to_all=frontier >= self._ends_at, busy=stage.busy)
            stage.busy = False

    def _release(self, stage: Stage) -> bool:
        frontier = stage.mark.frontier
        ready, seeds = stage.inbox.ready(frontier, self._mark.cut)
        if seeds:
            stage.inbox.release(frontier)
            stage.step(seeds, frontier)
        elif ready > frontier:
            reached = stage.reach(ready)
            stage.step(stage.inbox.release(reached), reached)
        return bool(seeds) or ready > frontier

    def _start(self, plans: dict[str, Plan]) -> None:
        ids = {state_id for plan in self.plans.values() for state_id in plan.state_ids()}
        # This disk may have missed the change that made some of its local state obsolete.
        stored = self._state.get(_LOCAL_IDS)
        for state_id in set(decode(stored) if stored else ()) - ids:
            self._state.drop(local_prefix(state_id))
        self._state.put(_LOCAL_IDS, encode(sorted(ids)))
        self._depth = max((plan.stages for plan in self.plans.values()), default=1)
        self._stage(self._depth - 1)
        for stage in self._stages:
            stage.mark.frontier = max(stage.mark.frontier, self._mark.cut)
            for app, plan in plans.items():
                stage.run(app, plan)

    def _stage(self, number: int) -> Stage:
        marks = self._mark.stages
        while len(self._stages) <= number:
            made = len(self._stages)
            if made == len(marks):
                received, sent = ([Series() for _ in range(self._partitions)] for _ in range(2))
                marks.append(StageMark(received, sent))
            self._stages.append(Stage(made, self._partition, marks[made], self._state, self.effects, self.oversight))
        return self._stages[number]
