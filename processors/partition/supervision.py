"""Stops a statement that fails or passes a limit, while the others go on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from processors.effects import Effects
from processors.queries.dataflow import Dataflow
from processors.queries.idling import IdleNode
from processors.queries.operators.base import Context, Node, Operator, durable_prefix, local_prefix
from processors.queries.planner import Plan
from processors.state.store import DiskFailure
from schemas.limits import MAX_STATE_BYTES
from schemas.suspension import Cause, OverLimit

log = logging.getLogger(__name__)

T = TypeVar("T")

# Steps are shortened once one uses this share of a limit, and stay so while they use a 64th of that.
_HEAVY = 1 / 16
_STRAINED_STEPS = 100


@dataclass
class Oversight:
    """What a partition's statements may hold, and what they have used."""

    max_state_bytes: int = MAX_STATE_BYTES
    clock: Callable[[], float] = float  # in seconds. No result depends on it
    # By app and query.
    seconds: defaultdict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    rows: Counter[tuple[str, str]] = field(default_factory=Counter)

    def count_rows(self, effects: Effects) -> None:
        for app, query, rows in chain(effects.results, (results for _, results in effects.dated_results)):
            self.rows[app, query] += len(rows)


def _is_the_disks(error: Exception) -> bool:
    """RocksDB's errors have no class of their own."""
    return isinstance(error, DiskFailure | OSError) or type(error) is Exception


class Supervised(Dataflow):
    """The operator that fails goes back to the last commit, since half a step may have left it in any state."""

    def __init__(
        self, plan: Plan, nodes: list[Node], context: Context, oversight: Oversight, halted: Container[str]
    ) -> None:
        self.plan = plan
        self.faults: dict[str, tuple[Cause, str]] = {}  # by query, for the stage to take
        self.since = context.frontier  # where its uncommitted work began
        self._oversight = oversight
        self._nodes = {node.id: node for node in nodes}
        self._halted = {query for query in plan.statements if query in halted}
        self._stopped: list[tuple[str, Operator]] = []  # whose work is sound, but not yet flushed
        self._seconds = dict.fromkeys(self._nodes, 0.0)  # that have not been shared out
        super().__init__(nodes, context)

    def halt(self, query: str) -> None:
        """Stop the operators that no other statement needs."""
        self._halted.add(query)
        for node in self.plan.used[query]:
            if node.id in self._running and not self._is_needed(node.id):
                self._stopped.append((node.id, self._running.pop(node.id)))

    def share_out_time(self) -> None:
        for node_id, seconds in self._seconds.items():
            for query in (users := self.plan.users.get(node_id, ())):
                self._oversight.seconds[self.context.app, query] += seconds / len(users)
            self._seconds[node_id] = 0.0

    def flush(self) -> None:
        super().flush()
        while self._stopped:
            node_id, operator = self._stopped.pop()
            try:
                operator.flush()
            except Exception as error:
                self._fail(node_id, error)

    def _start(self, node: Node) -> None:
        try:
            if self._is_needed(node.id):
                super()._start(node)
        except Exception as error:
            self._fail(node.id, error)

    def _each(self, action: Callable[[Operator], T]) -> Iterator[T]:
        clock, seconds, running = self._oversight.clock, self._seconds, self._running
        work, state = self.context.work, self.context.state
        began = clock()
        for node_id in list(running):
            if node_id in running:
                try:
                    outcome = action(running[node_id])
                except Exception as error:
                    self._fail(node_id, error)
                    continue
                finally:
                    if work.busy and work.finish() > (_HEAVY / 64 if state.strain else _HEAVY):
                        state.strain = _STRAINED_STEPS
                    seconds[node_id] -= began - (began := clock())
                yield outcome

    def _is_needed(self, node_id: str) -> bool:
        users = self.plan.users.get(node_id)
        return not users or not self._halted.issuperset(users)

    def _fail(self, node_id: str, error: Exception) -> None:
        node, users, state = self._nodes[node_id], self.plan.users.get(node_id, []), self.context.state
        if _is_the_disks(error) or not (users or isinstance(node, IdleNode)):
            raise error
        if not isinstance(error, OverLimit):
            log.error("app %s: an operator of %s failed", self.context.app, users or "no running query", exc_info=error)
            error = OverLimit("failure", f"it failed with {type(error).__name__}: {str(error)[:200]}")
        self._running.pop(node_id, None)
        prefixes = tuple(prefix(each) for each in node.state_ids() for prefix in (durable_prefix, local_prefix))
        state.revert(prefixes)
        if not users:  # it is suspended already, and its state cannot even expire
            for prefix in prefixes:
                state.drop(prefix)
        for query in users:
            if node_id == self.plan.statements[query].inserted.name:
                self.context.effects.withdraw(self.context.app, query)
            self.faults.setdefault(query, (error.cause, str(error)))
            self.halt(query)
