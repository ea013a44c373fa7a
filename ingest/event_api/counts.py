"""How many events of each kind this gateway has stored, by app and clock hour."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ingest.event_api.times import format_time
from ingest.event_api.validation import kind_of
from schemas.event_store import StoredEvent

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

    def described(self, **times: float) -> dict[str, object]:
        basic = [
            {
                "key": {"entityType": entity_type, **({"targetEntityType": target} if target else {}), "event": event},
                "value": count,
            }
            for (event, entity_type, target), count in self.kinds.items()
        ]
        created = [{"key": {"intValue": 201, "reason": "Created"}, "value": self.total}] if self.total else []
        return {**{name: _formatted(at) for name, at in times.items()}, "basic": basic, "statusCode": created}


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

    def report(self, app: str, life: int | None) -> dict[str, object]:
        counts = self._of(app, life)
        start = counts.hour * _HOUR_S
        return {
            "time": _formatted(self._clock()),
            "currentHour": counts.current.described(startTime=start),
            "prevHour": counts.previous.described(startTime=start - _HOUR_S, endTime=start),
            "longLive": counts.ever.described(startTime=self._started),
        }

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
