"""What processing gives out, collected until the next commit."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from schemas.limits import MAX_ROW_BYTES
from schemas.published import RejectedEvent
from schemas.suspension import Suspension

Result = tuple[int, bool, bytes | None, bytes]  # engine time, whether it is leaving, key, JSON
EntityChange = tuple[int, bytes, bytes | None]  # engine time, key, and JSON or a tombstone
Score = tuple[int, bytes, bytes]  # engine time, key, JSON


class Results(NamedTuple):
    app: str
    query: str
    rows: list[Result]


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text.decode(), type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


class Rejected(NamedTuple):
    app: str
    at: int
    error: str
    origin: dict[str, str]  # the query or stream
    event: Any
    stamp: int | None = None  # the same wherever one event is rejected
    uncounted: bool = False  # whether it is known that no window or aggregate has the event
    suspension: Suspension | None = None  # if it says that the query has been stopped

    def as_json(self) -> bytes:
        event = msgspec.json.encode(self.event)
        is_sound = not isinstance(self.event, msgspec.Raw) or _is_json(event)
        kept = msgspec.Raw(event) if len(event) <= 4 * MAX_ROW_BYTES and is_sound else None
        arrival = None if self.stamp is None else f"{self.stamp:x}"
        record = RejectedEvent(
            at=self.at,
            **self.origin,
            error=self.error,
            event=kept,
            arrival=arrival,
            uncounted=self.uncounted,
            suspension=self.suspension,
        )
        return msgspec.json.encode(record)


@dataclass
class Effects:
    results: list[Results] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    parcels: list[tuple[int, bytes]] = field(default_factory=list)  # with the partition that each goes to
    entities: defaultdict[str, list[EntityChange]] = field(default_factory=lambda: defaultdict(list))  # by app
    scores: defaultdict[str, list[Score]] = field(default_factory=lambda: defaultdict(list))  # by app
    # Rows that carry their event time, with the engine time at which they were made.
    dated_results: list[tuple[int, Results]] = field(default_factory=list)
    rows: int = 0

    def withdraw(self, app: str, query: str) -> None:
        """Take back the query's rows."""
        self.results = [each for each in self.results if each[:2] != (app, query)]
        self.dated_results = [each for each in self.dated_results if each[1][:2] != (app, query)]

    def take(self) -> "Effects":
        taken = copy(self)
        vars(self).update(vars(Effects()))
        return taken
