"""The archivers' consumer group. It shares out the partitions and shows the lag; positions come from the archive."""

import hashlib
import logging
from collections.abc import Mapping

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient

from schemas.cluster import Cluster

log = logging.getLogger(__name__)

TIMEOUT_S = 5


class Group:
    """Its member fetches nothing, and is polled apart from the writing, so a slow disk does not cost it its place."""

    def __init__(self, cluster: Cluster, name: str, instance: str | None, session_timeout_ms: int) -> None:
        self.partitions: frozenset[int] | None = None  # None until it has joined
        self._topic = cluster.topics.events
        self._admin = cluster.admin(log)
        self._member = cluster.consumer(
            log,
            name,
            ({"group.instance.id": instance} if instance else {})
            | {
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": session_timeout_ms,
                "heartbeat.interval.ms": min(1000, session_timeout_ms // 3),
            },
        )
        self._member.subscribe([self._topic], on_assign=self._gain, on_revoke=self._lose)

    def poll(self) -> None:
        message = self._member.poll(0)
        if message is not None and (error := message.error()) is not None:
            if error.fatal():
                raise KafkaException(error)
            log.warning("%s", error.str())

    def leave(self) -> None:
        self._member.close()

    def publish(self, offsets: Mapping[int, int]) -> None:
        if offsets:
            places = [TopicPartition(self._topic, partition, offset) for partition, offset in offsets.items()]
            self._member.commit(offsets=places, asynchronous=True)

    def lags(self) -> dict[int, int]:
        """As Kafka's tools count them, so they are right even while the archive cannot be read."""
        places = [TopicPartition(self._topic, partition) for partition in self.partitions or ()]
        lags = {}
        for place in self._member.committed(places, timeout=TIMEOUT_S) if places else ():
            first, end = self.bounds(place.partition)
            lags[place.partition] = max(end - max(place.offset, first), 0)
        return lags

    def bounds(self, partition: int) -> tuple[int, int]:
        return self._member.get_watermark_offsets(TopicPartition(self._topic, partition), timeout=TIMEOUT_S)

    def first_offset_after(self, partition: int, at: int) -> int | None:
        (found,) = self._member.offsets_for_times([TopicPartition(self._topic, partition, at + 1)], timeout=TIMEOUT_S)
        return found.offset if found.offset >= 0 else None

    def log_id(self) -> str:
        return log_id(self._admin, self._topic)

    def _gain(self, member: Consumer, places: list[TopicPartition]) -> None:
        member.incremental_assign([TopicPartition(self._topic, place.partition, OFFSET_END) for place in places])
        member.pause(places)
        self.partitions = (self.partitions or frozenset()) | {place.partition for place in places}

    def _lose(self, member: Consumer, places: list[TopicPartition]) -> None:
        self.partitions = (self.partitions or frozenset()) - {place.partition for place in places}


def log_id(admin: AdminClient, topic: str) -> str:
    """Differs for a topic that was made anew under the same name."""
    admin.list_topics(topic, timeout=TIMEOUT_S)  # or the client would wait for one broker, even if that is gone
    described = admin.describe_topics(TopicCollection([topic]), request_timeout=TIMEOUT_S)
    return hashlib.sha256(str(described[topic].result().topic_id).encode()).hexdigest()[:12]
