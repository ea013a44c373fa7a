"""Answers the gateways' reads on a worker's port."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from schemas.errors import Unavailable
from schemas.protocols import CatalogFeed
from schemas.reads import Page, Question
from schemas.wire import pack, unpack

_CATCH_UP_S = 3.0
_QUESTION = msgspec.msgpack.Decoder(Question)


class ReadService:
    def __init__(self, catalog: CatalogFeed, answer: Callable[[Question], Awaitable[Page]]) -> None:
        self._catalog = catalog
        self._answer = answer

    async def handle(self, request: web.Request) -> web.Response:
        try:
            await self._check_secret(request)
            question = unpack(await request.read(), _QUESTION)
            async with asyncio.timeout(_CATCH_UP_S):
                return web.Response(body=pack(await self._answer(question)))
        except msgspec.DecodeError as error:
            return web.Response(status=400, text=f"its worker does not understand the question: {error}")
        except TimeoutError:
            return web.Response(status=503, text="its worker is still catching up")
        except Unavailable as error:
            return web.Response(status=503, text=str(error))

    async def _check_secret(self, request: web.Request) -> None:
        if self._catalog.history.current.worker_secret is None:  # a gateway may have made it just now
            await self._catalog.sync()
        secret = self._catalog.history.current.worker_secret
        shown = request.headers.get("Authorization", "").encode(errors="replace")
        if secret is None or not hmac.compare_digest(shown, f"Bearer {secret}".encode()):
            raise web.HTTPForbidden(text="its worker refused the secret")
