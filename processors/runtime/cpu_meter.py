"""Turns the time that a partition's queries took into the worker's counters of CPU time."""

import time
from collections.abc import Callable

from processors.partition.usage import Usage
from schemas.metrics.worker import QUERY_CPU_SECONDS


class CpuMeter:
    """Operators are timed by the wall clock, as the thread's costs ten times as much to read.

    Their times are scaled by the share of whole steps for which the thread had a core.
    """

    def __init__(self) -> None:
        self._counted: dict[tuple[str, str], float] = {}
        self._cpu = self._wall = 0.0
        self._share = 1.0

    def run(self, step: Callable[[], bool]) -> bool:
        wall, cpu = time.perf_counter(), time.thread_time()
        worked = step()
        self._cpu += time.thread_time() - cpu
        self._wall += time.perf_counter() - wall
        return worked

    def count(self, usages: list[Usage]) -> None:
        """Adds what is new. A sum over the present partitions would fall when one leaves, and pass for a restart."""
        if self._wall:
            self._share, self._cpu, self._wall = self._cpu / self._wall, 0.0, 0.0
        for usage in usages:
            key = usage.app, usage.query
            QUERY_CPU_SECONDS.values[key] += (usage.seconds - self._counted.get(key, 0)) * self._share
            self._counted[key] = usage.seconds
