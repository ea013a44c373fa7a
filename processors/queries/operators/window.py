"""Time windows. All that lie over the same flow share one log of whole events."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import msgspec

from processors.queries.operators.base import Context, Flows, Node, Operator, durable_prefix
from processors.stamps import LOW, NEVER, Row, leaves_at, oldest_held, start_of
from processors.state.log import Cursor, Log
from processors.state.packing import decode_rows


@dataclass(kw_only=True)
class WindowNode(Node):
    input: str
    longest_ms: int = 0
    since: int = NEVER  # no reader sees an earlier event
    # For each length whose leaving events are wanted as a flow, the fields that are read; None is all of them.
    leaving: dict[int, frozenset[str] | None] = field(default_factory=dict)

    def leaving_flow(self, window_ms: int) -> str:
        return f"{self.id}/{window_ms}"

    def keep(self, window_ms: int, since: int) -> None:
        self.longest_ms, self.since = max(self.longest_ms, window_ms), min(self.since, since)

    def want_leaving(self, window_ms: int, fields: frozenset[str] | None) -> None:
        known = self.leaving.get(window_ms, frozenset())
        self.leaving[window_ms] = None if known is None or fields is None else known | fields

    def start(self, context: Context) -> Operator:
        return Window(self, context)


class Expiry:
    """The events of a log as they leave a time window."""

    def __init__(self, log: Log, window_ms: int, frontier: int, fields: frozenset[str] | None = None) -> None:
        self._window_ms = window_ms
        read = decode_rows
        if fields is not None:
            wanted = TypedDict("wanted", dict.fromkeys(fields, Any), total=False)  # type: ignore[misc]
            read = msgspec.msgpack.Decoder(list[tuple[int, wanted]]).decode
        self._cursor = Cursor(log, oldest_held(frontier, window_ms), read)

    def take(self, frontier: int) -> list[Row]:
        """The events that leave before the frontier, still under the stamps of their arrival."""
        return self._cursor.take(oldest_held(frontier, self._window_ms))

    def due(self) -> int:
        first = self._cursor.first()
        return NEVER if first == NEVER else leaves_at(first, self._window_ms)

    def reach(self, frontier: int) -> int:
        wanted = oldest_held(frontier, self._window_ms)
        reached = self._cursor.reach(wanted)
        return frontier if reached == wanted else reached + start_of(self._window_ms)


def leaving_stamp(stamp: str, window_ms: int) -> str:
    """`leaves_at`, as source."""
    return f"({stamp} | {LOW}) + {start_of(window_ms) - LOW}"


class Window(Operator):
    def __init__(self, node: WindowNode, context: Context) -> None:
        self._node = node
        self._context = context
        self.log = Log(context.state, durable_prefix(node.id))
        self._expiries = {
            node.leaving_flow(window_ms): Expiry(self.log, window_ms, context.frontier, fields)
            for window_ms, fields in node.leaving.items()
        }

    def step(self, flows: Flows, frontier: int) -> None:
        self.log.append(flows[self._node.input])
        for flow, expiry in self._expiries.items():
            flows[flow] = expiry.take(frontier)
        self.log.trim(max(oldest_held(frontier, self._node.longest_ms), self._node.since))

    def due(self) -> int:
        # Even if nothing reads the leaving events, an idle stream's log has to be cleared.
        emptied = leaves_at(self.log.newest, self._node.longest_ms) if self.log else NEVER
        return min([emptied, *(expiry.due() for expiry in self._expiries.values())])

    def reach(self, frontier: int) -> int:
        return min((expiry.reach(frontier) for expiry in self._expiries.values()), default=frontier)
