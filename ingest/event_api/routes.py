"""Every route of the Event API."""

from ingest.event_api import reading, status, webhooks, writing

ROUTES = [*status.routes, *writing.routes, *reading.routes, *webhooks.routes]
