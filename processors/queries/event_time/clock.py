"""A stream's clock on one partition. It rejects late events, and promises that no earlier ones will follow."""

from dataclasses import dataclass
from itertools import groupby

import msgspec

from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.event_time.dating import spelled_time
from processors.queries.event_time.settings import Timing
from processors.queries.operators.base import Absent, Context, Flows, Node, Operator, durable_prefix, unreported
from processors.stamps import NEVER, Row, count_before, merged, start_of, time_of
from processors.state.packing import encode
from schemas.explanation import Step

# A partition takes over the times that others have seen only after this long, since the envelopes of one request
# reach them in any order.
GRACE_MS = 5000
BEAT_MS = 1000  # how often an idle stream's clock asks for a tick

UNKNOWN = -1
_STEPS_OF_DELAY = 20


def marks_of(flow: str) -> str:
    """The flow of `(stamp, partition, time, tie)`: that partition's later rows have no lower time and tie."""
    return f"{flow}/marks"


class _Pulse(msgspec.Struct, array_like=True):
    """The greatest time of a stream on all partitions. It is taken after a delay, and runs on while they are silent."""

    greatest: int = UNKNOWN
    heard_ms: int = 0
    taken: int = UNKNOWN
    delayed: list[tuple[int, int]] = []  # when to take which time

    def at(self, now_ms: int, idle_ms: int) -> int:
        while self.delayed and self.delayed[0][0] <= now_ms:
            self.taken = max(self.taken, self.delayed.pop(0)[1])
        if self.greatest != UNKNOWN and now_ms > self.heard_ms + idle_ms:
            self.taken = max(self.taken, self.greatest + now_ms - self.heard_ms - idle_ms)
        return self.taken

    def hear(self, now_ms: int, ms: int, delay_ms: int) -> None:
        self.greatest, self.heard_ms = max(self.greatest, self.taken, ms), now_ms
        step_ms = delay_ms // _STEPS_OF_DELAY
        due_ms = (now_ms + delay_ms) // step_ms * step_ms + step_ms
        if self.delayed and self.delayed[-1][0] == due_ms:
            self.delayed.pop()
        self.delayed.append((due_ms, self.greatest))


class _Reading(msgspec.Struct, array_like=True):
    time: int = UNKNOWN
    pulses: dict[str, _Pulse] = {}  # by the id of a clock


@dataclass(kw_only=True)
class ClockNode(Node):
    """Its flow has the dated rows that are not late. No event moves it past the time of its own arrival."""

    input: str
    stream: str
    timing: Timing
    spread: bool
    # By the id of their clock, the reports of this stream and of those that it follows while it is idle.
    reports: dict[str, str]

    def start(self, context: Context) -> Operator:
        return _Clock(self, context) if self.spread or context.partition == context.home else Absent()

    def describe(self, bound: Bound) -> list[Step]:
        lateness = wording.length(self.timing.lateness_ms)
        return [Step(f"Rejects events of {self.stream} that are more than {lateness} late", "the stream's clock")]


class _Clock(Operator):
    def __init__(self, node: ClockNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(True, stream=node.stream)
        stored = context.state.get(durable_prefix(node.id))
        kept = msgspec.msgpack.decode(stored, type=_Reading) if stored else _Reading()
        self._reading = _Reading(kept.time, {clock: kept.pulses.get(clock, _Pulse()) for clock in node.reports})
        self._own = self._reading.pulses[node.id]
        self._marked = UNKNOWN  # so a new reader soon hears the time
        self._unsaved = False

    def step(self, flows: Flows, frontier: int) -> None:
        if self._context.catching_up:
            return
        node, reading, rows = self._node, self._reading, flows[self._node.input]
        reports = merged([[(*row, clock) for row in flows[flow]] for clock, flow in node.reports.items()])
        kept: list[Row] = []
        done = 0
        for now_ms, together in groupby(reports, lambda row: time_of(row[0])):
            self._pass(now_ms)
            start, done = done, count_before(rows, start_of(now_ms + 1))
            self._judge(rows[start:done], now_ms, kept)
            for _, ms, clock in together:
                delay_ms = GRACE_MS if clock == node.id else node.timing.idle_ms
                reading.pulses[clock].hear(now_ms, min(ms, now_ms), delay_ms)
        self._pass(time_of(frontier - 1))
        self._judge(rows[done:], time_of(frontier - 1), kept)  # their report is yet to come
        flows[node.id] = kept
        if reading.time != UNKNOWN and (reports or reading.time != self._marked):
            stamp = max(frontier - 1, self._context.frontier)
            least_ms = max(reading.time - node.timing.lateness_ms, 0)
            flows[marks_of(node.id)] = [(stamp, self._context.partition, least_ms, frontier)]
            self._marked = reading.time
        self._unsaved |= bool(reports)

    def due(self) -> int:
        reading, idle_ms = self._reading, self._node.timing.idle_ms
        if reading.time != self._marked:
            return self._context.frontier
        now_ms = time_of(self._context.frontier)
        pulses = [pulse for pulse in reading.pulses.values() if pulse.greatest != UNKNOWN]
        moves = [pulse.heard_ms + idle_ms for pulse in pulses]
        moves += [at_ms for pulse in pulses for at_ms, ms in pulse.delayed if ms > reading.time]
        if not moves:
            return NEVER
        # On a grid, so that all of a partition's clocks share their ticks.
        return start_of((max(min(moves), now_ms) // BEAT_MS + 1) * BEAT_MS)

    def flush(self) -> None:
        if self._unsaved:
            self._context.state.put(durable_prefix(self._node.id), encode(self._reading))
            self._unsaved = False

    def _pass(self, now_ms: int) -> None:
        """Let the time of arrival pass. How often this is called makes no difference."""
        reading, idle_ms = self._reading, self._node.timing.idle_ms
        idle = now_ms > self._own.heard_ms + idle_ms
        for pulse in reading.pulses.values():
            ms = pulse.at(now_ms, idle_ms)
            if ms > reading.time and (idle or pulse is self._own):
                reading.time, self._unsaved = ms, True

    def _judge(self, rows: list[Row], now_ms: int, kept: list[Row]) -> None:
        time, lateness_ms = self._reading.time, self._node.timing.lateness_ms
        for row in rows:
            ms = row[2]
            if ms > time:
                time = ms if ms < now_ms else now_ms
            elif ms < time - lateness_ms:
                reason = (
                    f"the event is late: its time is {spelled_time(ms)}, the stream's clock is at "
                    f"{spelled_time(time)}, and the lateness allowed is {lateness_ms} ms"
                )
                self._reject(row[0], reason, row[1])
                continue
            kept.append(row)
        self._reading.time = time


@dataclass(kw_only=True)
class BroadcastNode(Node):
    """Its output is a flow of the next stage, on every partition."""

    input: str

    def start(self, context: Context) -> Operator:
        return _Broadcast(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        return [Step("tells every partition how far the clock is", shuffle=True)]


class _Broadcast(Operator):
    def __init__(self, node: BroadcastNode, context: Context) -> None:
        self._node = node
        self._context = context

    def step(self, flows: Flows, frontier: int) -> None:
        if rows := flows[self._node.input]:
            for partition in range(self._context.partitions):
                self._context.shuffle.send(partition, self._node.id, rows, unreported)
