"""Headrace's own HTTP API, under /v1."""

from ingest.native import events, keys, queries, results, streams

ROUTES = [*events.routes, *streams.routes, *queries.routes, *results.routes, *keys.routes]
