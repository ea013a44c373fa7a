"""Finds the worker that owns a partition, and asks it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Self

import aiohttp
import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from ingest.catalog import CatalogView
from ingest.offsets import LOOKUP_TIMEOUT_S, Offsets, unavailable
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.reads import READ_PATH, WORKER_CLIENT_ID, Page, Question, Read, ScoringRead
from schemas.status import STATUS_PATH, WorkerReport
from schemas.wire import pack, unpack

_log = logging.getLogger(__name__)

_PATIENCE_S = 4.0  # PredictionIO's SDKs give up after 5
_RETRY_PAUSE_S = 0.1
_PAGE = msgspec.msgpack.Decoder(Page)
_REPORT = msgspec.msgpack.Decoder(WorkerReport)


class Owners:
    """An owner that has been replaced does no harm: it cannot commit, so it cannot reach an offset that it lacks."""

    def __init__(self, cluster: Cluster, partitions: int, catalog: CatalogView) -> None:
        self._cluster = cluster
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

    async def members(self) -> dict[str, list[int]]:
        """The partitions of each worker in the group, by its URL."""
        name = self._topics.worker_group
        group = await self._ask_coordinator(
            lambda admin: admin.describe_consumer_groups([name], request_timeout=LOOKUP_TIMEOUT_S)[name]
        )
        members: dict[str, list[int]] = {}
        for member in group.members:  # one that was killed may still stand beside its successor
            owned = members.setdefault(member.client_id.removeprefix(WORKER_CLIENT_ID), [])
            sources = member.assignment.topic_partitions
            owned += sorted(source.partition for source in sources if source.topic == self._topics.events)
        return members

    async def records_behind(self) -> list[int]:
        """For each partition, by the offsets that workers publish. These outlast the workers."""
        name, topic = self._topics.worker_group, self._topics.events
        asked = ConsumerGroupTopicPartitions(name, [TopicPartition(topic, each) for each in range(self._partitions)])
        reply = await self._ask_coordinator(
            lambda admin: admin.list_consumer_group_offsets([asked], request_timeout=LOOKUP_TIMEOUT_S)[name]
        )
        done = {place.partition: max(place.offset, 0) for place in reply.topic_partitions}
        ends = await self._offsets.ends(topic, self._partitions)
        return [max(end - done[number], 0) for number, end in enumerate(ends)]

    async def report(self, url: str) -> WorkerReport | None:
        """None unless the worker answers."""
        headers = {"Authorization": f"Bearer {await self.secret()}"}
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_PATIENCE_S), self._session.get(url + STATUS_PATH, headers=headers) as reply:
                reply.raise_for_status()
                return unpack(await reply.read(), _REPORT)
        return None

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
            with suppress(Unavailable):
                self._urls = {number: url for url, numbers in (await self.members()).items() for number in numbers}

    async def _ask_coordinator(self, request: Callable[[AdminClient], Future[Any]]) -> Any:
        def ask() -> Any:
            admin = self._admin
            admin.poll(0)  # errors and log lines queue up until they are polled
            try:
                return request(admin).result()
            except KafkaException as error:
                self._admin = self._cluster.admin(_log)  # a client would go on asking a former coordinator for ever
                raise unavailable(error) from None

        return await asyncio.to_thread(ask)
