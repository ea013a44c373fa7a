"""The routes that an operator's tools call, without a key."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from ingest.contracts.operations import OPEN, describe
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from schemas.http.common import Status
from schemas.metrics import gateway as metrics
from schemas.metrics.kinds import HEADERS, exposition


def probe_routes(check_workers: Callable[[], Awaitable[None]]) -> list[web.RouteDef]:
    """`check_workers` raises `Unavailable` unless they are ready."""

    @describe("Ask whether the gateway can take events", Status, access=OPEN)
    async def ready(request: web.Request) -> web.Response:
        await request.app[GATEWAY].catalog.latest()
        await check_workers()
        return json_reply(Status("ready"))

    return [web.get("/healthz", _alive), web.get("/readyz", ready), web.get("/metrics", _metrics)]


@describe("Ask whether the process serves", Status, access=OPEN)
async def _alive(request: web.Request) -> web.Response:
    return json_reply(Status("alive"))


@describe("Get the metrics, for Prometheus", {"text/plain": str}, access=OPEN)
async def _metrics(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    metrics.BUFFER_BYTES.set(gateway.buffer.used)
    metrics.RESULT_READERS.set(gateway.results.readers)
    metrics.KAFKA_UP.set(not gateway.catalog.kafka_away)
    metrics.CATALOG_VERSION.set(gateway.catalog.store.history.current.version)
    return web.Response(body=await exposition(metrics.REGISTRY), headers=HEADERS)
