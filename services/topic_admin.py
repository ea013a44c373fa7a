"""What is done to one topic or another: making, verifying, emptying and deleting. Everything here blocks."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from schemas.cluster import Cluster
from schemas.errors import Refusal, Unavailable
from schemas.limits import MAX_RECORD_BYTES
from services.kafka_access import logged_in

T = TypeVar("T")

WAY_FORWARD = "stop every role and run `headrace move --to-prefix NEW --partitions N` (docs/operations.md)"
_PERMANENT_ERRORS = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
}


@dataclass(frozen=True)
class Settings:
    required: Mapping[str, str]  # results would be wrong without these
    initial: Mapping[str, str] = field(default_factory=dict)  # an operator may change these


class Admin:
    def __init__(self, cluster: Cluster, timeout_s: float) -> None:
        self._client = logged_in(cluster, timeout_s)
        self._timeout_s = timeout_s

    def ensure(self, topics: Mapping[str, Settings], partitions: int) -> None:
        self.create(topics, partitions)
        for name, settings in topics.items():
            self.verify(name, settings, partitions)

    def create(self, topics: Mapping[str, Settings], partitions: int) -> None:
        metadata = self._client.list_topics(timeout=self._timeout_s)
        # A broker that is away for the moment is not listed, but its replicas are.
        partition_lists = [topic.partitions.values() for topic in metadata.topics.values()]
        holders = {broker for each in partition_lists for partition in each for broker in partition.replicas}
        replicas = min(3, len(holders.union(metadata.brokers)))
        common = {"max.message.bytes": str(MAX_RECORD_BYTES), "min.insync.replicas": "2" if replicas == 3 else "1"}
        missing = [
            NewTopic(name, partitions, replicas, config={**common, **settings.initial, **settings.required})
            for name, settings in topics.items()
            if name not in metadata.topics
        ]
        if not missing:
            return
        for name, creation in self._client.create_topics(missing, request_timeout=self._timeout_s).items():
            try:
                with needing("Describe and Create", name):
                    creation.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def delete(self, names: list[str]) -> None:
        """Waits until they are gone from the brokers' listing too."""
        deadline = time.monotonic() + self._timeout_s
        for deletion in self._client.delete_topics(names, request_timeout=self._timeout_s).values() if names else ():
            deletion.result()
        while left := self.partition_counts().keys() & names:
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka has not deleted the topic {min(left)} in time")
            time.sleep(0.05)

    def partition_count(self, name: str) -> int:
        """Waits for the leaders, since brokers learn of a new topic a moment after its creation."""
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline:
            topic = self._client.list_topics(name, timeout=self._timeout_s).topics[name]
            if topic.error is not None and topic.error.code() in _PERMANENT_ERRORS:
                with needing("Describe", name):
                    raise KafkaException(topic.error)
            if topic.partitions and all(partition.leader >= 0 for partition in topic.partitions.values()):
                return len(topic.partitions)
            time.sleep(0.02)
        raise Unavailable(f"topic {name} has partitions without a leader")

    def partition_counts(self) -> dict[str, int]:
        topics = self._client.list_topics(timeout=self._timeout_s).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def set_policy(self, name: str, policy: str) -> None:
        entry = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=[entry])
        with needing("AlterConfigs", name):
            self._client.incremental_alter_configs([resource], request_timeout=self._timeout_s)[resource].result()

    def empty(self, name: str, partitions: int) -> None:
        """Waits for the topic's policy to allow it, since brokers learn of a setting a moment after its change."""
        ends = [TopicPartition(name, partition, OFFSET_END) for partition in range(partitions)]

        def delete() -> None:
            for deletion in self._client.delete_records(ends, request_timeout=self._timeout_s).values():
                deletion.result()

        with needing("Delete", name):
            self._outlast(KafkaError.POLICY_VIOLATION, delete)

    def _outlast(self, code: int, request: Callable[[], T]) -> T:
        """Repeats a request that a broker refuses because the news of a change has not reached it."""
        deadline = time.monotonic() + self._timeout_s
        while True:
            try:
                return request()
            except KafkaException as error:
                if error.args[0].code() != code or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def verify(self, name: str, settings: Settings, partitions: int) -> None:
        require_count(name, self.partition_count(name), partitions)
        resource = ConfigResource(ResourceType.TOPIC, name)
        with needing("DescribeConfigs", name):
            config = self._outlast(
                KafkaError.UNKNOWN_TOPIC_OR_PART,
                lambda: self._client.describe_configs([resource], request_timeout=self._timeout_s)[resource].result(),
            )
        for setting, wanted in settings.required.items():
            if config[setting].value != wanted:
                raise Refusal(f"topic {name} has {setting}={config[setting].value}, but it must be {wanted}")
        largest = int(config["max.message.bytes"].value)
        if largest < MAX_RECORD_BYTES:
            raise Refusal(f"topic {name} has max.message.bytes={largest}, but it must be at least {MAX_RECORD_BYTES}")


@contextmanager
def needing(operation: str, topic: str) -> Iterator[None]:
    """Kafka's own refusal names neither."""
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Refusal(f"Kafka's ACLs do not allow this user {operation} on topic {topic}") from None
        raise


@contextmanager
def administer(cluster: Cluster, timeout_s: float) -> Iterator[Admin]:
    with kafka_errors(cluster):
        yield Admin(cluster, timeout_s)


@contextmanager
def kafka_errors(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() in _PERMANENT_ERRORS:
            raise Refusal(f"Kafka refused to set up a topic: {error.str()}") from None
        raise Unavailable(f"Kafka at {cluster.bootstrap} did not answer: {error.str()}") from None


def require_count(topic: str, found: int, expected: int) -> None:
    if found != expected:
        raise Refusal(
            f"topic {topic} has {found} partitions, but {expected} are expected. State cannot follow a count that is "
            f"changed in Kafka: {WAY_FORWARD}"
        )
