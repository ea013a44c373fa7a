"""The stopped installation that a move starts from. Nothing here changes its topics, and everything blocks."""

import logging
from contextlib import suppress
from itertools import islice

from confluent_kafka import ConsumerGroupTopicPartitions

from schemas.cluster import Cluster
from schemas.limits import MIB
from schemas.topics import AT_HEADER
from services.archive.label import require_archive
from services.archive.layout import Source
from services.archive.store import Store
from services.archive.writer import Overtaken, PartitionWriter
from services.failure import Failure
from services.kafka_admin import existing_topics
from services.kafka_reader import Reader
from services.moving.export import take_export
from services.moving.outputs import Outputs
from services.moving.published import Published
from services.moving.rebuilding import archive_ends

_log = logging.getLogger(__name__)

_TIMEOUT_S = 30
_SAVE_BYTES = 32 * MIB
_IN_FLIGHT_MS = 15_000  # longer than shuffles and event time's clocks hold back a row whose input has been read


class OldInstallation:
    def __init__(self, cluster: Cluster, reader: Reader, store: Store) -> None:
        self._topics = cluster.topics
        self._reader = reader
        self._store = store
        self._admin = cluster.admin(_log)
        self.export = take_export(cluster)
        self._cluster = cluster
        self._ends = self._input_ends()

    def require_stopped(self) -> None:
        """A gateway cannot be seen, but what it writes can."""
        group = self._topics.worker_group
        if self._admin.describe_consumer_groups([group], request_timeout=_TIMEOUT_S)[group].result().members:
            raise Failure(
                f"workers of {self._topics.prefix} are running. Stop every role first; "
                "a worker that was killed counts until its session times out"
            )
        if self._input_ends() != self._ends or take_export(self._cluster) != self.export:
            raise Failure(
                f"{self._topics.prefix} took events or changes during the move, which is left unfinished. "
                "Stop its gateways, and run the command again"
            )

    def finish_archive(self) -> None:
        """Add what the archivers had not read when they stopped."""
        require_archive(self._store)
        for partition in range(self.export.partitions):
            while True:
                with suppress(Overtaken):  # by an archiver that still runs
                    self._archive(partition)
                    break

    def published(self) -> Published:
        published = Published(self._topics, self._worked_until() - _IN_FLIGHT_MS)
        counts = existing_topics(self._cluster)
        for topic in Outputs(self.export.history().current, self._store).feeds(self._topics):
            for partition in range(counts.get(topic, 0)):
                # From earlier still, as a row on event time may have been made sooner than it will be now.
                for message in self._reader.records_since(topic, partition, published.until - _IN_FLIGHT_MS):
                    dated = dict(message.headers() or ()).get(AT_HEADER)
                    published.count(topic, int(dated or message.timestamp()[1]), message.key())
        return published

    def _input_ends(self) -> list[int]:
        return [self._reader.bounds(self._topics.events, number)[1] for number in range(self.export.partitions)]

    def _archive(self, partition: int) -> None:
        writer = PartitionWriter(self._store, Source(self.export.logs[-1], partition))
        first, end = self._reader.bounds(self._topics.events, partition)
        if first > writer.taken:
            raise Failure(
                f"{self._store.root} lacks offsets {writer.taken} to {first - 1} of partition {partition}, which Kafka "
                "has deleted, so a move would lose their events. If this is the right archive, `headrace catalog "
                "export` and `headrace rebuild` go on without them"
            )
        if writer.offset < first:
            writer.jump_to(writer.taken)
        if writer.taken < end:
            for message in self._reader.records(self._topics.events, partition, writer.offset):
                writer.take(message.offset() or 0, message.timestamp()[1], message.value())
                if writer.unsaved_bytes >= _SAVE_BYTES:
                    writer.save()
        writer.save()

    def _worked_until(self) -> int:
        """The workers ran at least until this time, and had read all the input before it."""
        topic, group = self._topics.events, self._topics.worker_group
        listing = self._admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group)], request_timeout=_TIMEOUT_S
        )
        positions = {
            each.partition: each.offset for each in listing[group].result().topic_partitions if each.topic == topic
        }
        read, unread = list[int](), list[int]()
        for partition in range(self.export.partitions):
            position, (first, _) = positions.get(partition, 0), self._reader.bounds(topic, partition)
            for message in islice(self._reader.records(topic, partition, max(position - 1, first)), 2):
                (read if (message.offset() or 0) < position else unread).append(message.timestamp()[1])
        return min([max(read or archive_ends(self._store, self.export).values(), default=0), *unread])
