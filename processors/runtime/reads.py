"""Answers the gateways' reads and bids on a worker's port."""

import asyncio
import hmac
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
from aiohttp import WSMsgType, web

from schemas.errors import Unavailable
from schemas.metrics import worker as metrics
from schemas.protocols import CatalogFeed
from schemas.reads import BidAnswer, BidQuestion, Page, Question
from schemas.status import WorkerReport
from schemas.wire import pack, unpack

log = logging.getLogger(__name__)

_CATCH_UP_S = 3.0
_QUESTION = msgspec.msgpack.Decoder(Question)
_BID = msgspec.msgpack.Decoder(tuple[int, BidQuestion])


class ReadService:
    def __init__(
        self,
        catalog: CatalogFeed,
        answer: Callable[[Question], Awaitable[Page]],
        bid: Callable[[BidQuestion], BidAnswer | None],
        report: Callable[[], Awaitable[WorkerReport]],
    ) -> None:
        self._catalog = catalog
        self._answer = answer
        self._bid = bid
        self._report = report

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

    async def handle_status(self, request: web.Request) -> web.Response:
        try:
            await self._check_secret(request)
        except Unavailable as error:
            return web.Response(status=503, text=str(error))
        return web.Response(body=pack(await self._report()))

    async def handle_bids(self, request: web.Request) -> web.StreamResponse:
        """A WebSocket of numbered questions, each answered under its number."""
        try:
            await self._check_secret(request)
        except Unavailable as error:
            return web.Response(status=503, text=str(error))
        link = web.WebSocketResponse(compress=False)
        try:
            await link.prepare(request)
        except ConnectionError:  # the gateway gave up waiting
            return web.Response(status=503)
        with suppress(ConnectionError, msgspec.DecodeError):
            async for message in link:
                if message.type is WSMsgType.BINARY:
                    number, question = unpack(message.data, _BID)
                    await link.send_bytes(pack((number, self._priced(question))))
        return link

    def _priced(self, question: BidQuestion) -> BidAnswer | None:
        try:
            answer = self._bid(question)
        except Exception:  # a bid changes no state, so the others can go on
            log.exception("a bid of app %s failed", question.app)
            return None
        metrics.BIDS.inc(answer is not None)
        return answer

    async def _check_secret(self, request: web.Request) -> None:
        if self._catalog.history.current.worker_secret is None:  # a gateway may have made it just now
            await self._catalog.sync()
        secret = self._catalog.history.current.worker_secret
        shown = request.headers.get("Authorization", "").encode(errors="replace")
        if secret is None or not hmac.compare_digest(shown, f"Bearer {secret}".encode()):
            raise web.HTTPForbidden(text="its worker refused the secret")
