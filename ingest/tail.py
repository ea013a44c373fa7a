"""Follows a topic of one partition."""

import asyncio
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from ingest.offsets import LOOKUP_TIMEOUT_S, Offsets
from schemas.cluster import Cluster
from schemas.errors import Unavailable, UnknownFormat
from schemas.wire import is_of_later_format

_log = logging.getLogger(__name__)

_FIRST_READ_TIMEOUT_S = 60.0
_POLL_S = 0.2


class Tail(ABC):
    """Hands each record to `_read`, in order and on the event loop. On entry it has read the whole log."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self._cluster = cluster
        self._topic = topic
        self._offsets = Offsets(cluster)
        self._position = 0
        self._advanced = asyncio.Event()
        self._failure: UnknownFormat | None = None
        self._closing = threading.Event()
        self._asking = asyncio.Lock()
        self._next_lookup: asyncio.Task[int] | None = None

    async def __aenter__(self) -> Self:
        await self._offsets.connect()
        loop = asyncio.get_running_loop()
        self._thread = threading.Thread(target=self._follow, args=[loop], name=f"tail of {self._topic}", daemon=True)
        self._thread.start()
        try:
            await self.sync(_FIRST_READ_TIMEOUT_S)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        await asyncio.to_thread(self._thread.join)

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    async def sync(self, timeout_s: float = LOOKUP_TIMEOUT_S) -> None:
        """Return once all that the log held at the call has been handed on."""
        # A look-up that is under way may miss a write made just before this call, so callers share the next one.
        if self._next_lookup is None:
            self._next_lookup = asyncio.create_task(self._look_up_end())
            self._next_lookup.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            async with asyncio.timeout(timeout_s):
                end = await asyncio.shield(self._next_lookup)
                await self.until(lambda: self._position >= end)
        except TimeoutError:
            raise Unavailable("Kafka did not answer in time") from None

    async def until(self, reached: Callable[[], bool]) -> None:
        self.check()
        while not reached():
            await self._advanced.wait()
            self.check()

    async def _look_up_end(self) -> int:
        async with self._asking:
            self._next_lookup = None
            return (await self._offsets.ends(self._topic, 1))[0]

    def _follow(self, loop: asyncio.AbstractEventLoop) -> None:
        consumer = self._cluster.reader(
            _log,
            {
                "auto.offset.reset": "earliest",
                "fetch.error.backoff.ms": 50,
            },
        )
        consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        while not self._closing.is_set():
            if (message := consumer.poll(_POLL_S)) is not None:
                self._prepare_for(message)
                loop.call_soon_threadsafe(self._take, message)
        consumer.close()

    def _prepare_for(self, message: Message) -> None:  # noqa: B027
        """Comes first, off the event loop."""

    @abstractmethod
    def _read(self, message: Message) -> None: ...

    def _take(self, message: Message) -> None:
        error, offset = message.error(), message.offset() or 0
        if error is not None:
            if error.code() != KafkaError._PARTITION_EOF:
                _log.warning("Reading %s: %s", self._topic, error.str())
                return
            self._position = max(self._position, offset)
        elif self._failure is None:
            self._read_if_known(message)
            self._position = offset + 1
        self._advanced.set()
        self._advanced.clear()

    def _read_if_known(self, message: Message) -> None:
        self._failure = unknown_format(message)
        if self._failure is None:
            self._read(message)


def unknown_format(message: Message) -> UnknownFormat | None:
    """Skipping what a newer version understands would leave the two in disagreement."""
    if not (record := message.value()) or not is_of_later_format(record):
        return None
    return UnknownFormat(
        f"record {message.offset()} of {message.topic()} has format version {record[0]}, "
        "which this version of Headrace cannot read"
    )
