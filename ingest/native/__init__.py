"""Headrace's own HTTP API, under /v1."""

from ingest.native import apps, entities, events, keys, queries, results, scoring, streams, transfer

ROUTES = [
    route
    for module in (events, streams, queries, results, entities, apps, transfer, keys, scoring)
    for route in module.routes
]
