"""Reads stretches of topics once. Everything here blocks."""

import logging
from collections.abc import Iterator
from typing import Self

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, Message, TopicPartition

from schemas.cluster import Cluster
from schemas.errors import Unavailable

_log = logging.getLogger(__name__)

_TIMEOUT_S = 30


class Reader:
    """A context manager. It reads one partition at a time."""

    def __init__(self, cluster: Cluster) -> None:
        settings = {"auto.offset.reset": "error", "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        self._consumer = cluster.reader(_log, settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def bounds(self, topic: str, partition: int) -> tuple[int, int]:
        return self._consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=_TIMEOUT_S)

    def records(self, topic: str, partition: int = 0, start: int = OFFSET_BEGINNING) -> Iterator[Message]:
        """The committed ones, up to the partition's end."""
        self._consumer.assign([TopicPartition(topic, partition, start)])
        while (message := self._consumer.poll(_TIMEOUT_S)) is not None:
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                return
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # it joins none
                raise KafkaException(error)
        raise Unavailable(f"Kafka did not give the records of {topic} in time")

    def records_since(self, topic: str, partition: int, at_ms: int) -> Iterator[Message]:
        (first,) = self._consumer.offsets_for_times([TopicPartition(topic, partition, at_ms)], timeout=_TIMEOUT_S)
        return self.records(topic, partition, first.offset) if first.offset >= 0 else iter(())
