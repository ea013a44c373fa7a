"""Creates Headrace's topics, and verifies those that exist. Everything here blocks."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from schemas.cluster import Cluster
from schemas.errors import Refusal, Unavailable
from schemas.installation import Installation
from schemas.limits import MAX_PARTITIONS, MAX_RECORD_BYTES, MIB, NAME_PATTERN
from schemas.topics import Topics
from services.installation import read_installation, record_installation, require_complete
from services.kafka_access import logged_in

DEFAULT_PARTITIONS = 8

_START_TIMEOUT_S = 15.0
_REQUEST_TIMEOUT_S = 5.0
_HOUR_MS = 3600 * 1000
# Kafka deletes only whole segments, which by default take a week or a gigabyte to close.
_WEEK = {"retention.ms": str(7 * 24 * _HOUR_MS), "segment.ms": str(12 * _HOUR_MS)}
_SMALL_SEGMENTS = {"segment.bytes": str(128 * MIB)}
_WAY_FORWARD = "stop every role and run `headrace move --to-prefix NEW --partitions N` (docs/operations.md)"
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
class _Settings:
    required: Mapping[str, str]  # results would be wrong without these
    initial: Mapping[str, str] = field(default_factory=dict)  # an operator may change these


_EVENTS = _Settings({"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}, _WEEK)
_SHUFFLE = _Settings({"cleanup.policy": "delete"}, _WEEK | _SMALL_SEGMENTS)
_CHANGELOG = _Settings(
    {"cleanup.policy": "compact"},
    {
        "retention.ms": "-1",
        "delete.retention.ms": str(24 * _HOUR_MS),
        # Tombstones are too small to set off a compaction, so a deleted query's state would stay.
        "max.compaction.lag.ms": str(24 * _HOUR_MS),
        # Kafka compacts only closed segments.
        **_SMALL_SEGMENTS,
        "segment.ms": str(_HOUR_MS),
    },
)
_CATALOG = _Settings({"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"})
_INSTALLATION = _Settings({**_CATALOG.required, "message.timestamp.type": "LogAppendTime"})
# A gateway must read its own claim, and all before it, as they were written.
_CURSORS = _Settings(
    {"cleanup.policy": "compact"}, {"min.compaction.lag.ms": str(_HOUR_MS), "segment.ms": str(_HOUR_MS)}
)
# It has to outlast the records of the `rejected` topics.
_RESENDS = _Settings({"cleanup.policy": "delete"}, {"retention.ms": str(30 * 24 * _HOUR_MS)})
_OUTPUT = _Settings({"message.timestamp.type": "CreateTime"}, {"cleanup.policy": "delete", **_WEEK})
# Its policy includes "delete" for a moment while it is emptied, so that is not required, and no retention applies.
_ENTITIES = _Settings(
    {"retention.ms": "-1", "retention.bytes": "-1"},
    {"cleanup.policy": "compact", "max.compaction.lag.ms": str(7 * 24 * _HOUR_MS), **_SMALL_SEGMENTS},
)


def ensure_topics(cluster: Cluster, partitions: int | None) -> int:
    """Make the installation's own topics ready, and give their partition count. Processes may race here.

    None accepts the count that exists. Raises `Refusal` for a topic that is set up wrongly, and `Unavailable`.
    """
    if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
        raise Refusal(f"the partition count must be from 1 to {MAX_PARTITIONS}, not {partitions}")
    topics = cluster.topics
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({topics.installation: _INSTALLATION}, 1)
        with _needing("Read", topics.installation):
            installation = read_installation(cluster)
        installation = installation or _found(cluster, admin, partitions)
        require_complete(cluster, installation)
        if partitions not in (None, installation.partitions):
            raise Refusal(
                f"the installation {topics.prefix} has {installation.partitions} partitions, but {partitions} are "
                f"expected. Leave --partitions out, or {_WAY_FORWARD}"
            )
        _ensure_own(admin, topics, installation.partitions)
    return installation.partitions


def _found(cluster: Cluster, admin: "_Admin", partitions: int | None) -> Installation:
    topics = cluster.topics
    # Whoever creates the events topic decides the count for all.
    admin.create({topics.events: _EVENTS}, partitions or DEFAULT_PARTITIONS)
    found = admin.partition_count(topics.events)
    if found > MAX_PARTITIONS:
        raise Refusal(f"topic {topics.events} has {found} partitions; the limit is {MAX_PARTITIONS}")
    _ensure_own(admin, topics, partitions or found)
    with _needing("Write", topics.installation):
        record_installation(cluster, founded := Installation(found, "founded"))
    return read_installation(cluster) or founded  # a rebuild may have come first


def _ensure_own(admin: "_Admin", topics: Topics, partitions: int) -> None:
    admin.ensure(dict(zip(topics.partitioned, (_EVENTS, _SHUFFLE, _CHANGELOG), strict=True)), partitions)
    admin.ensure({topics.catalog: _CATALOG}, 1)
    counts = admin.partition_counts()
    for name in (topics.cursors, topics.resends):  # which a gateway makes when it needs them
        _require_count(name, counts.get(name, 1), 1)


def _require_count(topic: str, found: int, expected: int) -> None:
    if found != expected:
        raise Refusal(
            f"topic {topic} has {found} partitions, but {expected} are expected. State cannot follow a count that is "
            f"changed in Kafka: {_WAY_FORWARD}"
        )


def ensure_installation_topic(cluster: Cluster) -> None:
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.installation: _INSTALLATION}, 1)


def remake_own_topics(cluster: Cluster, partitions: int, doomed: list[str]) -> None:
    """For a rebuild, which first deletes what an earlier attempt has left."""
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        admin.delete(doomed)
        _ensure_own(admin, cluster.topics, partitions)


def existing_topics(cluster: Cluster) -> dict[str, int]:
    """With their partition counts."""
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        return admin.partition_counts()


def ensure_app_topics(cluster: Cluster, partitions: int, app: str, queries: Iterable[str]) -> None:
    """Make ready the app's `rejected` topic and the result topics of these queries."""
    names = [cluster.topics.rejected(app), *(cluster.topics.results(app, query) for query in queries)]
    with _administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure(dict.fromkeys(names, _OUTPUT), partitions)


