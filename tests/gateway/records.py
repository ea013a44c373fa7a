"""Reads what Kafka holds, with a stock client."""

import json
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

from schemas.cluster import Cluster
from schemas.envelope import RECORD, Envelope, Slice
from schemas.wire import unpack

PARTITIONS = 4


def read_topic(cluster: Cluster, topic: str, partitions: int = PARTITIONS) -> list[Message]:
    config = {"group.id": "test", "enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 5}
    consumer = Consumer(cluster.client_config() | config)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)])
    messages, finished = [], set()
    while len(finished) < partitions:
        message = consumer.poll(30)
        assert message is not None, f"{topic} could not be read"
        if message.error():
            finished.add(message.partition())
        else:
            messages.append(message)
    consumer.close()
    return sorted(messages, key=lambda message: (message.partition(), message.offset()))


def envelopes(cluster: Cluster, partitions: int = PARTITIONS) -> list[tuple[int, Envelope]]:
    records = [
        (m.partition(), unpack(m.value(), RECORD)) for m in read_topic(cluster, cluster.topics.events, partitions)
    ]
    return [(partition, record) for partition, record in records if isinstance(record, Envelope)]


def slices(cluster: Cluster, stream: str) -> list[tuple[int, Slice]]:
    return [(p, piece) for p, envelope in envelopes(cluster) for piece in envelope.slices if piece.stream == stream]


def stored_events(cluster: Cluster, stream: str) -> list[dict[str, Any]]:
    return [event for _, piece in slices(cluster, stream) for event in json.loads(piece.events)]
