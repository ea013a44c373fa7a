"""Serves the descriptions, without a key: they say nothing of any app."""

from functools import cache

import msgspec
from aiohttp import web

from ingest.contracts.asyncapi import asyncapi
from ingest.contracts.json_schemas import Json
from ingest.contracts.openapi import openapi
from ingest.contracts.operations import JSON, OPEN, describe
from ingest.errors import json_reply
from ingest.gateway import GATEWAY

routes = web.RouteTableDef()


@routes.get("/openapi.json")
@describe("Get this document", Json, access=OPEN)
async def get_openapi(request: web.Request) -> web.Response:
    return web.Response(body=_openapi_text(request.app), content_type=JSON)


@routes.get("/asyncapi.json")
@describe("Get the AsyncAPI description of the public topics", Json, access=OPEN)
async def get_asyncapi(request: web.Request) -> web.Response:
    return json_reply(asyncapi(request.app[GATEWAY].topics))


@cache
def _openapi_text(application: web.Application) -> bytes:
    return msgspec.json.encode(openapi(application.router))
