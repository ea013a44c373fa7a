from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from schemas.cluster import Cluster
from schemas.errors import Refusal
from schemas.limits import MAX_RECORD_BYTES
from services.kafka_admin import ensure_app_topics, ensure_topics

WEEK = str(7 * 24 * 3600 * 1000)


def describe(cluster: Cluster, topic: str) -> dict[str, object]:
    admin = AdminClient(cluster.client_config())
    (reply,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    settings = {name: entry.value for name, entry in reply.result().items()}
    return settings | {"partitions": len(admin.list_topics(topic).topics[topic].partitions)}


def test_each_topic_gets_its_settings(cluster: Cluster) -> None:
    assert ensure_topics(cluster, None) == 8
    ensure_app_topics(cluster, 8, "shop", ["totals"])
    topics = cluster.topics
    output = {"partitions": 8, "message.timestamp.type": "CreateTime", "retention.ms": WEEK}
    expected = {
        topics.events: {"partitions": 8, "message.timestamp.type": "LogAppendTime", "retention.ms": WEEK},
        topics.shuffle: {"partitions": 8, "retention.ms": WEEK},
        topics.changelog: {"partitions": 8, "cleanup.policy": "compact", "delete.retention.ms": "86400000"},
        topics.catalog: {"partitions": 1, "cleanup.policy": "delete", "retention.ms": "-1"},
        topics.results("shop", "totals"): output,
        topics.rejected("shop"): output,
    }
    for topic, settings in expected.items():
        assert describe(cluster, topic).items() >= (settings | {"max.message.bytes": str(MAX_RECORD_BYTES)}).items()


def test_racing_processes_agree_on_the_count(cluster: Cluster) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ensure_topics, [cluster] * 4, [3] * 4)) == [3] * 4
    assert ensure_topics(cluster, None) == 3
    with pytest.raises(Refusal, match="has 3 partitions, but 5 are expected"):
        ensure_topics(cluster, 5)


@pytest.mark.parametrize(
    ("topic", "partitions", "config", "cause"),
    [
        ("events", 2, {}, "message.timestamp.type=CreateTime"),
        ("events", 2, {"message.timestamp.type": "LogAppendTime", "max.message.bytes": "1000"}, "max.message.bytes"),
        ("shuffle", 3, {}, "3 partitions"),
        ("changelog", 2, {"cleanup.policy": "compact,delete"}, "cleanup.policy"),
        ("catalog", 1, {}, "retention.ms"),
    ],
)
def test_a_topic_that_is_set_up_wrongly_is_refused(
    cluster: Cluster, topic: str, partitions: int, config: dict[str, str], cause: str
) -> None:
    name = getattr(cluster.topics, topic)
    admin = AdminClient(cluster.client_config())
    admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
    with pytest.raises(Refusal, match=f"{name} has .*{cause}"):
        ensure_topics(cluster, 2)


@pytest.mark.parametrize("partitions", [0, 257])
def test_the_partition_count_is_limited(cluster: Cluster, partitions: int) -> None:
    with pytest.raises(Refusal, match="from 1 to 256"):
        ensure_topics(cluster, partitions)
