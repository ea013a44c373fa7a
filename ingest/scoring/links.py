"""One lasting WebSocket to each worker, which all bids share. Nothing here makes a bid wait for Kafka."""

import asyncio
import itertools
from contextlib import suppress
from typing import Self

import aiohttp
import msgspec

from ingest.catalog import CatalogView
from ingest.store.owners import Owners
from schemas.errors import Unavailable, UnknownFormat
from schemas.limits import MIB
from schemas.reads import BID_PATH, BidAnswer, BidQuestion
from schemas.wire import pack, unpack

_CONNECT_S = 1.0
_HEARTBEAT_S = 4.0
_TROUBLED_PAUSE_S = 0.1
_CALM_PAUSE_S = 2.0
_UNANSWERED_BYTES = 8 * MIB
_REPLY = msgspec.msgpack.Decoder(tuple[int, BidAnswer | None])


class _Link:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._numbers = itertools.count()
        self._unanswered: dict[int, tuple[asyncio.Future[BidAnswer | None], int]] = {}  # each with its size
        self._unanswered_bytes = 0
        self.reader = asyncio.create_task(self._take_replies())

    async def ask(self, question: BidQuestion) -> BidAnswer | None:
        if self.reader.done() or self._unanswered_bytes > _UNANSWERED_BYTES:
            return None
        number = next(self._numbers)
        message = pack((number, question))
        answer: asyncio.Future[BidAnswer | None] = asyncio.get_running_loop().create_future()
        self._unanswered[number] = answer, len(message)
        self._unanswered_bytes += len(message)
        try:
            await self._socket.send_bytes(message)
        except (aiohttp.ClientError, OSError):
            return None
        return await answer

    async def _take_replies(self) -> None:
        try:
            async for message in self._socket:
                if message.type is not aiohttp.WSMsgType.BINARY:
                    break
                self._settle(*unpack(message.data, _REPLY))
        finally:
            for number in list(self._unanswered):
                self._settle(number, None)
            await self._socket.close()

    def _settle(self, number: int, outcome: BidAnswer | None) -> None:
        answer, size = self._unanswered.pop(number)
        self._unanswered_bytes -= size
        if not answer.done():
            answer.set_result(outcome)


class Links:
    """An async context manager. While any app has a model, it keeps the links open and knows who owns what."""

    def __init__(self, owners: Owners, catalog: CatalogView, partitions: int) -> None:
        self._owners = owners
        self._catalog = catalog
        self._partitions = partitions
        self._urls: dict[int, str] = {}
        self._links: dict[str, _Link] = {}
        self._tending = asyncio.Lock()
        self._troubled = asyncio.Event()
        self._tried = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        await self.tend()
        self._keeper = asyncio.create_task(self._keep())
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in (self._keeper, *(link.reader for link in self._links.values())):
            task.cancel()
        await self._session.close()

    async def ask(self, question: BidQuestion, seconds: float) -> BidAnswer | None:
        """None if the partition's owner cannot answer in this time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if not self._tried.is_set():  # the first model has just come, through another gateway
                    self._troubled.set()
                    await self._tried.wait()
                link = self._links.get(self._urls.get(question.partition, ""))
                if link and (answer := await link.ask(question)):
                    return answer
        self._troubled.set()
        return None

    async def tend(self) -> bool:
        """Find the owners and connect to them. Says whether no link is missing."""
        async with self._tending:
            try:
                catalog = self._catalog.store.history.current
                if not any(app.scoring.models for app in catalog.apps.values()):
                    return True
                secret = await self._owners.secret()
            except (Unavailable, UnknownFormat):
                return False
            # The group shows no owners during a rebalance, through which most partitions stay where they are.
            self._urls |= await self._owners.locate()
            wanted = set(self._urls.values())
            for url, link in list(self._links.items()):
                if url not in wanted or link.reader.done():
                    self._links.pop(url).reader.cancel()
            await asyncio.gather(*(self._connect(url, secret) for url in wanted - self._links.keys()))
            self._tried.set()
            return len(self._urls) == self._partitions and wanted == self._links.keys()

    async def _keep(self) -> None:
        while True:
            self._troubled.clear()
            complete = await self.tend()
            if self._tried.is_set() or not complete:
                await asyncio.sleep(_TROUBLED_PAUSE_S)
            if complete:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._troubled.wait(), _CALM_PAUSE_S)

    async def _connect(self, url: str, secret: str) -> None:
        with suppress(aiohttp.ClientError, OSError):
            async with asyncio.timeout(_CONNECT_S):
                headers = {"Authorization": f"Bearer {secret}"}
                socket = await self._session.ws_connect(
                    url + BID_PATH, headers=headers, heartbeat=_HEARTBEAT_S, max_msg_size=0
                )
            self._links[url] = _Link(socket)
