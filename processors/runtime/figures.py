"""Turns what a worker's partitions do and hold into its metrics. All of it runs on the event loop."""

from collections.abc import Mapping

from processors.effects import Effects
from processors.partition.machine import Partition
from processors.partition.usage import Usage
from processors.queries.planner import Plan
from processors.runtime.clock import now_ms
from processors.state.store import View
from schemas.catalog import Catalog
from schemas.metrics import worker as metrics
from schemas.metrics.kinds import Key
from schemas.status import Lag


def drain(partition: Partition) -> None:
    for key, failures in partition.scoring.failures.items():
        metrics.MODEL_FAILURES.inc(failures)
        metrics.FAILURES_BY_MODEL.values[key] += failures
    partition.scoring.failures.clear()


def count_committed(effects: Effects) -> None:
    times = [records[0][0] for by_app in (effects.entities, effects.scores) for records in by_app.values() if records]
    timed = [(results.rows[0][0], results) for results in effects.results if results.rows]
    rows = 0
    for at, results in timed + effects.dated_results:
        times.append(at)
        rows += len(results.rows)
        metrics.QUERY_ROWS.values[results.app, results.query] += len(results.rows)
    for rejected in effects.rejected:
        if query := rejected.origin.get("query"):
            metrics.QUERY_REJECTED.values[rejected.app, query] += 1
    if times:
        metrics.END_TO_END_SECONDS.observe(max(now_ms() - min(times), 0) / 1000)
    metrics.ROWS.inc(rows)
    metrics.SCORES.inc(sum(map(len, effects.scores.values())))
    metrics.REJECTED.inc(len(effects.rejected))


def follow_catalog(catalog: Catalog, usages: list[Usage]) -> None:
    """Every query and model has its series from the start, and none after its end."""
    queries = {(name, query): entry for name, app in catalog.apps.items() for query, entry in app.queries.items()}
    metrics.QUERY_STATE_BYTES.show({})
    for usage in usages:
        metrics.QUERY_STATE_BYTES.values[usage.app, usage.query] += usage.state_bytes
    for series in (metrics.QUERY_ROWS, metrics.QUERY_REJECTED, metrics.QUERY_CPU_SECONDS, metrics.QUERY_STATE_BYTES):
        series.keep(queries)
    metrics.QUERY_SUSPENDED.show({key: entry.suspension is not None for key, entry in queries.items()})
    models = [(name, model) for name, app in catalog.apps.items() for model in app.scoring.models]
    for metric in (metrics.MODEL_SCORES, metrics.MODEL_PRICES, metrics.FAILURES_BY_MODEL):
        metric.keep(models)


def show_lags(lags: Mapping[int, Lag]) -> None:
    for metric, unit in (
        (metrics.LAG_RECORDS, "records"),
        (metrics.LAG_EVENTS, "events"),
        (metrics.LAG_SECONDS, "seconds"),
    ):
        metric.show({(str(number),): size for number, lag in lags.items() if (size := getattr(lag, unit)) is not None})


def show_gauges(homes: Mapping[str, tuple[Plan, View]], catalog: Catalog) -> None:
    """Of the apps whose home partitions are here, from those partitions' disks, which hold only what is committed."""
    values: dict[Key, float] = {}
    series, caps, dropped = ({}, {}, {})
    for app, (plan, disk) in homes.items():
        for query, node in plan.gauges.items():
            entry = catalog.app(app).queries.get(query)
            if entry is None or not entry.gauges or entry.suspension:
                continue
            before = len(values)
            for group, numbers in node.groups(disk):
                labels = [part for label in zip(node.labels.values(), group, strict=True) for part in label]
                values.update({(app, query, column, *labels): number for column, number in numbers.items()})
            key: Key = app, query
            series[key], caps[key], dropped[key] = len(values) - before, node.max_series, node.dropped(disk)
    metrics.QUERY_VALUES.show(values)
    metrics.GAUGE_SERIES.show(series)
    metrics.GAUGE_MAX_SERIES.show(caps)
    metrics.GAUGE_DROPPED_ROWS.show(dropped)
