"""Writes a partition's results, parcels and changelog in one Kafka transaction. Everything here blocks."""

import logging
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, Message

from processors.effects import Results
from processors.partition.checkpoint import Commit
from schemas.cluster import Cluster
from schemas.topics import AT_HEADER, ENTERING, LEAVING, ROW_HEADER, STATE_KEY

log = logging.getLogger(__name__)

_TIMEOUT_S = 60
_HEADERS: tuple[list[tuple[str, str | bytes | None]], ...] = ([(ROW_HEADER, ENTERING)], [(ROW_HEADER, LEAVING)])


class Writer:
    def __init__(self, cluster: Cluster, partition: int) -> None:
        self._topics = cluster.topics
        self._partition = partition
        self._producer = cluster.producer(
            log,
            {
                "transactional.id": cluster.topics.transactional_id(partition),
                "transaction.timeout.ms": _TIMEOUT_S * 1000,
                "compression.type": "lz4",
                "linger.ms": 1000,  # the commit sends everything
                "queue.buffering.max.messages": 0,  # no limit: the engine bounds a commit
                "retry.backoff.ms": 10,
            },
        )

    def fence(self) -> None:
        """End any open transaction of an earlier owner, whose every later write then fails."""
        # A client that knows no broker yet waits half a second before it looks for the coordinator again.
        self._producer.list_topics(self._topics.changelog, _TIMEOUT_S)
        self._producer.init_transactions(_TIMEOUT_S)

    def commit(self, commit: Commit) -> int | None:
        """Gives the changelog's next offset, or None if there was nothing for it."""
        durable, effects = commit.changes.durable(), commit.effects
        if not (durable or effects.rows):
            return None
        produce: Callable[..., None] = self._producer.produce
        topics, partition = self._topics, self._partition
        self._producer.begin_transaction()
        for results in effects.results:
            self._produce_rows(results)
        for made_at, results in effects.dated_results:
            self._produce_dated_rows(results, made_at)
        for rejected in effects.rejected:
            produce(topics.rejected(rejected.app), rejected.as_json(), None, partition, timestamp=rejected.at)
        for topic_of, by_app in ((topics.entities, effects.entities), (topics.scores, effects.scores)):
            for app, records in by_app.items():
                topic = topic_of(app)
                for at, key, text in records:
                    produce(topic, text, key, partition, None, None, at)
        for destination, parcel in effects.parcels:
            produce(topics.shuffle, parcel, None, destination)
        offsets: list[Any] = []

        def note_offset(error: KafkaError | None, message: Message) -> None:
            offsets.append(message.offset())  # an error fails the commit

        for key, value in durable:
            produce(topics.changelog, value, STATE_KEY + key, partition, note_offset if key is durable[-1][0] else None)
        self._finish()
        return offsets[0] + 1 if durable else None

    def _produce_rows(self, results: Results) -> None:
        produce: Callable[..., None] = self._producer.produce
        topic, partition = self._topics.results(results.app, results.query), self._partition
        for at, leaving, key, value in results.rows:
            # By position, which saves a third of the call's time. The two Nones are callbacks.
            produce(topic, value, key, partition, None, None, at, _HEADERS[leaving])

    def _produce_dated_rows(self, results: Results, made_at: int) -> None:
        produce: Callable[..., None] = self._producer.produce
        topic, partition = self._topics.results(results.app, results.query), self._partition
        for at, leaving, key, value in results.rows:
            produce(topic, value, key, partition, None, None, made_at, [*_HEADERS[leaving], (AT_HEADER, b"%d" % at)])

    def _finish(self) -> None:
        self._producer.commit_transaction(_TIMEOUT_S)
