"""Reads each event's time where it arrives."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from processors.queries.binder import Bound
from processors.queries.operators.base import Context, Flows, Node, Operator
from processors.stamps import SHIFT, Row
from schemas.explanation import Step
from schemas.limits import MAX_AHEAD_MS

_EPOCH = datetime.fromtimestamp(0, UTC)
_MS = timedelta(milliseconds=1)


def reports_of(flow: str) -> str:
    """The flow of `(stamp, greatest time)`, with a row for each millisecond in which events arrived."""
    return f"{flow}/reports"


def spelled_time(ms: int) -> str:
    return (_EPOCH + ms * _MS).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _epoch_ms(value: object) -> int | None:
    if type(value) is float:
        return int(value)
    if type(value) is not str:
        return None
    try:
        if value.isdigit() and len(value) != len("20200102"):
            return int(value)
        moment = datetime.fromisoformat(value.strip().upper())
    except ValueError:
        return None
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MS


@dataclass(kw_only=True)
class DatingNode(Node):
    """Its rows are `(stamp, event, time, tie)`. The tie orders the events of one time, and is the stamp of arrival."""

    input: str
    stream: str
    field: str | None  # None for a stream that has its times only from `insert into`

    def start(self, context: Context) -> Operator:
        return _Dating(self, context)

    def describe(self, bound: Bound) -> list[Step]:
        return [Step(f"Reads the time of {self.stream} from {self.field}")] if self.field else []


class _Dating(Operator):
    def __init__(self, node: DatingNode, context: Context) -> None:
        self._node = node
        self._reject = context.rejecter(True, stream=node.stream)

    def step(self, flows: Flows, frontier: int) -> None:
        field = self._node.field
        dated: list[Row] = []
        reports: list[Row] = []
        arrival_ms = greatest = -1
        for stamp, event in flows[self._node.input]:
            value = None if field is None else event.get(field)
            ms = value if type(value) is int else _epoch_ms(value)
            if ms is None or not 0 <= ms <= (stamp >> SHIFT) + MAX_AHEAD_MS:
                self._reject(stamp, self._fault(value, ms), event)
                continue
            if stamp >> SHIFT != arrival_ms:
                if dated:
                    reports.append((dated[-1][0], greatest))
                arrival_ms, greatest = stamp >> SHIFT, ms
            elif ms > greatest:
                greatest = ms
            dated.append((stamp, event, ms, stamp))
        if dated:
            flows[self._node.id] = dated
            flows[reports_of(self._node.id)] = [*reports, (dated[-1][0], greatest)]

    def _fault(self, value: object, ms: int | None) -> str:
        field = self._node.field
        if field is None:
            return "the stream runs on event time, through insert into, and needs a `time` field to take events itself"
        if value is None:
            return f"the event lacks its time field '{field}'"
        if ms is None:
            return f"the time field '{field}' holds neither epoch milliseconds nor an ISO 8601 time"
        if ms < 0:
            return f"the time in '{field}' is before 1970"
        return f"the time in '{field}' is more than {MAX_AHEAD_MS // 60_000} minutes in the future"
