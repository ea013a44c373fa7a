"""The last step of a statement: its aggregates and output rate, and the delivery of its rows."""

from dataclasses import dataclass

import msgspec

from processors.effects import Result, Results
from processors.expressions.values import record_key
from processors.queries.operators.base import ENTERING, LEAVING, Context, Flows, Node, Operator, seeds_of
from processors.queries.operators.groups import Grouping, Groups, keys_of
from processors.queries.operators.pacing import Pacer, Pacing
from processors.stamps import LOW, NEVER, SHIFT, Row
from schemas.limits import MAX_ROW_BYTES

_to_json = msgspec.json.Encoder().encode


@dataclass(kw_only=True)
class OutputNode(Node):
    """Its flow holds the events that the statement inserts."""

    query: str
    input: str
    keyed: bool  # whether its records have a key
    grouping: Grouping | None
    grouping_id: str
    pacing: Pacing | None
    selector: str
    insert_selector: str | None

    @property
    def wants_old(self) -> bool:
        return self.selector != "istream" or self.insert_selector == "rstream"

    def start(self, context: Context) -> Operator:
        return _Output(self, context)

    def state_ids(self) -> list[str]:
        return [self.id, self.grouping_id, *([self.pacing.grid_id] if self.pacing else [])]


class _Output(Operator):
    def __init__(self, node: OutputNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(query=node.query)
        self._groups: Groups | None = None
        self._pacer: Pacer | None = None
        if node.grouping:
            self._groups = Groups(node.grouping, node.grouping_id, node.query, context, node.wants_old)
        if node.pacing:
            self._pacer = Pacer(node.pacing, node.id, self._groups, node.wants_old, context, self._reject)

    def step(self, flows: Flows, frontier: int) -> None:
        node = self._node
        if self._groups and (seeds := flows[seeds_of(node.input)]):
            self._groups.absorb(seeds, keys_of(seeds))
        rows = flows[node.input]
        if self._pacer:
            rows = self._pacer.step(rows, frontier)
        elif self._groups and rows:
            rows = self._groups.feed(rows)
        if rows:
            flows[node.id] = self._deliver(rows)

    def due(self) -> int:
        return self._pacer.due() if self._pacer else NEVER

    def reach(self, frontier: int) -> int:
        return self._pacer.reach(frontier) if self._pacer else frontier

    def retire(self, frontier: int) -> None:
        if self._pacer:
            self._pacer.ends_at = frontier

    def flush(self) -> None:
        if self._groups:
            self._groups.flush()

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
        for stamp, op, key, row in rows:
            if op > 0:
                op = ENTERING
            if op not in published and op != inserted:
                continue
            text = _to_json(row)
            if len(text) > MAX_ROW_BYTES:
                self._reject(stamp, f"the row has {len(text)} bytes; the limit is {MAX_ROW_BYTES}", None)
                continue
            if op in published:
                key = None if not keyed else key.encode() if type(key) is str else record_key(key)
                results.append((stamp >> SHIFT, published[op], key, text))
            if op == inserted:
                events.append((stamp if stamp & LOW >= after_timers else stamp & ~LOW | after_timers, row))
        if results:
            effects.results.append(Results(self._context.app, node.query, results))
            effects.rows += len(results)
        return events
