"""How far a partition's commits are behind its input."""

from collections import deque

from schemas.status import Lag

_MEMORY = 0.9  # how much of the earlier commits each new one leaves in the mean size of a record


class Backlog:
    def __init__(self, committed: int) -> None:
        self.taken: deque[tuple[int, int]] = deque()  # the offset and time of each record that is not committed
        self._committed = committed
        self._events = self._records = 0.0
        self._sighted = (0, 0)  # an end of the input that has not been reached, and when it was first seen

    def commit(self, offset: int, events: int) -> None:
        records = 0
        while self.taken and self.taken[0][0] < offset:
            self.taken.popleft()
            records += 1
        self._committed = offset
        if events:  # the ticks of a quiet spell say nothing of what a backlog holds
            self._events = self._events * _MEMORY + events
            self._records = self._records * _MEMORY + records

    def lag(self, end: int | None, now_ms: int) -> Lag:
        """`end` is the input's, if Kafka has told it. The age also grows while nothing is being fetched."""
        if self._sighted[0] <= self._committed:
            self._sighted = (end or 0, now_ms)
        oldest_ms = min(self._sighted[1], self.taken[0][1] if self.taken else now_ms)
        seconds = (now_ms - oldest_ms) / 1000
        if end is None:
            return Lag(seconds=seconds)
        records = max(end - self._committed, 0)
        return Lag(records, round(records * self._events / self._records) if self._records else records, seconds)
