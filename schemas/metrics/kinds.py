"""Metrics whose series come and go, and what all roles' registries share."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate
from math import inf
from typing import Literal

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Gauge,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

HEADERS = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
PRICE_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 50)

Key = tuple[str, ...]  # the values of a series' labels


def registry_of(role: str) -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]  # they would double the series
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    info = Gauge("headrace_info", "Always 1.", ["role", "version"], registry=registry)
    info.labels(role, version("headrace")).set(1)
    return registry


async def exposition(registry: CollectorRegistry) -> bytes:
    """Written in a thread, since many series take longer than a bid may wait."""
    return await asyncio.to_thread(generate_latest, _Collected(list(registry.collect())))


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


class Series(Collector):
    """A counter or gauge in a plain dictionary, for the event loop alone to touch."""

    def __init__(
        self, kind: Literal["counter", "gauge"], name: str, help: str, labels: list[str], registry: CollectorRegistry
    ) -> None:
        self.labels = labels
        self.values: defaultdict[Key, float] = defaultdict(float)
        self._family = name, help, kind
        registry.register(self)

    def show(self, values: Mapping[Key, float]) -> None:
        self.values = defaultdict(float, values)

    def keep(self, keys: Iterable[Key]) -> None:
        """Exactly these series remain. New ones start at 0."""
        self.show({key: self.values[key] for key in keys})

    def collect(self) -> Iterator[Metric]:
        metric = Metric(*self._family)
        name = metric.name + ("_total" if metric.type == "counter" else "")
        for key, value in self.values.items():
            metric.add_sample(name, self._labelled(key), value)
        yield metric

    def _labelled(self, key: Key) -> dict[str, str]:
        return dict(zip(self.labels, key, strict=True))


class OpenSeries(Series):
    """After the fixed labels, a key may go on with the names and values of more, in turn."""

    def _labelled(self, key: Key) -> dict[str, str]:
        fixed, more = key[: len(self.labels)], key[len(self.labels) :]
        return super()._labelled(fixed) | dict(zip(more[::2], more[1::2], strict=True))


class Distributions(Collector):
    """A histogram without locks, cheap enough for every score. For the event loop alone, too."""

    def __init__(
        self, name: str, help: str, labels: list[str], buckets: Sequence[float], registry: CollectorRegistry
    ) -> None:
        self.labels = labels
        self._family = name, help
        self._bounds = [*buckets, inf]
        # The count of each bucket, and then the sum.
        self._tallies: defaultdict[Key, list[float]] = defaultdict(lambda: [0.0] * (len(self._bounds) + 1))
        registry.register(self)

    def observe(self, key: Key, value: float) -> None:
        tally = self._tallies[key]
        tally[bisect_left(self._bounds, value)] += 1
        tally[-1] += value

    def keep(self, keys: Iterable[Key]) -> None:
        self._tallies = defaultdict(self._tallies.default_factory, {key: self._tallies[key] for key in keys})

    def collect(self) -> Iterator[Metric]:
        metric = HistogramMetricFamily(*self._family, labels=self.labels)
        bounds = [floatToGoString(bound) for bound in self._bounds]  # type: ignore[no-untyped-call]
        for key, (*counts, total) in self._tallies.items():
            metric.add_metric(key, list(zip(bounds, accumulate(counts), strict=True)), total)
        yield metric
