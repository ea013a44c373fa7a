"""The operator that runs any pattern."""

from dataclasses import dataclass

from processors.queries.binder import Bound
from processors.queries.operators.base import Absent, Context, Flows, Operator, durable_prefix
from processors.queries.patterns.offers import FIRST_KEY, MatcherNode, match_stamp
from processors.queries.patterns.waits import DATA, RULE, TIMER, TOP, Rule, Waits
from processors.queries.work import DEAR_LOOK
from processors.stamps import NEVER, Row, start_of, time_of
from schemas.explanation import Step

# A timer may set itself again. One step lets it do so this often.
STEP_ROUNDS = 64


@dataclass(kw_only=True)
class PatternNode(MatcherNode):
    rules: list[Rule]
    since_ms: int
    shortest_ms: int  # no timer is set for less

    def start(self, context: Context) -> Operator:
        return _Matching(self, context) if self.spread or context.partition == context.home else Absent()

    def describe(self, bound: Bound) -> list[Step]:
        return [Step("Matches the pattern", "the partial matches, with their tagged events and timers")]


class _Matching(Operator):
    def __init__(self, node: PatternNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._waits = Waits(node.rules, context.state, durable_prefix(node.id), context.rejecter(query=node.query))
        begun = self._waits.records.get(TOP)
        self._begins = NEVER if begun else start_of(max(node.since_ms, time_of(context.frontier)))

    def step(self, flows: Flows, frontier: int) -> None:
        waits = self._waits
        flows[self._node.id] = waits.matches = []
        self._context.work.watch(waits.matches)
        if self._begins < frontier:
            waits.turn_to(max(match_stamp(self._begins, self._context.partition), self._context.frontier), None)
            self._begins = NEVER
            waits.records.edit(TOP)[:] = [TOP, 0, None, [], *[None] * (DATA - 4), TOP]
            waits.rules[0].start(waits, waits.records.get(TOP), {})
        self._take(self._node.offered(flows))
        self._fire(frontier - 1)

    def due(self) -> int:
        return min(self._begins, self._waits.timers.due())

    def reach(self, frontier: int) -> int:
        rounds = start_of(STEP_ROUNDS * self._node.shortest_ms)
        return min(self._waits.timers.reach(frontier), self.due() + rounds)

    def flush(self) -> None:
        self._waits.flush()

    def _take(self, rows: list[Row]) -> None:
        waits, partition = self._waits, self._context.partition
        rules, records, index = waits.rules, waits.records, waits.index
        keys = [[each for each in enumerate(row[FIRST_KEY:]) if each[1] is not None] for row in rows]
        waits.prefetch({key for own in keys for key in own})
        for row, own in zip(rows, keys, strict=True):
            if waits.due <= row[0]:
                self._fire(row[0])
            # Listed first, as what this event starts must not see it.
            woken = [number for key in own for (number,) in waits.keyed.items(index.records[key])]
            if woken:
                self._context.work.spend(DEAR_LOOK * len(woken))
                waits.turn_to(match_stamp(row[0], partition), row[2] or {})
                records.load(woken)
                if len(own) > 1:
                    woken.sort(key=lambda number: (rules[records.records[number][RULE]].precedence, number))
                for number in woken:
                    if me := records.records[number]:
                        rules[me[RULE]].offered(waits, me, row[2])

    def _fire(self, stamp: int) -> None:
        """The timers up to the stamp."""
        waits = self._waits
        while (due := waits.timers.due()) <= stamp:
            waits.turn_to(match_stamp(due, self._context.partition), None)
            while waits.timers.due() == due:
                me = waits.records.edit(waits.timers.pop()[2])
                me[TIMER] = None
                waits.rules[me[RULE]].fired(waits, me)
        waits.due = due
