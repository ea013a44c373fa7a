"""Appends to a topic of one partition, and blocks."""

import logging
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from schemas.cluster import Cluster

_log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_RECORDS_IN_FLIGHT = 100


def append_records(cluster: Cluster, topic: str, values: Iterable[bytes]) -> int:
    """In order, but a retry may repeat some. Gives the timestamp of the last, once Kafka has them all."""
    last_ms = 0

    def report(error: KafkaError | None, message: Message) -> None:
        nonlocal last_ms
        if error is not None:
            raise KafkaException(error)
        last_ms = message.timestamp()[1]

    producer = cluster.producer(_log, {"acks": "all", "max.in.flight": 1, "message.timeout.ms": _TIMEOUT_S * 1000})
    producer.list_topics(topic, _TIMEOUT_S)  # or the first record waits a second for that
    for value in values:
        producer.produce(topic, value, partition=0, on_delivery=report)
        if len(producer) >= _RECORDS_IN_FLIGHT:
            producer.flush()
    producer.flush()
    return last_ms
