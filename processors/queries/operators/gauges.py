"""Keeps the latest numbers of each group of a statement, on one partition, for the worker to show to Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from processors.effects import Result
from processors.queries.binder import Bound
from processors.queries.operators.base import Absent, Context, Flows, Node, Operator, durable_prefix
from processors.state.packing import decode, encode
from processors.state.store import View, after
from schemas.explanation import Step
from schemas.limits import MAX_LABEL_CHARS

Group = tuple[str, ...]  # the values of its labels
Numbers = dict[str, float]  # by column

_read_row = msgspec.json.Decoder(dict[str, Any]).decode


@dataclass(kw_only=True)
class TapNode(Node):
    """Its flow has the last record that the statement published for each group in a step."""

    query: str
    grouped: bool

    def start(self, context: Context) -> Operator:
        return _Tap(self, context)


class _Tap(Operator):
    def __init__(self, node: TapNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._published: list[Result] = []
        context.taps[node.query] = self._published

    def step(self, flows: Flows, frontier: int) -> None:
        if self._published:
            grouped, stamp = self._node.grouped, self._context.frontier
            latest = {key if grouped else None: text for _, leaving, key, text in self._published if not leaving}
            flows[self._node.id] = [(stamp, key, text) for key, text in latest.items()]
            self._published.clear()


@dataclass(kw_only=True)
class GaugeNode(Node):
    input: str
    labels: dict[str, str]  # by column
    max_series: int

    def start(self, context: Context) -> Operator:
        return _Gauges(self, context) if context.partition == context.home else Absent()

    def describe(self, bound: Bound) -> list[Step]:
        return [Step("Shows its numbers as gauges", f"the latest row of each group, up to {self.max_series} series")]

    @property
    def groups_prefix(self) -> bytes:
        return durable_prefix(self.id) + b"g"

    @property
    def dropped_key(self) -> bytes:
        return durable_prefix(self.id) + b"d"

    def groups(self, view: View) -> Iterator[tuple[Group, Numbers]]:
        prefix = self.groups_prefix
        for key, numbers in view.scan(prefix, after(prefix)):
            yield tuple(decode(key[len(prefix) :])), decode(numbers)

    def dropped(self, view: View) -> int:
        """How many rows found no room."""
        return int.from_bytes(view.get(self.dropped_key) or b"")


class _Gauges(Operator):
    """Groups keep their place, so that the series do not churn. Only one whose numbers are all 0 makes way."""

    def __init__(self, node: GaugeNode, context: Context) -> None:
        self._node = node
        self._state = context.state
        self._arrived: dict[bytes | None, bytes] = {}
        self._sizes: dict[Group, int] = {}
        self._zeroed: dict[Group, None] = {}  # oldest first
        self._series = 0
        self._loaded = False

    def step(self, flows: Flows, frontier: int) -> None:
        self._arrived.update((key, text) for _, key, text in flows[self._node.input])

    def flush(self) -> None:
        node, state = self._node, self._state
        if not self._loaded:
            self._loaded = True
            for group, numbers in list(node.groups(state)):
                if not self._admit(group, numbers):  # the cap has been lowered
                    state.delete(self._key(group))
        rows = map(_read_row, self._arrived.values())
        if dropped := sum(not self._show(row) for row in rows):
            state.put(node.dropped_key, (node.dropped(state) + dropped).to_bytes(8))
        self._arrived.clear()

    def _show(self, row: dict[str, Any]) -> bool:
        group = tuple(_label_value(row.pop(column, None)) for column in self._node.labels)
        numbers = {column: _number(value) for column, value in row.items() if type(value) in (int, float)}
        self._remove(group)
        if not numbers:
            return True
        if max(map(len, (*group, *numbers))) > MAX_LABEL_CHARS:
            return False
        while self._zeroed and any(numbers.values()) and self._series + len(numbers) > self._node.max_series:
            self._remove(next(iter(self._zeroed)))
        if admitted := self._admit(group, numbers):
            self._state.put(self._key(group), encode(numbers))
        return admitted

    def _admit(self, group: Group, numbers: Numbers) -> bool:
        if self._series + len(numbers) > self._node.max_series:
            return False
        self._series += len(numbers)
        self._sizes[group] = len(numbers)
        if not any(numbers.values()):
            self._zeroed[group] = None
        return True

    def _remove(self, group: Group) -> None:
        if size := self._sizes.pop(group, 0):
            self._series -= size
            self._zeroed.pop(group, None)
            self._state.delete(self._key(group))

    def _key(self, group: Group) -> bytes:
        return self._node.groups_prefix + encode(group)


def _label_value(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _number(value: float) -> float:
    """By way of text, an integer too large for a float becomes infinite."""
    return value if type(value) is float else float(str(value))
