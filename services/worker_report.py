"""What a worker says of itself, to Prometheus and to `headrace status`."""

import asyncio
from contextlib import suppress

from ingest.offsets import Offsets
from processors.runtime import figures
from processors.runtime.settings import Settings
from processors.runtime.worker import Worker
from schemas.errors import Unavailable
from schemas.metrics import worker as metrics
from schemas.protocols import CatalogFeed
from schemas.status import Lag, QueryShare, WorkerReport

_PATIENCE_S = 2.0


class Reporter:
    def __init__(self, settings: Settings, worker: Worker, catalog: CatalogFeed) -> None:
        self._settings = settings
        self._worker = worker
        self._catalog = catalog
        self._offsets: Offsets | None = None  # a worker that nobody asks saves its connections
        self._looking_up = asyncio.Lock()

    async def measure(self) -> None:
        figures.show_lags(await self._refresh())
        homes = {app: home for owner in self._worker.owners for app, home in owner.homes().items()}
        figures.show_gauges(homes, self._catalog.history.current)

    async def report(self) -> WorkerReport:
        lags = await self._refresh()
        cpu, state = metrics.QUERY_CPU_SECONDS.values, metrics.QUERY_STATE_BYTES.values
        queries = [
            QueryShare(key[0], key[1], int(rows), cpu[key], int(state[key]))
            for key, rows in metrics.QUERY_ROWS.values.items()
        ]
        return WorkerReport(self._worker.ready, self._worker.status(), lags, queries)

    async def _refresh(self) -> dict[int, Lag]:
        ends = await self._ends()
        usages = [usage for owner in self._worker.owners for usage in owner.usage()]
        figures.follow_catalog(self._catalog.history.current, usages)
        return {owner.number: owner.lag(ends.get(owner.number)) for owner in self._worker.owners}

    async def _ends(self) -> dict[int, int]:
        """Empty while Kafka is away, when the other figures are wanted most."""
        cluster = self._settings.cluster
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S), self._looking_up:
                if self._offsets is None:
                    self._offsets = Offsets(cluster)
                    await self._offsets.connect()
                return dict(enumerate(await self._offsets.ends(cluster.topics.events, self._settings.partitions)))
        return {}
