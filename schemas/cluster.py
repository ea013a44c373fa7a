"""Where an installation's Kafka is. Every confluent-kafka client is made here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from logging import Logger
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient

from schemas.kafka_security import KafkaSecurity
from schemas.limits import MAX_RECORD_BYTES
from schemas.topics import Topics


@dataclass(frozen=True)
class Cluster:
    bootstrap: str
    topics: Topics
    security: KafkaSecurity = field(default_factory=KafkaSecurity)

    def client_config(self) -> dict[str, Any]:
        """What every confluent-kafka client starts from."""
        return {
            "bootstrap.servers": self.bootstrap,
            # A topic that the broker made up would have the wrong partition count, clock and retention.
            "allow.auto.create.topics": False,
            "message.max.bytes": MAX_RECORD_BYTES,
            "reconnect.backoff.max.ms": 1000,
            **self.security.client_config(),
        }

    def admin(self, log: Logger, settings: Mapping[str, Any] = {}) -> AdminClient:
        return AdminClient({**self.client_config(), **settings}, logger=log)

    def producer(self, log: Logger, settings: Mapping[str, Any] = {}) -> Producer:
        return Producer({**self.client_config(), "logger": log, **settings})

    def consumer(self, log: Logger, group: str, settings: Mapping[str, Any] = {}) -> Consumer:
        """Sees committed records only, and stores no offset unasked."""
        own = {"group.id": group, "isolation.level": "read_committed", "enable.auto.commit": False, "logger": log}
        return Consumer({**self.client_config(), **own, **settings})

    def reader(self, log: Logger, settings: Mapping[str, Any] = {}) -> Consumer:
        """A consumer for partitions that the caller assigns. It tells of each partition's end."""
        return self.consumer(log, self.topics.reader_group, {"enable.partition.eof": True, **settings})
