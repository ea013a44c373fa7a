"""The last step of a statement: its aggregates and output rate, and the delivery of its rows."""

from dataclasses import dataclass

import msgspec

from processors.effects import Result, Results
from processors.expressions.values import record_key
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import ENTERING, LEAVING, SHOWN, Context, Flows, Node, Operator, seeds_of
from processors.queries.operators.emitting import Emission, Emitter
from processors.queries.work import too_much_output
from processors.stamps import LOW, SHIFT, Row
from schemas.explanation import Step
from schemas.limits import MAX_ROW_BYTES, MAX_STEP_BYTES

_to_json = msgspec.json.Encoder().encode


@dataclass(kw_only=True)
class OutputNode(Node):
    """Its flow holds the events that the statement inserts."""

    query: str
    input: str
    keyed: bool  # whether its records have a key
    reorders: bool  # whether its rows end with their order of arrival, as parts of one update may come shuffled
    emitter: type[Emitter]
    emission: Emission
    selector: str
    insert_selector: str | None

    def start(self, context: Context) -> Operator:
        return _Output(self, context)

    def state_ids(self) -> list[str]:
        cadence = self.emission.cadence
        return [self.id, self.emission.grouping_id, *([cadence.id] if cadence else [])]

    def describe(self, bound: Bound) -> list[Step]:
        return wording.output(bound, batched=self.emission.batch is not None)


def _in_order(rows: list[Row]) -> list[Row]:
    """What timers release at one moment is one update, and then perhaps a snapshot."""

    def place(row: Row) -> tuple[object, ...]:
        return (row[0],) if row[0] & LOW else (row[0], row[1] == SHOWN, row[1] < 0, row[-1])

    return [row[:-1] for row in sorted(rows, key=place)]


class _Output(Operator):
    def __init__(self, node: OutputNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(query=node.query)
        self._emitter = node.emitter(node.emission, context, self._reject)

    def step(self, flows: Flows, frontier: int) -> None:
        node = self._node
        seeds, updates = flows[seeds_of(node.input)], flows[node.input]
        if node.reorders:
            seeds, updates = [row[:-1] for row in seeds], _in_order(updates)
        if seeds:
            self._emitter.seed(seeds)
        if rows := self._emitter.step(updates, frontier):
            flows[node.id] = self._deliver(rows)

    def due(self) -> int:
        return self._emitter.due()

    def reach(self, frontier: int) -> int:
        return self._emitter.reach(frontier)

    def retire(self, frontier: int) -> None:
        self._emitter.ends_at = frontier

    def flush(self) -> None:
        self._emitter.flush()

    def _deliver(self, rows: list[Row]) -> list[Row]:
        node, effects = self._node, self._context.effects
        published = {"istream": {ENTERING: False}, "rstream": {LEAVING: False}}.get(
            node.selector, {ENTERING: False, LEAVING: True}
        )
        inserted = {"istream": ENTERING, "rstream": LEAVING, None: None}[node.insert_selector]
        keyed = node.keyed
        after_timers = 1 + self._context.partition
        results: list[Result] = []
        events: list[Row] = []
        room = MAX_STEP_BYTES
        for stamp, op, key, row in rows:
            op = LEAVING if op < 0 else ENTERING
            if op not in published and op != inserted:
                continue
            text = _to_json(row)
            if len(text) > MAX_ROW_BYTES:
                self._reject(stamp, f"the row has {len(text)} bytes; the limit is {MAX_ROW_BYTES}", None)
                continue
            if (room := room - len(text)) < 0:
                raise too_much_output()
            if op in published:
                key = None if not keyed else key.encode() if type(key) is str else record_key(key)
                results.append((stamp >> SHIFT, published[op], key, text))
            if op == inserted:
                events.append((stamp if stamp & LOW >= after_timers else stamp & ~LOW | after_timers, row))
        if results:
            effects.results.append(Results(self._context.app, node.query, results))
            effects.rows += len(results)
            if node.query in self._context.taps:
                self._context.taps[node.query] += results
        return events
