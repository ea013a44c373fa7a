"""Serves front doors on a port, with errors as JSON, and drains them at the end."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from functools import cache

from aiohttp import web
from aiohttp.typedefs import Handler

from ingest.errors import error_reply, reply_to
from ingest.gateway import GATEWAY, Gateway
from schemas.errors import Refusal
from schemas.metrics.gateway import REQUEST_SECONDS

_DRAIN_TIMEOUT_S = 10

_request_seconds = cache(REQUEST_SECONDS.labels)


@asynccontextmanager
async def serving(
    gateway: Gateway, routes: Iterable[web.AbstractRouteDef], host: str, port: int, tls: ssl.SSLContext | None
) -> AsyncIterator[None]:
    requests = _Requests(gateway.stopping)
    application = web.Application(middlewares=[requests.answer])
    application[GATEWAY] = gateway
    application.add_routes(routes)
    runner = web.AppRunner(application, shutdown_timeout=1)
    await runner.setup()
    server, loop = runner.server, asyncio.get_running_loop()
    assert server is not None

    def connection() -> _Connection:
        # An access log would show ?accessKey=. Bodies are inflated later, within their limit.
        return _Connection(server, loop=loop, access_log=None, auto_decompress=False)  # type: ignore[arg-type]

    try:
        listener = await loop.create_server(connection, host, port, backlog=1024, ssl=tls)
    except OSError as error:
        raise Refusal(f"the gateway cannot listen on {host}:{port}: {error.strerror}") from None
    try:
        yield
    finally:
        listener.close()
        # Before aiohttp's own shutdown, which stops reading the bodies that are still on their way.
        await requests.drain()
        await runner.cleanup()


class _Requests:
    def __init__(self, stopping: asyncio.Event) -> None:
        self._stopping = stopping
        self._in_flight = 0

    @web.middleware
    async def answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._stopping.is_set():
            refusal = error_reply(503, "the gateway is stopping")
            refusal.force_close()
            return refusal
        started = time.perf_counter()
        self._in_flight += 1
        try:
            reply = await handler(request)
        except Exception as error:
            reply = reply_to(error)
        finally:
            self._in_flight -= 1
        resource = request.match_info.route.resource
        _request_seconds(resource.canonical if resource else "other", reply.status).observe(
            time.perf_counter() - started
        )
        return reply

    async def drain(self) -> None:
        self._stopping.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_TIMEOUT_S):
                while self._in_flight:
                    await asyncio.sleep(0.01)


class _Connection(web.RequestHandler):
    """Covers the errors that aiohttp answers before any middleware runs."""

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status >= 500:
            return super().handle_error(request, status, exc, message)
        # The parser's own message quotes the offending line, which may hold a key.
        reply = error_reply(status, "the request is not valid HTTP, or one of its lines is too long")
        reply.force_close()
        return reply

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        reply = reply_to(resp) if isinstance(resp, web.HTTPException) else resp
        return await super().finish_response(request, reply, start_time)
