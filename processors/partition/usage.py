"""What each statement holds and does on one partition."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from processors.queries.operators.base import durable_prefix
from processors.queries.operators.window import WindowNode
from processors.queries.planner import Plan
from processors.state.store import State

_ID_BYTES = len(durable_prefix("00" * 8))


class Usage(NamedTuple):
    """Seconds and rows count from when this worker took the partition."""

    app: str
    query: str
    state_bytes: int
    seconds: float  # in its operators. Statements that share one share its time equally
    rows: int


def state_bytes(plans: Mapping[str, Plan], state: State) -> Iterator[tuple[str, str, int]]:
    """By app and query, before compression. Of a shared time window, each has the share that its length covers."""
    sizes = state.sizes.grouped(_ID_BYTES)
    for app, plan in plans.items():
        longest = {node.id: node.longest_ms for node in plan.nodes if isinstance(node, WindowNode)}
        for query, statement in plan.statements.items():
            shares = {each: 1.0 for node in plan.used[query] for each in node.state_ids()}
            sides = sorted(
                (source.window_ms or 0, window or "")
                for source, window in zip(statement.bound.sources, statement.windows, strict=True)
            )
            shares |= {window: min(ms / longest[window], 1) for ms, window in sides if longest.get(window)}
            yield app, query, int(sum(sizes[durable_prefix(each)] * share for each, share in shares.items()))
