"""Checks a role's ACLs as it starts. A client that lacks one would otherwise wait, or fail much later."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation

from schemas.cluster import Cluster
from schemas.errors import Refusal
from services.kafka_access import logged_in

_TIMEOUT_S = 15.0
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)

Needs = Mapping[str, list[str]]  # operations, by the name of a topic or group


def check_gateway_rights(cluster: Cluster) -> None:
    names = cluster.topics
    topics = {names.events: ["Write"], names.catalog: ["Read", "Write"]}
    _check(cluster, topics, {names.worker_group: ["Describe"]})


def check_worker_rights(cluster: Cluster) -> None:
    """Kafka cannot be asked about a transactional id, but it refuses one at once."""
    names = cluster.topics
    topics = {name: ["Read", "Write"] for name in (names.events, names.shuffle, names.changelog, names.catalog)}
    _check(cluster, topics, {names.worker_group: ["Read"]})


def check_archiver_rights(cluster: Cluster, group: str) -> None:
    _check(cluster, {cluster.topics.events: ["Read"]}, {group: ["Read"]})


def _check(cluster: Cluster, topics: Needs, groups: Needs) -> None:
    """The topics have to exist."""
    if cluster.security.protocol == "PLAINTEXT":
        return
    groups = {**groups, cluster.topics.reader_group: ["Describe"]}
    client = logged_in(cluster, _TIMEOUT_S)
    options: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": _TIMEOUT_S}
    answers = (
        ("topic", topics, client.describe_topics(TopicCollection(list(topics)), **options)),
        ("group", groups, client.describe_consumer_groups(list(groups), **options)),
    )
    lacking = [
        f"{operation} on {kind} {name}"
        for kind, needs, descriptions in answers
        for name, operations in needs.items()
        for operation in operations
        if _is_denied(descriptions[name], operation)
    ]
    if lacking:
        raise Refusal(f"Kafka's ACLs do not allow this user {', '.join(lacking)}")


def _is_denied(description: Future[Any], operation: str) -> bool:
    """False if Kafka does not say, as while a coordinator moves."""
    try:
        allowed = description.result().authorized_operations
    except KafkaException as error:
        return error.args[0].code() in _DENIED
    return bool(allowed) and AclOperation[operation.upper()] not in allowed
