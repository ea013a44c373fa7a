"""Takes a statement that one partition has stopped to the catalog, where users and all partitions see it."""

import logging
from contextlib import suppress

from processors.partition.stage import Halt
from schemas.catalog import App, Query
from schemas.errors import Unavailable
from schemas.metrics import worker as metrics
from schemas.protocols import CatalogFeed

log = logging.getLogger(__name__)


async def suspend(catalog: CatalogFeed, app: str, query: str, halt: Halt) -> None:
    """While Kafka is away this does nothing, and the partition goes on asking."""

    def plan(entries: App, at: int) -> App:
        entry = entries.queries.get(query)
        return (
            entries.with_query(query, entry.suspended(halt.suspension)) if _is_news(entry, halt) and entry else entries
        )

    if _is_news(catalog.history.current.app(app).queries.get(query), halt):
        with suppress(Unavailable):
            await catalog.revise(app, plan)
            log.error("query %s of app %s is suspended: %s", query, app, halt.suspension.reason)
            metrics.SUSPENSIONS.labels(halt.suspension.cause).inc()


def _is_news(entry: Query | None, halt: Halt) -> bool:
    """A partition that lags may halt a statement that has since been suspended for a fault, and resumed."""
    if entry is None or entry.created != halt.created or entry.faulted:
        return False
    return not any(ended.is_fault and (ended.until or 0) > halt.suspension.since for ended in entry.skipped)
