"""Reads one page from Kafka. Everything here blocks."""

import logging
import time

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from ingest.results.merge import EarliestRows, Row
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.limits import MAX_RECORD_BYTES
from schemas.topics import LEAVING, ROW_HEADER

_log = logging.getLogger(__name__)

_SILENCE_TIMEOUT_S = 3.0
_BATCH = 200
_BATCH_WAIT_S = 0.003


class Scanner:
    """A consumer that serves one page at a time, of any topic."""

    def __init__(self, cluster: Cluster) -> None:
        self._consumer = Consumer(
            cluster.client_config()
            | {
                "group.id": f"{cluster.topics.prefix}.readers",  # the client wants one; it is never joined
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "earliest",  # for a cursor that retention has overtaken
                # The next page's fetch waits for this page's last one.
                "fetch.wait.max.ms": 5,
                "fetch.queue.backoff.ms": 2,
                "fetch.error.backoff.ms": 50,
                "fetch.max.bytes": MAX_RECORD_BYTES,
                "max.partition.fetch.bytes": 64 * 1024,
                "queued.max.messages.kbytes": 1024,
                "logger": _log,
            }
        )

    def close(self) -> None:
        self._consumer.close()

    def page(
        self, topic: str, starts: list[int], ends: list[int], since: int, limit: int
    ) -> tuple[list[Row], list[int]]:
        """The earliest rows between the offsets that are no older than `since`, and the offsets after them."""
        earliest = EarliestRows(limit)
        unread = {partition for partition, start in enumerate(starts) if start < ends[partition]}
        try:
            # Without the leaders at hand, an assignment may wait a second for the client's next look-up.
            self._consumer.list_topics(topic, _SILENCE_TIMEOUT_S)
            self._consumer.assign([TopicPartition(topic, partition, starts[partition]) for partition in unread])
            while unread:
                finished = self._offer(self._next_batch(), earliest, unread, ends, since)
                unread -= finished
                if finished:
                    self._consumer.incremental_unassign([TopicPartition(topic, partition) for partition in finished])
        except KafkaException as error:
            raise Unavailable(f"Kafka did not deliver the results: {error.args[0].str()}") from None
        finally:
            self._consumer.unassign()
        return earliest.rows(), [earliest.resume_at.get(partition, end) for partition, end in enumerate(ends)]

    def _next_batch(self) -> list[Message]:
        deadline = time.monotonic() + _SILENCE_TIMEOUT_S
        while not (messages := self._consumer.consume(_BATCH, _BATCH_WAIT_S)):
            if time.monotonic() > deadline:
                raise Unavailable("Kafka did not deliver the results in time")
        return messages

    @staticmethod
    def _offer(
        messages: list[Message], earliest: EarliestRows, unread: set[int], ends: list[int], since: int
    ) -> set[int]:
        """Gives the partitions that have nothing more for this page."""
        finished = set()
        for message in messages:
            error, partition, offset = message.error(), message.partition(), message.offset() or 0
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition is None or partition not in unread or partition in earliest.resume_at:
                continue
            if error is None and offset < ends[partition] and (row := _row(message, partition, offset, since)):
                earliest.offer(row)
            # An end-of-partition notice carries the offset after the last record or transaction marker.
            if offset + (error is None) >= ends[partition]:
                finished.add(partition)
        return finished | (unread & earliest.resume_at.keys())


def _row(message: Message, partition: int, offset: int, since: int) -> Row | None:
    at = message.timestamp()[1]
    if at < since:
        return None
    try:
        # Rows go into replies as they are, so each has to be JSON, on one line.
        text = msgspec.json.format(message.value() or b"", indent=-1)
    except (msgspec.DecodeError, RecursionError):
        _log.warning("Skipping record %d of %s [%d], which is not JSON", offset, message.topic(), partition)
        return None
    return Row(at, partition, offset, text, (ROW_HEADER, LEAVING) in (message.headers() or ()))
