"""The topics that a rebuild fills. No role starts on them before `finish`. Everything here blocks."""

from collections.abc import Iterable, Iterator

from processors.effects import Effects
from processors.partition.checkpoint import Commit
from processors.runtime.transactions import Writer
from processors.state.packing import decode, encode
from processors.state.store import Changes, Items
from schemas.catalog import Change
from schemas.cluster import Cluster
from schemas.installation import Installation
from schemas.limits import MIB
from schemas.wire import pack
from services import kafka_admin
from services.failure import Failure
from services.installation import read_installation, record_installation
from services.kafka_writer import append_records
from services.moving.outputs import Outputs
from services.moving.scratch import ScratchDisk

_COMMIT_BYTES = 8 * MIB


class Target:
    """`entities` is for the latest record of each entity."""

    def __init__(self, cluster: Cluster, partitions: int, outputs: Outputs, entities: ScratchDisk) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._outputs = outputs
        self._entities = entities
        self._writers: list[Writer] = []

    def begin(self) -> int:
        """Make the topics, in place of those of an unfinished attempt. Gives the broker's time."""
        cluster, topics = self._cluster, self._cluster.topics
        names = {*topics.partitioned, topics.catalog, topics.cursors, topics.resends, *self._outputs.names(topics)}
        existing = kafka_admin.existing_topics(cluster)
        installation = read_installation(cluster) if topics.installation in existing else None
        in_the_way = sorted(names & existing.keys())
        if installation.phase != "rebuilding" if installation else in_the_way:
            raise Failure(
                f"the prefix {topics.prefix} is in use on Kafka at {cluster.bootstrap}, which has the topic "
                f"{topics.installation if installation else in_the_way[0]}. Choose another, or an empty Kafka"
            )
        kafka_admin.ensure_installation_topic(cluster)
        now_ms = record_installation(cluster, Installation(self._partitions, "rebuilding"))
        kafka_admin.remake_own_topics(cluster, self._partitions, in_the_way)
        self._outputs.ensure(cluster, self._partitions)
        self._writers = [Writer(cluster, number) for number in range(self._partitions)]
        for writer in self._writers:
            writer.fence()
        return now_ms

    def publish(self, number: int, effects: Effects) -> None:
        self._writers[number].commit(Commit(effects, Changes(), 0, 0))

    def note_entities(self, number: int, effects: Effects) -> None:
        latest = {
            number.to_bytes(2) + encode((app, key)): text and encode((at, text))
            for app, changes in effects.entities.items()
            for at, key, text in changes
        }
        if latest:
            self._entities.save(Changes(writes=latest))

    def store(self, number: int, disk: ScratchDisk) -> None:
        """Write a partition's final state and entities."""
        for piece in _pieces(disk.durable()):
            self._writers[number].commit(Commit(Effects(), Changes(writes=dict(piece)), 0, 0))
        prefix = number.to_bytes(2)
        for piece in _pieces(self._entities.scan(prefix, (number + 1).to_bytes(2))):
            effects = Effects(rows=len(piece))
            for name, packed in piece:
                (app, key), (at, text) = decode(name.removeprefix(prefix)), decode(packed)
                effects.entities[app].append((at, key, text))
            self.publish(number, effects)

    def finish(self, changes: Iterable[Change], logs: list[str]) -> None:
        append_records(self._cluster, self._cluster.topics.catalog, map(pack, changes))
        record_installation(self._cluster, Installation(self._partitions, "rebuilt", logs))


def _pieces(items: Items) -> Iterator[list[tuple[bytes, bytes]]]:
    piece, size = [], 0
    for key, value in items:
        piece.append((key, value))
        size += len(key) + len(value)
        if size >= _COMMIT_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
