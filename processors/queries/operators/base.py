"""The interface of operators.

Operators pass *flows*: lists of stamped rows. A step gives each, in the plan's order, the rows up to a new frontier;
it adds its own timers and leaves its output among the flows. There are two kinds of row:

- an event, `(stamp, event)`;
- part of an update, `(stamp, op, key, *values)`. `op` is positive for an entering row, negative for a leaving one, and
  `SHOWN` for one that changes no aggregate. Neighbours whose stamps and absolute ops are equal are one update.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from processors.effects import Effects, Rejected, Result
from processors.queries.binder import Bound
from processors.queries.work import Work
from processors.stamps import NEVER, Row, time_of
from processors.state.store import LOCAL, State
from schemas.explanation import Step

ENTERING, SHOWN, LEAVING = 1, 0, -1

Flows = defaultdict[str, list[Row]]
Reject = Callable[[int, object, Any], None]  # of stamp, reason and event


def durable_prefix(node_id: str) -> bytes:
    return b"q" + bytes.fromhex(node_id)


def local_prefix(node_id: str) -> bytes:
    return LOCAL + durable_prefix(node_id)


def seeds_of(flow: str) -> str:
    """The flow in which a replaced statement's aggregates are rebuilt from its windows."""
    return f"{flow}/seeds"


def unreported(stamp: int, reason: object, event: Any) -> None:
    """For a second look at an event whose fault has been reported."""


class Shuffle(Protocol):
    def send(self, partition: int, flow: str, rows: list[Row], reject: Reject) -> None: ...


@dataclass
class Context:
    """One app's share of a stage of a partition."""

    app: str
    partition: int
    partitions: int
    home: int
    frontier: int  # where the previous step ended
    state: State
    effects: Effects
    shuffle: Shuffle
    operators: dict[str, Any] = field(default_factory=dict)  # by node id
    taps: dict[str, list[Result]] = field(default_factory=dict)  # by query: these also get what it publishes
    work: Work = field(default_factory=Work)
    catching_up: bool = False  # if so, what this step shuffles counts as seeds, and keeps no order

    def rejecter(self, uncounted: bool = False, /, **origin: str) -> Reject:
        """`uncounted`: no statement gets the events that it rejects."""

        def reject(stamp: int, reason: object, event: Any) -> None:
            rejected = Rejected(self.app, time_of(stamp), str(reason), origin, event, stamp, uncounted)
            self.effects.rejected.append(rejected)
            self.effects.rows += 1

        return reject


class Operator:
    def step(self, flows: Flows, frontier: int) -> None:
        raise NotImplementedError

    def end_step(self) -> None:
        """Every operator has had the step."""

    def due(self) -> int:
        """The stamp of the next timer. Too early is harmless."""
        return NEVER

    def reach(self, frontier: int) -> int:
        """How far towards the frontier one step may go, for its output to stay bounded."""
        return frontier

    def catch_up(self, flows: Flows) -> bool:
        """Do a bounded piece of the rebuilding that must precede the next step, if any is left."""
        return False

    def warm_up(self) -> Iterator[None]:
        """On a standby: rebuild the local state and store it all, in bounded steps. Nothing else is called after it."""
        return iter(())

    def retire(self, frontier: int) -> None:
        """The step that ends at this frontier will be the last."""

    def flush(self) -> None:
        """Write to the state what is only in memory. A commit follows."""


class Absent(Operator):
    """Stands in on the partitions where a node has no rows."""

    def step(self, flows: Flows, frontier: int) -> None:
        pass


@dataclass(kw_only=True)
class Node:
    id: str  # a hash of what it does; names its output and its state, which outlive any plan with the same id
    stage: int

    def start(self, context: Context) -> Operator:
        raise NotImplementedError

    def state_ids(self) -> list[str]:
        return [self.id]

    def describe(self, bound: Bound) -> list[Step]:
        """What it does for this statement, in a user's words. A node that only serves another says nothing."""
        return []
