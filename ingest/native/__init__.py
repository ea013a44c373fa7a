"""Headrace's own HTTP API, under /v1."""

from ingest.native import (
    apps,
    backfill,
    entities,
    events,
    keys,
    norikra,
    queries,
    rejected,
    results,
    samples,
    scoring,
    status,
    streams,
    suspension,
    transfer,
)

ROUTES = [
    route
    for module in (
        events,
        streams,
        queries,
        results,
        samples,
        entities,
        apps,
        transfer,
        keys,
        scoring,
        backfill,
        norikra,
        suspension,
        rejected,
        status,
    )
    for route in module.routes
]
