"""Which rejected events have been sent again, as all gateways know it."""

import asyncio
import logging
from contextlib import AsyncExitStack

import msgspec
from confluent_kafka import Message

from ingest.app_topics import AppTopics
from ingest.producer import AsyncProducer
from ingest.tail import Tail
from schemas.cluster import Cluster
from schemas.wire import pack, unpack

_log = logging.getLogger(__name__)


class _Entry(msgspec.Struct, array_like=True):
    ends: list[int]  # of the app's `rejected` topic, just before the events were sent
    events: dict[str, bytes]  # by id: a digest of the app, the stream and the event


_ENTRY = msgspec.msgpack.Decoder(_Entry)


class Resends(Tail):
    """Its topic is made and read on first use."""

    def __init__(self, cluster: Cluster, producer: AsyncProducer, topics: AppTopics) -> None:
        super().__init__(cluster, cluster.topics.resends)
        self.ids: set[str] = set()
        self._ends: dict[bytes, list[int]] = {}  # by digest
        self._producer = producer
        self._topics = topics
        self._opening = asyncio.Lock()
        self._opened: AsyncExitStack | None = None

    async def refresh(self, app: str) -> None:
        """Also makes the app's `rejected` topic ready."""
        await self._topics.ensure(app)
        async with self._opening:
            if self._opened is None:
                await self._producer.connect(self._topic)
                self._closing.clear()
                stack = AsyncExitStack()
                await stack.enter_async_context(self)
                self._opened = stack
        await self.sync()

    async def close(self) -> None:
        if self._opened:
            await self._opened.aclose()

    def follows_resend(self, digest: bytes, partition: int, offset: int) -> bool:
        """Whether an equal event was sent again before this record was written."""
        return digest in self._ends and offset >= self._ends[digest][partition]

    async def note(self, ends: list[int], events: dict[str, bytes]) -> None:
        await self._producer.send(self._topic, 0, pack(_Entry(ends, events)))

    def _read(self, message: Message) -> None:
        try:
            entry = unpack(message.value() or b"", _ENTRY)
        except msgspec.DecodeError as error:
            _log.error("Skipping record %s of %s: %s", message.offset(), self._topic, error)
            return
        self.ids.update(entry.events)
        for digest in entry.events.values():
            self._ends.setdefault(digest, entry.ends)
