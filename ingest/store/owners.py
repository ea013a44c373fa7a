"""Finds the worker that owns a partition, and asks it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Self

import aiohttp
import msgspec
from confluent_kafka import KafkaException

from ingest.catalog import CatalogView
from ingest.offsets import LOOKUP_TIMEOUT_S, Offsets
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.reads import READ_PATH, WORKER_CLIENT_ID, Page, Question, Read, ScoringRead
from schemas.wire import pack, unpack

_log = logging.getLogger(__name__)

_PATIENCE_S = 4.0  # PredictionIO's SDKs give up after 5
_RETRY_PAUSE_S = 0.1
_PAGE = msgspec.msgpack.Decoder(Page)


class Owners:
    """An owner that has been replaced does no harm: it cannot commit, so it cannot reach an offset that it lacks."""

    def __init__(self, cluster: Cluster, partitions: int, catalog: CatalogView) -> None:
        self._topics = cluster.topics
        self._partitions = partitions
        self._catalog = catalog
        self._offsets = Offsets(cluster)
        self._admin = cluster.admin(_log)
        self._urls: dict[int, str] = {}
        self._refreshing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._offsets.connect()
        self._session = aiohttp.ClientSession()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def secret(self) -> str:
        return (await self._catalog.leased()).worker_secret or await self._catalog.store.worker_secret()

    async def locate(self) -> dict[int, str]:
        """The URL of each partition's owner, or if Kafka does not answer, those that were last known."""
        await self._refresh(self._urls)
        return self._urls

    async def sources(self, partitions: list[int]) -> list[Callable[[Read | ScoringRead], Awaitable[Page]]]:
        """Each answers with all that its partition holds now, or more."""
        secret = await self.secret()
        ends = await self._offsets.ends(self._topics.events, self._partitions)
        return [partial(self._ask, secret, partition, ends[partition]) for partition in partitions]

    async def _ask(self, secret: str, partition: int, offset: int, read: Read | ScoringRead) -> Page:
        question, headers = pack(Question(partition, offset, read)), {"Authorization": f"Bearer {secret}"}
        obstacle = "no worker owns it"
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                while True:
                    urls = self._urls
                    if url := urls.get(partition):
                        obstacle = "its worker did not answer in time"
                        try:
                            async with self._session.post(url + READ_PATH, data=question, headers=headers) as reply:
                                if reply.ok:
                                    return unpack(await reply.read(), _PAGE)
                                obstacle = await reply.text()
                        except aiohttp.ClientError:
                            obstacle = "its worker cannot be reached"
                    await self._refresh(urls)
                    if self._urls.get(partition) == url:
                        await asyncio.sleep(_RETRY_PAUSE_S)
        self._urls = {}  # a worker that hangs gives no other sign of having been replaced
        raise Unavailable(f"partition {partition} cannot be read: {obstacle}")

    async def _refresh(self, stale: dict[int, str]) -> None:
        async with self._refreshing:
            if self._urls is not stale:
                return
            name = self._topics.worker_group
            self._admin.poll(0)  # errors and log lines queue up until they are polled
            replies = self._admin.describe_consumer_groups([name], request_timeout=LOOKUP_TIMEOUT_S)
            with suppress(KafkaException):
                group = await asyncio.shield(asyncio.wrap_future(replies[name]))
                self._urls = {
                    source.partition: member.client_id.removeprefix(WORKER_CLIENT_ID)
                    for member in group.members
                    for source in member.assignment.topic_partitions
                    if source.topic == self._topics.events
                }
