"""Replies that are written piece by piece."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

from aiohttp import web

from ingest.errors import HttpError
from ingest.gateway import GATEWAY
from schemas.errors import Unavailable
from schemas.limits import MIB

_log = logging.getLogger(__name__)

_WRITE_TIMEOUT_S = 30


async def reply_in_chunks(
    request: web.Request, content_type: str, chunks: AsyncGenerator[bytes, None]
) -> web.StreamResponse:
    """A short reply is sent whole, so that a failure still has its status. A long one takes a reader's seat."""
    beginning = bytearray()
    async with aclosing(chunks):
        async for chunk in chunks:
            beginning += chunk
            if len(beginning) > MIB:
                with request.app[GATEWAY].results.seat():
                    return await send(request, content_type, bytes(beginning), _while_allowed(request, chunks))
    return web.Response(body=beginning, content_type=content_type)


async def _while_allowed(request: web.Request, chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    async for chunk in chunks:
        await request.app[GATEWAY].keys.confirm(request)
        yield chunk


async def send(
    request: web.Request, content_type: str, first: bytes, rest: AsyncGenerator[bytes, None] | None = None
) -> web.StreamResponse:
    """Writes the reply here and now, so that a slow reader's page counts against the seats until it is gone.

    A reply that cannot be finished ends in a broken connection, which no client takes for its end.
    """
    reply = web.StreamResponse(headers={"Content-Type": content_type, "Cache-Control": "no-store"})
    if rest is None:
        reply.content_length = len(first)
    try:
        await reply.prepare(request)
        await asyncio.wait_for(reply.write(first), _WRITE_TIMEOUT_S)
        if rest is not None:
            async with aclosing(rest):
                async for chunk in rest:
                    await asyncio.wait_for(reply.write(chunk), _WRITE_TIMEOUT_S)
    except Exception as error:
        if not isinstance(error, ConnectionError | TimeoutError | Unavailable | HttpError):
            _log.exception("A reply failed half way")
        if request.transport is not None:
            request.transport.abort()
    return reply
