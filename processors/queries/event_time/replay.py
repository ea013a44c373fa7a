"""Puts a statement's events in order of their time, and plays them to its operators as if they arrived then."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from processors.effects import Effects
from processors.queries.binder import Bound
from processors.queries.dataflow import Dataflow
from processors.queries.event_time.clock import marks_of
from processors.queries.event_time.dating import spelled_time
from processors.queries.event_time.waiting import Position, Waiting
from processors.queries.operators.base import Context, Flows, Node, Operator, durable_prefix
from processors.stamps import AT_ONCE, LOW, NEVER, SHIFT, Row, arrival_slots, start_of, time_of
from processors.state.packing import encode
from schemas.explanation import Step

# Operators bound a step by the timers that they have. This bounds those that the step's own events set.
_LONGEST_STEP_MS = 600_000
# Rows that are inserted under one stamp reach the next stage in one step. After this many, a tick has to come first.
STAMP_ROWS = 32_768
_BEGINNING = (0, 0)


@dataclass(frozen=True)
class Feed:
    """The events of a stream from one origin: those sent to it, or those that one statement inserts."""

    stream: str
    origin: str
    rows: str
    marks: str
    spread: bool  # whether every partition's marks come here, or one's


@dataclass(kw_only=True)
class ReplayNode(Node):
    """Its flow has the dated rows that the statement inserts."""

    query: str
    progress_id: str  # outlives a replacement of the statement
    feeds: list[Feed]
    nodes: list[Node]  # the statement's own, which run on event time
    flows: dict[str, str]  # among those, by stream
    inserted: str | None

    def start(self, context: Context) -> Operator:
        return _Replay(self, context)

    def state_ids(self) -> list[str]:
        return [self.progress_id, *(state_id for node in self.nodes for state_id in node.state_ids())]

    def describe(self, bound: Bound) -> list[Step]:
        ordering = Step("Puts the events in order of their time", "the events that wait for their turn")
        return [ordering, *(step for node in self.nodes for step in node.describe(bound))]


class _Progress(msgspec.Struct, array_like=True):
    frontier: int | None = None  # of the statement's operators, once they have begun
    played: Position = _BEGINNING
    numbered: int = 0
    marks: dict[str, dict[int, Position]] = {}  # by origin and partition


class _Replay(Operator):
    def __init__(self, node: ReplayNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(query=node.query)
        self._first_slot = arrival_slots(0, context.partitions).start
        self._key = durable_prefix(node.progress_id)
        stored = context.state.get(self._key)
        self._progress = progress = msgspec.msgpack.decode(stored, type=_Progress) if stored else _Progress()
        progress.marks = {feed.origin: progress.marks.get(feed.origin, {}) for feed in node.feeds}
        self._bound = self._least_mark()
        self._waiting = Waiting(context.state, self._key)
        self._effects = Effects()
        self._inner = None if progress.frontier is None else self._begin(progress.frontier)
        self._marked = _BEGINNING  # so a new reader soon hears the time
        self._room = STAMP_ROWS
        self._ends_at = NEVER
        self._unsaved = False

    def catch_up(self, flows: Flows) -> bool:
        if self._inner is None or self._inner.caught_up:
            return False
        self._inner.catch_up()
        self._hand_over(self._context.frontier)
        self._unsaved = True
        return True

    def warm_up(self) -> Iterator[None]:
        if self._inner:
            yield from self._inner.warm_up()

    def step(self, flows: Flows, frontier: int) -> None:
        node, progress = self._node, self._progress
        if self._context.catching_up:
            return
        for feed in node.feeds:
            self._accept(feed, flows[feed.rows], flows[feed.marks])
        stamp = max(frontier - 1, self._context.frontier)
        if frontier > self._context.frontier:
            self._room = STAMP_ROWS
        inserted = self._play(stamp) if progress.played < self._bound and self._room > 0 else []
        self._room -= len(inserted)
        if frontier >= self._ends_at and self._inner:
            self._ends_at = NEVER
            self._inner.retire(last := self._inner.context.frontier + 1)
            inserted += self._step(self._inner, defaultdict(list), last, {}, stamp)
        if node.inserted:
            flows[node.id] = inserted
            if self._marked < progress.played:
                flows[marks_of(node.id)] = [(stamp, self._context.partition, *progress.played)]
                self._marked = progress.played

    def due(self) -> int:
        if self._progress.played < self._bound:
            return AT_ONCE if self._room > 0 else self._context.frontier
        if self._node.inserted and self._marked < self._progress.played:
            return self._context.frontier
        return self._ends_at - 1 if self._ends_at < NEVER else NEVER

    def retire(self, frontier: int) -> None:
        self._ends_at = frontier

    def flush(self) -> None:
        if self._unsaved:
            self._unsaved = False
            self._waiting.flush()
            self._context.state.put(self._key, encode(self._progress))
            if self._inner:
                self._inner.flush()

    def _accept(self, feed: Feed, rows: list[Row], marks: list[Row]) -> None:
        progress, stream = self._progress, feed.stream
        numbered = [(ms, tie, n, stream, event) for n, (_, event, ms, tie) in enumerate(rows, progress.numbered)]
        progress.numbered += len(rows)
        if rows and min(numbered) < progress.played:
            reason = f"the event is late: the query got this input when it was at {spelled_time(progress.played[0])}"
            for row, dated in zip(rows, numbered, strict=True):
                if dated < progress.played:
                    self._reject(row[0], reason, row[1])
            numbered = [dated for dated in numbered if dated > progress.played]
        self._waiting.add(numbered)
        if marks:
            progress.marks[feed.origin].update((partition, (ms, tie)) for _, partition, ms, tie in marks)
            self._bound = self._least_mark()
        self._unsaved |= bool(rows or marks)

    def _least_mark(self) -> Position:
        least = []
        for feed in self._node.feeds:
            marks = self._progress.marks[feed.origin]
            complete = len(marks) >= (self._context.partitions if feed.spread else 1)
            least.append(min(marks.values()) if complete else _BEGINNING)
        return min(least)

    def _begin(self, frontier: int) -> Dataflow:
        context = dataclasses.replace(self._context, frontier=frontier, effects=self._effects, operators={})
        return Dataflow(self._node.nodes, context)

    def _play(self, stamp: int) -> list[Row]:
        """One bounded step. The statement begins at its first event, or with the clock if none is in sight."""
        self._unsaved = True
        bound, first_ms = self._waiting.look(self._bound)
        if self._inner is None:
            if first_ms is None and not self._waiting.empty():
                self._progress.played = bound
                return []
            self._inner = self._begin(start_of(bound[0] if first_ms is None else first_ms))
            while not self._inner.caught_up:  # from empty windows
                self._inner.catch_up()
        inner = self._inner
        if first_ms is not None:
            bound = min(bound, (first_ms + _LONGEST_STEP_MS, 0))
        frontier = max(start_of(bound[0]) + (self._first_slot if bound[1] else 0), inner.context.frontier)
        if (reached := inner.reach(frontier)) < frontier:
            shorter = max(time_of(reached), time_of(inner.context.frontier) + 1)
            if shorter <= bound[0]:
                bound, frontier = (shorter, 0), start_of(shorter)
        flows, ties, end = self._stamped(self._waiting.take(bound), inner.context.frontier)
        self._progress.played = bound
        return self._step(inner, flows, max(frontier, end), ties, stamp)

    def _stamped(self, waiting: list[Row], free: int) -> tuple[Flows, dict[int, int], int]:
        """The events by flow, the tie of each stamp, and the first stamp that is still free.

        An event and those that statements derived from it share their position, and so their stamp.
        """
        by_stream: defaultdict[str, list[Row]] = defaultdict(list)
        ties: dict[int, int] = {}
        first_slot = self._first_slot
        last_ms = last_tie = stamp = -1
        for ms, tie, _, stream, event in waiting:
            if tie != last_tie or ms != last_ms:
                stamp = (ms << SHIFT) + (first_slot if tie > first_slot else tie)
                if stamp < free:
                    stamp = free
                ties[stamp] = last_tie = tie
                last_ms, free = ms, stamp + 1
            by_stream[stream].append((stamp, event))
        flows = {flow: by_stream[stream] for stream, flow in self._node.flows.items() if stream in by_stream}
        return defaultdict(list, flows), ties, free

    def _step(self, inner: Dataflow, flows: Flows, frontier: int, ties: dict[int, int], stamp: int) -> list[Row]:
        """Gives what the statement inserts, under the stamp."""
        if flows or inner.due < frontier:
            inner.step(flows, frontier)
            self._hand_over(stamp)
        inner.context.frontier = self._progress.frontier = frontier
        self._unsaved = True
        inserted = flows[self._node.inserted] if self._node.inserted else []
        return [(stamp, event, at >> SHIFT, ties.get(at) or self._tie_without_event(at)) for at, event in inserted]

    def _tie_without_event(self, stamp: int) -> int:
        """Of a row that a timer derived, or that a retiring statement let go."""
        return stamp & LOW if stamp & LOW < self._first_slot else self._progress.played[1]

    def _hand_over(self, stamp: int) -> None:
        if self._effects.rows:
            made, effects, now_ms = self._effects.take(), self._context.effects, time_of(stamp)
            effects.dated_results += [(now_ms, results) for results in made.results]
            effects.rejected += [rejected._replace(at=now_ms) for rejected in made.rejected]
            effects.rows += made.rows
