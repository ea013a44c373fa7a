"""Brings a partition's disk up to the end of its changelog. Everything here blocks."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType

from processors.entities.recovery import with_indexes
from processors.runtime.clock import now_ms
from processors.runtime.disk import DiskMark, RocksDisk
from processors.state.store import Changes
from schemas.cluster import Cluster
from schemas.limits import MIB
from schemas.metrics import worker as metrics
from schemas.topics import STATE_KEY

log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_REPORT_S = 5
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


@dataclass(frozen=True)
class End:
    """Where a partition's committed records ended at some moment."""

    partition: int
    offset: int
    at_ms: int


class Progress:
    """Shows in the log and the metrics how far a disk is behind its changelog."""

    def __init__(self, partition: int, role: str) -> None:
        self.bytes = 0
        self._partition = partition
        self._role = role
        self._report_at: float | None = None

    def note(self, position: int, end: int) -> None:
        metrics.CHANGELOG_LAG.labels(self._partition, self._role).set(max(end - position, 0))
        if position >= end:
            self._report_at = None
        elif self._report_at is None:
            self._report_at = time.monotonic() + _REPORT_S
        elif time.monotonic() > self._report_at:
            self._report_at = time.monotonic() + _REPORT_S
            log.info(
                "partition %d: the %s has restored %d MiB, up to offset %d of %d",
                *(self._partition, self._role, self.bytes // MIB, position, end),
            )

    def close(self) -> None:
        metrics.CHANGELOG_LAG.remove(self._partition, self._role)


class ChangelogReader:
    """Reads one partition at a time."""

    def __init__(self, cluster: Cluster, changelog: Changelog) -> None:
        self._topic = cluster.topics.changelog
        self._changelog = changelog
        self._consumer = _reader(cluster)

    def close(self) -> None:
        self._consumer.close()

    def end(self, partition: int) -> End:
        asked_ms = now_ms()
        _, offset = self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), timeout=_TIMEOUT_S)
        return End(partition, offset, asked_ms)

    def catch_up(self, disk: RocksDisk, end: End, progress: Progress, interrupted: Callable[[], bool]) -> bool:
        """Says whether the disk got to the log's end, which may have moved on, and so holds only whole commits."""
        mark, identity = disk.mark, self._changelog.id
        if mark is None or not _can_catch_up(mark, self._changelog, end.offset):
            if mark is not None:
                log.warning(
                    "partition %d: the disk cannot catch up with the changelog, so it starts empty", end.partition
                )
            disk.wipe(mark := DiskMark(identity, 0, end.at_ms))
        position = mark.offset
        progress.note(position, end.offset)
        if position == end.offset:
            disk.write(Changes(), DiskMark(identity, position, end.at_ms))
            return True
        self._consumer.assign([TopicPartition(self._topic, end.partition, position)])
        try:
            finished = False
            while not (finished or interrupted()):
                writes, position, at_end = self._next_writes(position)
                finished = at_end and position >= end.offset
                current_at_ms = end.at_ms if position >= end.offset else mark.current_at_ms
                disk.write(with_indexes(disk, writes), DiskMark(identity, position, current_at_ms))
                progress.bytes += sum(map(len, filter(None, writes.values())))
                metrics.RESTORED.inc(len(writes))
                progress.note(position, end.offset)
                if at_end and not finished:  # a broker that has just become the leader may know less
                    self._consumer.seek(TopicPartition(self._topic, end.partition, position))
            return finished
        finally:
            self._consumer.unassign()

    def _next_writes(self, position: int) -> tuple[dict[bytes, bytes | None], int, bool]:
        """With the position after them, and whether the log ended there."""
        writes: dict[bytes, bytes | None] = {}
        for message in self._consumer.consume(_RECORDS_PER_WRITE, 0.02):
            if (error := message.error()) is None:
                if (key := message.key() or b"").startswith(STATE_KEY):
                    writes[key[len(STATE_KEY) :]] = message.value()
                else:
                    log.error(
                        "partition %d: skipping the stray record at offset %d of the changelog",
                        *(message.partition(), message.offset()),
                    )
                position = (message.offset() or 0) + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                return writes, message.offset() or 0, True
            else:
                raise KafkaException(error)
        return writes, position, False


def restore(cluster: Cluster, changelog: Changelog, partition: int, disk: RocksDisk, stop: threading.Event) -> None:
    """Earlier owners must have been fenced: that ends their transactions, so the log's end is final."""
    with closing(ChangelogReader(cluster, changelog)) as reader, closing(Progress(partition, "owner")) as progress:
        reader.catch_up(disk, reader.end(partition), progress, stop.is_set)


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