def ensure_cursors_topic(cluster: Cluster) -> None:
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.cursors: _CURSORS}, 1)


def ensure_rejected_topics(cluster: Cluster, partitions: int, app: str) -> None:
    with _administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.rejected(app): _OUTPUT}, partitions)
        admin.ensure({cluster.topics.resends: _RESENDS}, 1)


def ensure_entities_topic(cluster: Cluster, partitions: int, app: str) -> None:
    with _administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.entities(app): _ENTITIES, cluster.topics.rejected(app): _OUTPUT}, partitions)


def ensure_scores_topic(cluster: Cluster, partitions: int, app: str) -> None:
    with _administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure(dict.fromkeys([cluster.topics.scores(app), cluster.topics.rejected(app)], _OUTPUT), partitions)


def empty_app_topics(cluster: Cluster, app: str) -> None:
    """The topics stay, because a worker's producer does not survive the deletion of one that it has written to."""
    topics = cluster.topics
    is_results = re.compile(re.escape(topics.results(app, "")) + NAME_PATTERN).fullmatch
    with _administer(cluster, _START_TIMEOUT_S) as admin:
        for name, partitions in admin.partition_counts().items():
            if name == topics.entities(app):
                admin.set_policy(name, "compact,delete")  # Kafka deletes no records of a topic that is only compacted
                try:
                    admin.empty(name, partitions)
                finally:
                    admin.set_policy(name, "compact")
            elif name in (topics.rejected(app), topics.scores(app)) or is_results(name):
                admin.empty(name, partitions)


class _Admin:
    def __init__(self, cluster: Cluster, timeout_s: float) -> None:
        self._client = logged_in(cluster, timeout_s)
        self._timeout_s = timeout_s

    def ensure(self, topics: Mapping[str, _Settings], partitions: int) -> None:
        self.create(topics, partitions)
        for name, settings in topics.items():
            self.verify(name, settings, partitions)

    def create(self, topics: Mapping[str, _Settings], partitions: int) -> None:
        metadata = self._client.list_topics(timeout=self._timeout_s)
        replicas = min(3, len(metadata.brokers))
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
                with _needing("Describe and Create", name):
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
                with _needing("Describe", name):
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
        with _needing("AlterConfigs", name):
            self._client.incremental_alter_configs([resource], request_timeout=self._timeout_s)[resource].result()

    def empty(self, name: str, partitions: int) -> None:
        """Waits for the topic's policy to allow it, since brokers learn of a setting a moment after its change."""
        deadline = time.monotonic() + self._timeout_s
        ends = [TopicPartition(name, partition, OFFSET_END) for partition in range(partitions)]
        while True:
            try:
                for deletion in self._client.delete_records(ends, request_timeout=self._timeout_s).values():
                    with _needing("Delete", name):
                        deletion.result()
                return
            except KafkaException as error:
                if error.args[0].code() != KafkaError.POLICY_VIOLATION or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def verify(self, name: str, settings: _Settings, partitions: int) -> None:
        _require_count(name, self.partition_count(name), partitions)
        resource = ConfigResource(ResourceType.TOPIC, name)
        with _needing("DescribeConfigs", name):
            config = self._client.describe_configs([resource], request_timeout=self._timeout_s)[resource].result()
        for setting, wanted in settings.required.items():
            if config[setting].value != wanted:
                raise Refusal(f"topic {name} has {setting}={config[setting].value}, but it must be {wanted}")
        largest = int(config["max.message.bytes"].value)
        if largest < MAX_RECORD_BYTES:
            raise Refusal(f"topic {name} has max.message.bytes={largest}, but it must be at least {MAX_RECORD_BYTES}")


@contextmanager
def _needing(operation: str, topic: str) -> Iterator[None]:
    """Kafka's own refusal names neither."""
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Refusal(f"Kafka's ACLs do not allow this user {operation} on topic {topic}") from None
        raise


@contextmanager
def _administer(cluster: Cluster, timeout_s: float) -> Iterator[_Admin]:
    with kafka_errors(cluster):
        yield _Admin(cluster, timeout_s)


@contextmanager
def kafka_errors(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() in _PERMANENT_ERRORS:
            raise Refusal(f"Kafka refused to set up a topic: {error.str()}") from None
        raise Unavailable(f"Kafka at {cluster.bootstrap} did not answer: {error.str()}") from None
