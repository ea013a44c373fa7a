"""Feeds this archiver's partitions from Kafka to their writers, and outlasts every failure of the archive."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from schemas.cluster import Cluster
from schemas.errors import UnknownFormat
from schemas.limits import MIB
from schemas.metrics import archiver as metrics
from services.archive.group import Group
from services.archive.label import ensure_archive
from services.archive.layout import Source
from services.archive.store import Store, open_store
from services.archive.writer import Overtaken, PartitionWriter
from services.failure import Failure

log = logging.getLogger(__name__)

_ROUND_S = 1.0
_ROUND_BYTES = 32 * MIB
_POLL_S = 0.1
_RECORDS_PER_POLL = 64
_IDLE_CHECK_S = 5  # how soon a partition without input notices a restore
_COMPLAINT_S = 30
_SAVING_THREADS = 8


class Archiver:
    """Works in rounds: read for a second, then save. A partition that cannot be saved is not read until it can."""

    def __init__(self, cluster: Cluster, group: Group, address: str) -> None:
        self._topic = cluster.topics.events
        self._group = group
        self._address = address
        self._store: Store | None = None
        self._log_id = ""
        self._writers: dict[int, PartitionWriter] = {}
        self._reading: set[int] = set()
        self._trouble: str | None = None
        self._complain_at = self._check_idle_at = 0.0
        self._threads = ThreadPoolExecutor(_SAVING_THREADS)
        self._reader = cluster.reader(
            log,
            {
                "enable.partition.eof": False,
                "auto.offset.reset": "error",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 10,
                "fetch.max.bytes": 9 * MIB,
                "queued.max.messages.kbytes": 8192,
            },
        )

    @property
    def obstacle(self) -> str | None:
        """Why it is not ready."""
        partitions = self._group.partitions
        if partitions is None:
            return self._trouble or "it has not joined its group yet"
        return self._trouble or (None if partitions <= self._reading else "it is opening its partitions")

    def run(self, stopping: threading.Event) -> None:
        """The last round takes what has come before the stop."""
        while not stopping.is_set():
            self._read(stopping)
            self._settle()
        self._read(stopping)
        self._settle()

    def _read(self, stopping: threading.Event) -> None:
        deadline = time.monotonic() + _ROUND_S
        while time.monotonic() < deadline and sum(self._writers[p].unsaved_bytes for p in self._reading) < _ROUND_BYTES:
            messages = self._reader.consume(_RECORDS_PER_POLL, _POLL_S)
            for message in messages:
                self._take(message)
            newly_assigned = any(partition not in self._writers for partition in self._group.partitions or ())
            if (newly_assigned and not self._trouble) or (stopping.is_set() and not messages):
                return

    def _take(self, message: Message) -> None:
        partition = message.partition() or 0
        if (error := message.error()) is None:
            if partition in self._reading:
                self._writers[partition].take(message.offset() or 0, message.timestamp()[1], message.value())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._stop_reading(partition)
        elif error.fatal():
            raise KafkaException(error)
        else:
            log.warning("%s", error.str())

    def _settle(self) -> None:
        try:
            self._save_all()
        except (OSError, Failure, KafkaException, UnknownFormat) as error:
            metrics.FAILURES.inc()
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error) or repr(error)
            if self._trouble is None or time.monotonic() > self._complain_at:
                log.error("cannot archive, and will keep trying; the events wait in Kafka: %s", cause)
                self._complain_at = time.monotonic() + _COMPLAINT_S
            self._trouble = cause
            for partition in [p for p in self._reading if self._writers[p].unsaved_bytes]:
                self._stop_reading(partition)
        else:
            if self._trouble is not None:
                log.info("archiving again")
            self._trouble = None

    def _save_all(self) -> None:
        partitions = self._group.partitions or frozenset()
        # Asked after reading, so that a new topic's records are never filed under the old one.
        log_id = self._group.log_id()
        for partition in list(self._writers):
            if partition not in partitions or log_id != self._log_id:
                self._close(partition)
        self._log_id = log_id
        if self._store is None:
            # Only at the start: an archive that vanishes later is a lost mount, or is about to be restored.
            ensure_archive(store := open_store(self._address))
            self._store = store
        if check_idle := self._trouble is not None or time.monotonic() > self._check_idle_at:
            self._check_idle_at = time.monotonic() + _IDLE_CHECK_S
        saves = {p: self._threads.submit(self._save, self._store, p, check_idle) for p in partitions}
        errors = []
        for partition, save in saves.items():
            error = save.exception()
            if isinstance(error, Overtaken):
                log.info("partition %d: the checkpoint was moved by someone else; going on from there", partition)
                self._close(partition)
            elif error is not None:
                errors.append(error)
            elif partition not in self._reading:
                self._reader.incremental_assign(
                    [TopicPartition(self._topic, partition, self._writers[partition].offset)]
                )
                self._reading.add(partition)
        self._group.publish({partition: writer.saved.offset for partition, writer in self._writers.items()})
        if errors:
            raise errors[0]

    def _save(self, store: Store, partition: int, even_if_idle: bool) -> None:
        if partition not in self._writers:
            self._writers[partition] = PartitionWriter(store, Source(self._log_id, partition))
        writer = self._writers[partition]
        if partition not in self._reading:
            self._find_place(partition, writer)
        if writer.has_work or even_if_idle:
            writer.save()

    def _find_place(self, partition: int, writer: PartitionWriter) -> None:
        first, end = self._group.bounds(partition)
        if writer.offset < first:
            if first > writer.taken:
                metrics.EXPIRED.inc(first - writer.taken)
                loss = (
                    "partition %d: Kafka deleted offsets %d to %d before they were read: the archive LACKS their events"
                )
                log.error(loss, partition, writer.taken, first - 1)
            writer.jump_to(max(first, writer.taken))
            return
        # Offsets are used again if Kafka loses its last records, as one node may in a power cut.
        later = self._group.first_offset_after(partition, writer.at)
        if (place := end if later is None else later) < writer.taken:
            log.error("partition %d: Kafka has lost records up to offset %d that are archived", partition, writer.taken)
            writer.jump_to(place)

    def _stop_reading(self, partition: int) -> None:
        if partition in self._reading:
            self._reading.remove(partition)
            self._reader.incremental_unassign([TopicPartition(self._topic, partition)])

    def _close(self, partition: int) -> None:
        self._stop_reading(partition)
        del self._writers[partition]
