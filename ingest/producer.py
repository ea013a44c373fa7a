"""An idempotent Kafka producer for asyncio."""

import asyncio
import logging
import threading
import time
from typing import Self

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, KafkaError, KafkaException, Message, Producer

from ingest import clock
from schemas.cluster import Cluster
from schemas.errors import Unavailable

_log = logging.getLogger(__name__)

_DELIVERY_TIMEOUT_MS = 3000  # the client looks for overdue records once a second, so a failure may take one more
_CONNECT_TIMEOUT_S = 15.0
_POLL_S = 0.2
_SETTINGS = {
    "acks": "all",
    "enable.idempotence": True,
    "compression.type": "lz4",
    "linger.ms": 0,  # callers batch for themselves
    # A broker serves a connection's requests one by one, so more would only queue there and never be joined.
    "max.in.flight.requests.per.connection": 2,
    "message.timeout.ms": _DELIVERY_TIMEOUT_MS,
}


class AsyncProducer:
    """Records for one partition reach it in the order of the calls to `send`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._closing = threading.Event()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._client = self._cluster.producer(_log, _SETTINGS)
        self._thread = threading.Thread(target=self._serve_reports, name="kafka-producer", daemon=True)
        self._thread.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        await asyncio.to_thread(self._thread.join)

    async def connect(self, topic: str) -> None:
        """Look up the topic's leaders, which the first record would otherwise wait for."""
        try:
            await asyncio.to_thread(self._client.list_topics, topic, _CONNECT_TIMEOUT_S)
        except KafkaException as error:
            raise _unavailable(error.args[0]) from None

    def send(self, topic: str, partition: int, value: bytes | None, key: bytes | None = None) -> asyncio.Future[int]:
        """Gives the stored record's timestamp, or `Unavailable`, in which case it may still have been stored."""
        delivery: asyncio.Future[int] = self._loop.create_future()
        began = time.monotonic()

        def report(error: KafkaError | None, message: Message) -> None:
            self._loop.call_soon_threadsafe(_settle, delivery, began, error, message)

        try:
            self._client.produce(topic, value, key, partition=partition, on_delivery=report)
        except KafkaException as error:
            delivery.set_exception(_unavailable(error.args[0]))
        except BufferError:
            delivery.set_exception(Unavailable("too many writes are waiting for Kafka"))
        return delivery

    def _serve_reports(self) -> None:
        while not self._closing.is_set():
            try:
                self._client.poll(_POLL_S)
            except KafkaException as error:
                # Only a fatal error is raised here: the client lost track of its sequence numbers and is spent.
                _log.error("Replacing the Kafka producer: %s", error.args[0].str())
                spent, self._client = self._client, self._cluster.producer(_log, _SETTINGS)
                _fail_outstanding(spent)
        _fail_outstanding(self._client)


def _fail_outstanding(client: Producer) -> None:
    client.purge()
    client.poll(0)


def _settle(delivery: asyncio.Future[int], began: float, error: KafkaError | None, message: Message) -> None:
    if delivery.cancelled():
        return
    if error is None:
        kind, stored_ms = message.timestamp()
        if kind == TIMESTAMP_LOG_APPEND_TIME:
            clock.compare(stored_ms, round((time.monotonic() - began) * 1000))
        delivery.set_result(stored_ms)
    else:
        delivery.set_exception(_unavailable(error))


def _unavailable(error: KafkaError) -> Unavailable:
    return Unavailable(f"Kafka did not confirm the write: {error.str()}")
