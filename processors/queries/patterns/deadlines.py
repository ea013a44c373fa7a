"""The commonest patterns, at a fraction of the general cost: each A waits a fixed time for a B.

    every a=A -> b=B(...) where timer:within(p)
    every a=A -> (timer:interval(p) and not B(...))

All that is durable is a journal of offered rows: the As that were still waiting at a commit, and the Bs that ended
those. The newest As are indexed in memory and the older ones in local state. Replaying the journal restores both.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from processors.expressions.code import Function
from processors.expressions.values import BadValue
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import Context, Flows, Operator, Reject, durable_prefix, local_prefix, unreported
from processors.queries.patterns.offers import MatcherNode, match_stamp, within_limit
from processors.queries.patterns.shelf import Shelf
from processors.queries.work import DEAR_LOOK
from processors.stamps import LOW, NEVER, SHIFT, Row, leaves_at, merged, oldest_held, start_of
from processors.state.log import Cursor, Log
from processors.state.packing import encode
from schemas.explanation import Step
from schemas.limits import MIB

YOUNG_BYTES = 4 * MIB  # of the journal's end, whose As are in memory
UNSAVED_ROWS = 65_536

Waiting = list[Any]  # an A's offered row. Its event is None once a B has ended it, and its key once a B was too late


@dataclass(kw_only=True)
class DeadlineNode(MatcherNode):
    period_ms: int
    absence: bool  # whether it is the As without a B that match
    tags: tuple[str, str | None]
    test: Function | None  # what a B must meet besides its key

    def start(self, context: Context) -> Operator:
        return _Deadlines(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        awaited = f"{'no' if self.absence else 'a'} partner within {wording.length(self.period_ms)}"
        return [Step(f"Matches each event that finds {awaited}", "the events that wait for a partner")]


class _Deadlines(Operator):
    def __init__(self, node: DeadlineNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(query=node.query)
        self._journal = Log(context.state, durable_prefix(node.id))
        self._shelf = Shelf(context.state, local_prefix(node.id))
        self._young: dict[Hashable, list[Waiting]] = {}
        self._saved: deque[Waiting] = deque()  # the young that the journal has, oldest first
        self._unsaved: deque[Waiting] = deque()
        self._endings: list[Row] = []  # for the journal
        self._saves: deque[tuple[int, int]] = deque()  # each has the frontier at which it was made, and its bytes
        self._young_bytes = 0
        self._saved_to = max(self._shelf.filled_to, oldest_held(context.frontier, node.period_ms))
        self._replay: Cursor | None = Cursor(self._journal, self._saved_to)

    def step(self, flows: Flows, frontier: int) -> None:
        if self._replay:
            return
        node = self._node
        matches = self._take(node.offered(flows), self._reject)
        oldest = oldest_held(frontier, node.period_ms)
        expired = self._shelf.expire(oldest) + self._expire(oldest)
        if node.absence:
            first, second = node.tags
            blank = {second: None} if second else {}
            later = match_stamp(start_of(node.period_ms), self._context.partition)
            matches = [((stamp & ~LOW) + later, {first: event, **blank}) for stamp, event in expired]
        elif matches and any(stamp & LOW <= self._context.partition for stamp, _ in matches):
            matches = [(match_stamp(stamp, self._context.partition), tags) for stamp, tags in matches]
        flows[node.id] = within_limit(matches, self._reject)
        self._journal.trim(oldest)
        if len(self._unsaved) > UNSAVED_ROWS:
            self._save(frontier)

    def catch_up(self, flows: Flows) -> bool:
        if not self._replay:
            return False
        frontier = self._context.frontier
        oldest = oldest_held(frontier, self._node.period_ms)
        reached = self._shelf.reach(oldest)
        self._shelf.expire(reached)  # a disk that was away still has these
        if reached == oldest:
            reached = self._replay.reach(frontier)
            rows = self._replay.take(reached)
            self._take(rows, unreported)
            self._endings.clear()
            self._note_saved(self._still_waiting(), reached, len(encode(rows)) if rows else 0)
            if reached == frontier:
                self._replay = None
        return True

    def warm_up(self) -> Iterator[None]:
        while self.catch_up(defaultdict(list)):
            self._shelve(0)
            self._shelf.flush()
            yield

    def due(self) -> int:
        # Even if no A waits any more, the journal has to be cleared.
        first = min(self._shelf.first(), self._journal.newest if self._journal else NEVER)
        first = min([first, *(queue[0][0] for queue in (self._saved, self._unsaved) if queue)])
        return min(leaves_at(first, self._node.period_ms), NEVER)

    def reach(self, frontier: int) -> int:
        wanted = oldest_held(frontier, self._node.period_ms)
        reached = self._shelf.reach(wanted)
        return frontier if reached == wanted else reached + start_of(self._node.period_ms)

    def flush(self) -> None:
        if not self._replay:
            self._save(self._context.frontier)
        self._shelf.flush()

    def _take(self, rows: list[Row], reject: Reject) -> list[Row]:
        node, young, shelf, saved_to = self._node, self._young, self._shelf, self._saved_to
        span, test, pairs = start_of(node.period_ms), node.test, not node.absence
        first, second = node.tags
        shelved = shelf.find({row[4] for row in rows} - {None}) if shelf else {}
        wait = self._unsaved.append
        matches: list[Row] = []

        def meets(earlier: Any) -> bool:
            """Of the B in hand."""
            self._context.work.spend(DEAR_LOOK)
            try:
                return not test or bool(test(event, {first: earlier}, stamp >> SHIFT))
            except BadValue as error:
                reject(stamp, error, event)
                return False

        for stamp, _, event, opens, ends in rows:
            if ends is not None:
                too_old = (stamp | LOW) - span
                recorded = False
                if ends in shelved:
                    bag = shelved[ends] if test else shelved.pop(ends)
                    for earlier in shelf.take(ends, bag, too_old, meets if test else None):
                        recorded = True
                        if pairs:
                            matches.append((stamp, {first: earlier, second: event} if second else {first: earlier}))
                for row in young.pop(ends, ()):
                    if row[0] <= too_old:
                        row[3] = None  # the step's end will find it in its queue
                        continue
                    if test and not meets(row[2]):
                        young.setdefault(ends, []).append(row)
                        continue
                    if pairs:
                        matches.append((stamp, {first: row[2], second: event} if second else {first: row[2]}))
                    row[2] = None
                    if row[0] < saved_to:
                        recorded = True
                if recorded:
                    self._endings.append((stamp, None, event if test else None, None, ends))
            if opens is not None:
                wait(row := [stamp, None, event, opens, None])
                if opens in young:
                    young[opens].append(row)
                else:
                    young[opens] = [row]
        return matches

    def _expire(self, stamp: int) -> list[Row]:
        return [(row[0], row[2]) for queue in (self._saved, self._unsaved) for row in self._older(queue, stamp)]

    def _older(self, queue: deque[Waiting], stamp: int) -> list[Waiting]:
        """Take the waiting As before the stamp out of memory."""
        young, rows = self._young, []
        while queue and ((row := queue[0])[2] is None or row[0] < stamp):
            queue.popleft()
            if row[2] is not None:
                rows.append(row)
                if row[3] is not None and len(held := young.pop(row[3])) > 1:
                    del held[0]
                    young[row[3]] = held
        return rows

    def _still_waiting(self) -> list[Waiting]:
        return [row for row in self._unsaved if row[2] is not None]

    def _save(self, frontier: int) -> None:
        state = self._context.state
        before = state.unsealed_bytes
        waiting: list[Any] = self._still_waiting()
        # A B goes before the As of its stamp: those that it ended are gone, and the others may have come after it.
        self._journal.append(merged([self._endings, waiting]))
        self._endings = []
        self._note_saved(waiting, frontier, state.unsealed_bytes - before)

    def _note_saved(self, waiting: list[Waiting], frontier: int, size: int) -> None:
        self._saved += waiting
        self._unsaved.clear()
        self._saved_to = frontier
        if size:
            self._saves.append((frontier, size))
            self._young_bytes += size
        self._shelve(YOUNG_BYTES)

    def _shelve(self, young_bytes: int) -> None:
        while self._young_bytes > young_bytes:
            end, size = self._saves.popleft()
            self._young_bytes -= size
            self._shelf.fill(self._older(self._saved, end), end)
