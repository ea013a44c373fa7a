"""How many events of each kind this gateway has stored, by app and clock hour."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ingest.event_api.times import format_time
from ingest.event_api.validation import kind_of
from schemas.event_store import StoredEvent
from schemas.http.event_api import EventCounts, EventKind, KindCount, PeriodCounts, StatusCode, StatusCount

MAX_KINDS = 1000  # of one app and period
MAX_KIND_CHARS = 300

_HOUR_S = 3600

_Kind = tuple[str, str, str | None]


@dataclass
class _Tally:
    total: int = 0
    kinds: dict[_Kind, int] = field(default_factory=dict)

    def add(self, counts: Counter[_Kind]) -> None:
        """Senders choose the names, so those past the limits count only in the total."""
        for kind, count in counts.items():
            self.total += count
            if kind in self.kinds:
                self.kinds[kind] += count
            elif len(self.kinds) < MAX_KINDS and sum(len(name or "") for name in kind) <= MAX_KIND_CHARS:
                self.kinds[kind] = count

    def described(self, start: float, end: float | None = None) -> PeriodCounts:
        return PeriodCounts(
            start_time=_formatted(start),
            end_time=None if end is None else _formatted(end),
            basic=[
                KindCount(EventKind(entity_type=entity_type, target_entity_type=target, event=event), count)
                for (event, entity_type, target), count in self.kinds.items()
            ],
            status_code=[StatusCount(StatusCode(201, "Created"), self.total)] if self.total else [],
        )


@dataclass
class _AppCounts:
    life: int | None
    hour: int
    current: _Tally = field(default_factory=_Tally)
    previous: _Tally = field(default_factory=_Tally)
    ever: _Tally = field(default_factory=_Tally)


class Counts:
    """`life` tells an app from a deleted one of the same name."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._started = clock()
        self._apps: dict[str, _AppCounts] = {}

    def add(self, app: str, life: int, events: Sequence[StoredEvent]) -> None:
        counts, kinds = self._of(app, life), Counter(map(kind_of, events))
        counts.current.add(kinds)
        counts.ever.add(kinds)
        self._apps[app] = counts

    def report(self, app: str, life: int | None) -> EventCounts:
        counts = self._of(app, life)
        start = counts.hour * _HOUR_S
        return EventCounts(
            time=_formatted(self._clock()),
            current_hour=counts.current.described(start),
            prev_hour=counts.previous.described(start - _HOUR_S, start),
            long_live=counts.ever.described(self._started),
        )

    def _of(self, app: str, life: int | None) -> _AppCounts:
        hour = int(self._clock() // _HOUR_S)
        counts = self._apps.get(app)
        if counts is None or counts.life != life:
            return _AppCounts(life, hour)
        if hour > counts.hour:
            counts.previous = counts.current if hour == counts.hour + 1 else _Tally()
            counts.hour, counts.current = hour, _Tally()
        return counts


def _formatted(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))
