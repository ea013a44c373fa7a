"""Operators without state, which filter, merge and shuffle rows."""

from dataclasses import dataclass

from processors.expressions.code import Code, Function
from processors.expressions.tree import Expr
from processors.expressions.values import record_key
from processors.queries import wording
from processors.queries.binder import Bound
from processors.queries.operators.base import Context, Flows, Node, Operator, Reject, seeds_of
from processors.stamps import SHIFT, Row, merged
from schemas.explanation import Step
from schemas.partitioner import partition_of

_REMEMBERED_ROUTES = 20_000


def _clock(expr: Expr, stamp: str) -> list[str]:
    return [f"    now_ms = {stamp} >> {SHIFT}"] if any(part.op == "now" for part in expr.walk()) else []


def compile_filter(condition: Expr) -> Function:
    code = Code()
    body = [
        "kept = []",
        "for row in rows:",
        "    e0 = row[1]",
        *_clock(condition, "row[0]"),
        "    try:",
        f"        if {code.holds(condition)}: kept.append(row)",
        "    except BadValue as error: reject(row[0], error, e0)",
        "return kept",
    ]
    return code.function("rows, reject", body)


def compile_keys(key: Expr) -> Function:
    """Gives each event's key. An event whose key fails matches nothing, like one whose key is null."""
    code = Code()
    body = [
        "keys = []",
        "for s, e0 in rows:",
        *_clock(key, "s"),
        f"    try: keys.append({code.value(key)})",
        "    except BadValue as error: keys.append(None); reject(s, error, e0)",
        "return keys",
    ]
    return code.function("rows, reject", body)


@dataclass(kw_only=True)
class FilterNode(Node):
    input: str
    stream: str
    keep: Function

    def start(self, context: Context) -> Operator:
        return Applying(self.keep, self.input, self.id, context.rejecter(stream=self.stream))

    def describe(self, bound: Bound) -> list[Step]:
        return [Step(f"Filters {self.stream}")]


class Applying(Operator):
    """Makes one flow of another, by a function of its rows and a `Reject`."""

    def __init__(self, function: Function, source: str, target: str, reject: Reject) -> None:
        self._function = function
        self._source = source
        self._target = target
        self._reject = reject

    def step(self, flows: Flows, frontier: int) -> None:
        flows[self._target] = self._function(flows[self._source], self._reject)


@dataclass(kw_only=True)
class MergeNode(Node, Operator):
    inputs: list[str]

    def start(self, context: Context) -> Operator:
        return self

    def step(self, flows: Flows, frontier: int) -> None:
        flows[self.id] = merged([flows[name] for name in self.inputs])


@dataclass(kw_only=True)
class SendNode(Node):
    """Its output is a flow of the next stage: on the partition of each row's key, the app's home, or this one."""

    input: str
    spread: bool  # whether its input is
    origin: dict[str, str]
    key: Expr | None = None
    keys: Function | None = None
    to_home: bool = False

    def start(self, context: Context) -> Operator:
        return _Send(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        if "clock" in self.origin:  # its readings go along with the events
            return []
        rows = self.origin.get("stream", "the rows")
        if self.key:
            return [Step(f"sends {rows} to the partition of {wording.value(self.key)}", shuffle=True)]
        if self.to_home:
            return [Step(f"sends {rows} to one partition", shuffle=True)]
        return [Step(f"passes {rows} on within each partition, to keep step with what is shuffled", shuffle=True)]


class _Send(Operator):
    def __init__(self, node: SendNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._reject = context.rejecter(**node.origin)
        self._routes: dict[object, int] = {}

    def step(self, flows: Flows, frontier: int) -> None:
        node = self._node
        for source, flow in ((node.input, node.id), (seeds_of(node.input), seeds_of(node.id))):
            if rows := flows[source]:
                for partition, share in self._shares(rows).items():
                    self._context.shuffle.send(partition, flow, share, self._reject)

    def _shares(self, rows: list[Row]) -> dict[int, list[Row]]:
        node, context, routes = self._node, self._context, self._routes
        if node.keys is None:
            return {context.home if node.to_home else context.partition: rows}
        keys = node.keys(rows)
        if len(routes) > _REMEMBERED_ROUTES:
            routes.clear()
        for key in set(keys).difference(routes):
            routes[key] = partition_of(record_key(key), context.partitions)
        shares: list[list[Row]] = [[] for _ in range(context.partitions)]
        for key, row in zip(keys, rows, strict=True):
            shares[routes[key]].append(row)
        return {partition: share for partition, share in enumerate(shares) if share}
