"""Appends ticks to the events topic for stages that wait on a clock that no event is moving."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from processors.partition.engine import Need
from schemas.cluster import Cluster
from schemas.envelope import Tick
from schemas.wire import pack

log = logging.getLogger(__name__)

_FIRST_REPEAT_MS = 500
_LAST_REPEAT_MS = 4000


@dataclass
class _Wait:
    frontier: int
    prompt_at_ms: int
    repeat_ms: int = _FIRST_REPEAT_MS


class Waits:
    """One partition's needs from round to round."""

    def __init__(self) -> None:
        self._by_stage: dict[int, _Wait] = {}

    def overdue(self, needs: list[Need], now_ms: int) -> list[Need]:
        """A stage that has moved since the last round is being fed, and needs no tick."""
        earlier, self._by_stage = self._by_stage, {}
        found = []
        for need in needs:
            wait = earlier.get(need.stage) or _Wait(need.frontier, now_ms)
            if wait.frontier != need.frontier:
                wait = _Wait(need.frontier, now_ms + 1)
            elif now_ms >= max(wait.prompt_at_ms, need.after_ms):
                found.append(need)
                wait = _Wait(need.frontier, now_ms + wait.repeat_ms, min(2 * wait.repeat_ms, _LAST_REPEAT_MS))
            self._by_stage[need.stage] = wait
        return found


class Ticker:
    """A tick may be lost or repeated without harm."""

    def __init__(self, cluster: Cluster) -> None:
        self._topic = cluster.topics.events
        self._producer = cluster.producer(log, {"linger.ms": 2, "message.timeout.ms": _LAST_REPEAT_MS})

    def prompt(self, needs: list[tuple[int, Need]]) -> None:
        for partition, tick in ticks_for(needs).items():
            self.tick(partition, tick.waiting)
        self._producer.poll(0)

    def tick(self, partition: int, askers: Sequence[tuple[int, int]] = ()) -> None:
        self._producer.produce(self._topic, pack(Tick([*askers])), partition=partition)


def ticks_for(needs: list[tuple[int, Need]]) -> dict[int, Tick]:
    """Takes each need with the partition that has it, and gives the ticks by the partition that they go to."""
    waiting: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for asker, need in needs:
        for partition in need.partitions:
            waiting[partition].append((need.stage, asker))
    return {partition: Tick(askers) for partition, askers in waiting.items()}
