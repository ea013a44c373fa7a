"""Tells a join when the events of one side leave their window."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress, count

from processors.expressions.code import Function
from processors.queries.operators.base import Context, local_prefix
from processors.queries.operators.window import Expiry
from processors.stamps import NEVER, Row, count_before, leaves_at, oldest_held
from processors.state.log import Log
from processors.state.packing import decode, encode

Entry = tuple[list[Row], ...]  # a key's rows in each lane of an index


@dataclass(frozen=True)
class WatchSpec:
    id: str
    lane: int
    window_ms: int
    since: int
    unsettled: Function  # of rows and their entries: for each, whether its leaving may give a result
    settlers: list[tuple[int, int]]  # lanes whose events, from a stamp on, settle the earlier ones of their key


class Watch:
    """The queue of a lane's events that are yet to leave. Only the unsettled ones get as far as the disk."""

    def __init__(self, spec: WatchSpec, context: Context) -> None:
        self.spec = spec
        self._state = context.state
        self._key = local_prefix(spec.id) + b"filed"
        stored = self._state.get(self._key)
        self.start: int = max(decode(stored) if stored else spec.since, oldest_held(context.frontier, spec.window_ms))
        self._log = Log(context.state, local_prefix(spec.id))
        self._expiry = Expiry(self._log, spec.window_ms, context.frontier)
        self._numbers = count()
        self._recent: dict[int, Row] = {}  # numbered as they came
        self._latest: dict[Hashable, int] = {}  # the number of each key's last recent row
        self._first = NEVER  # no recent row has a lower stamp

    def add(self, arrivals: list[list[Row]], keys: list[list[Hashable]], entries: list[list[Entry]]) -> None:
        """Take in a step. Each argument is by lane."""
        spec, recent, latest = self.spec, self._recent, self._latest
        for lane, since in spec.settlers:
            partners = arrivals[lane]
            if partners and since <= partners[0][0] and partners[-1][0] < leaves_at(self._first, spec.window_ms):
                for key in latest.keys() & keys[lane]:
                    recent.pop(latest.pop(key), None)
        known = count_before(arrivals[spec.lane], self.start)
        if not (rows := arrivals[spec.lane][known:]):
            return
        unsettled = spec.unsettled(rows, entries[spec.lane][known:])
        if added := dict(zip(self._numbers, compress(rows, unsettled), strict=False)):
            recent.update(added)
            self._first = min(self._first, rows[0][0])
            if spec.settlers:
                latest.update(zip(compress(keys[spec.lane][known:], unsettled), added, strict=True))
                latest.pop(None, None)  # a null key has no partners

    def file(self, stamp: int) -> None:
        """Move the rows before the stamp to the disk."""
        if stamp > self.start:
            self._log.append(self._recent_before(stamp))
            self._state.put(self._key, encode(stamp))
        self._latest = {key: number for key, number in self._latest.items() if number in self._recent}

    def take(self, frontier: int) -> list[Row]:
        oldest = oldest_held(frontier, self.spec.window_ms)
        rows = self._expiry.take(frontier) + self._recent_before(oldest)
        self._log.trim(oldest)
        return rows

    def due(self) -> int:
        return min(self._expiry.due(), leaves_at(self._first, self.spec.window_ms))

    def reach(self, frontier: int) -> int:
        return self._expiry.reach(frontier)

    def _recent_before(self, stamp: int) -> list[Row]:
        if stamp <= self._first:
            return []
        numbers, self._first = [], NEVER
        for number, row in self._recent.items():
            if row[0] >= stamp:
                self._first = row[0]
                break
            numbers.append(number)
        return list(map(self._recent.pop, numbers))
