"""`headrace openapi` and `asyncapi`."""

import asyncio
import json

from aiohttp import web

from ingest.contracts.json_schemas import Json
from services.gateway import gateway_routes


def gateway_router() -> web.UrlDispatcher:
    router = web.UrlDispatcher()
    router.add_routes(gateway_routes(check_workers=lambda: asyncio.sleep(0)))
    return router


def print_document(document: Json) -> None:
    print(json.dumps(document, indent=2))
