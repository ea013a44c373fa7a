"""Brings a partition's disk up to the end of its changelog. Everything here blocks."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType

from processors.entities.recovery import with_indexes
from processors.runtime.clock import now_ms
from processors.runtime.disk import DiskMark, RocksDisk
from schemas.cluster import Cluster

log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_REPORT_S = 10
_RECORDS_PER_WRITE = 200


@dataclass(frozen=True)
class Changelog:
    id: str
    tombstones_kept_ms: int


def describe_changelog(cluster: Cluster) -> Changelog:
    admin, topic = cluster.admin(log), cluster.topics.changelog
    admin.list_topics(topic, timeout=_TIMEOUT_S)
    description = admin.describe_topics(TopicCollection([topic]), request_timeout=_TIMEOUT_S)[topic].result()
    resource = ConfigResource(ResourceType.TOPIC, topic)
    config = admin.describe_configs([resource], request_timeout=_TIMEOUT_S)[resource].result()
    return Changelog(str(description.topic_id), int(config["delete.retention.ms"].value))


def restore(cluster: Cluster, changelog: Changelog, partition: int, disk: RocksDisk, stop: threading.Event) -> None:
    """Earlier owners must have been fenced: that ends their transactions, so the log's end is final."""
    topic = cluster.topics.changelog
    with closing(_reader(cluster)) as reader:
        started_ms = now_ms()
        _, end = reader.get_watermark_offsets(TopicPartition(topic, partition), timeout=_TIMEOUT_S)
        mark = disk.mark
        if mark is None or not _can_catch_up(mark, changelog, end):
            if mark is not None:
                log.warning("partition %d: the disk cannot catch up with the changelog, so it starts empty", partition)
            disk.wipe(mark := DiskMark(changelog.id, 0, started_ms))
        if mark.offset == end:
            return
        reader.assign([TopicPartition(topic, partition, mark.offset)])
        report_at = time.monotonic() + _REPORT_S
        position = mark.offset
        while position < end and not stop.is_set():
            writes: dict[bytes, bytes | None] = {}
            for message in reader.consume(_RECORDS_PER_WRITE, 0.02):
                if (error := message.error()) is None:
                    writes[message.key() or b""] = message.value()
                    position = (message.offset() or 0) + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    position = message.offset() or 0
                else:
                    raise KafkaException(error)
            current_at_ms = started_ms if position >= end else mark.current_at_ms
            disk.write(with_indexes(disk, writes), DiskMark(changelog.id, position, current_at_ms))
            if time.monotonic() > report_at:
                log.info("partition %d: restored up to offset %d of %d", partition, position, end)
                report_at += _REPORT_S


def _can_catch_up(mark: DiskMark, changelog: Changelog, end: int) -> bool:
    if mark.changelog_id != changelog.id or mark.offset > end:
        return False
    # Compaction may have removed tombstones that an old disk needs. Half of their time is left for the restore.
    lacks_only_a_marker = end - mark.offset <= 1
    return lacks_only_a_marker or now_ms() - mark.current_at_ms < changelog.tombstones_kept_ms / 2


def _reader(cluster: Cluster) -> Consumer:
    return cluster.reader(
        log,
        {
            "auto.offset.reset": "error",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 8192,
        },
    )
