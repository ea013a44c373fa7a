"""Turns the events of one stream into a statement's updates."""

from dataclasses import dataclass

from processors.expressions.code import Code, Function, indented
from processors.expressions.tree import Expr, all_of
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import (
    ENTERING,
    LEAVING,
    SHOWN,
    Context,
    Flows,
    Node,
    Operator,
    seeds_of,
    unreported,
)
from processors.queries.operators.seeding import Seeder
from processors.queries.operators.window import WindowNode, leaving_stamp
from processors.stamps import SHIFT, Row, count_before, merged
from schemas.explanation import Step


@dataclass(frozen=True)
class Projection:
    """What a statement computes from each event, or each combination of joined events."""

    where: tuple[Expr, ...]
    key: Expr
    values: tuple[Expr, ...]
    otherwise: tuple[Expr, ...] | None = None  # the key and values of a row with op 0, for an event that fails `where`

    def lines(self, code: Code, stamp: str, event: str) -> list[str]:
        columns = ", ".join(map(code.value, (self.key, *self.values)))
        otherwise = self.otherwise and ", ".join(map(code.value, self.otherwise))
        return [
            *([f"now_ms = ({stamp}) >> {SHIFT}"] if any(part.op == "now" for part in self._parts()) else []),
            "try:",
            f"    if {code.holds(all_of(list(self.where)))}: updates.append(({stamp}, op, {columns}))",
            *([f"    else: updates.append(({stamp}, {SHOWN}, {otherwise}))"] if otherwise else []),
            f"except BadValue as error: reject({stamp}, error, {event})",
        ]

    def fields(self) -> frozenset[str] | None:
        """The top-level fields that it reads, unless it needs whole events."""
        parts = self._parts()
        if any(part.op == "event" for part in parts):
            return None
        return frozenset(part.value[1][0] for part in parts if part.op == "field")

    def _parts(self) -> list[Expr]:
        return [part for expr in (*self.where, self.key, *self.values) for part in expr.walk()]


def compile_select(projection: Projection, leaving_after_ms: int | None = None) -> Function:
    code = Code()
    stamp = "s" if leaving_after_ms is None else leaving_stamp("s", leaving_after_ms)
    body = ["updates = []", "for s, e0 in rows:", *indented(projection.lines(code, stamp, "e0")), "return updates"]
    return code.function("rows, op, reject", body)


@dataclass(kw_only=True)
class SelectNode(Node):
    query: str
    input: str
    window: WindowNode | None
    window_ms: int
    since: int
    entering: Function | None
    leaving: Function | None
    seeds_for: str | None  # the id of its aggregates

    def start(self, context: Context) -> Operator:
        return _Select(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        return wording.reading(bound, holds=self.window is not None)


class _Select(Operator):
    def __init__(self, node: SelectNode, context: Context) -> None:
        self._node = node
        self._reject = context.rejecter(query=node.query)
        self._seeder = None
        if node.window and node.seeds_for:
            log = context.operators[node.window.id].log
            self._seeder = Seeder(context, node.seeds_for, log, node.window_ms, node.since)

    def step(self, flows: Flows, frontier: int) -> None:
        node = self._node
        old: list[Row] = []
        if node.leaving and node.window:
            rows = flows[node.window.leaving_flow(node.window_ms)]
            seen = rows[count_before(rows, node.since) :]
            # A leaving event has only the fields that are read, so its fault is best reported as it enters.
            old = node.leaving(seen, LEAVING, unreported if node.entering else self._reject)
        new = node.entering(flows[node.input], ENTERING, self._reject) if node.entering else []
        flows[node.id] = merged([old, new])

    def catch_up(self, flows: Flows) -> bool:
        rows = self._seeder.next_rows() if self._seeder else None
        if rows and self._node.entering:
            flows[seeds_of(self._node.id)] = self._node.entering(rows, ENTERING, self._reject)
        return rows is not None
