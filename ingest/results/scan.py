"""Reads one page from Kafka. Everything here blocks."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from ingest.results.merge import EarliestRows, Row
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.limits import MAX_RECORD_BYTES
from schemas.topics import AT_HEADER, LEAVING, ROW_HEADER

_log = logging.getLogger(__name__)

_SILENCE_TIMEOUT_S = 3.0
_BATCH = 200
_BATCH_WAIT_S = 0.003


class Span(NamedTuple):
    """The records of a partition between two offsets that are no older than `since`."""

    topic: str
    partition: int
    start: int
    end: int
    since: int


_Unread = dict[tuple[str | None, int | None], int]  # by topic and partition: the number of its span
_Taker = Callable[[int, Message], bool]  # is given the number of a span and a record, and says if it wants more


class Scanner:
    """A consumer that serves one page at a time, of any topics."""

    def __init__(self, cluster: Cluster) -> None:
        self._consumer = cluster.reader(
            _log,
            {
                "auto.offset.reset": "earliest",  # for a cursor that retention has overtaken
                # The next page's fetch waits for this page's last one.
                "fetch.wait.max.ms": 5,
                "fetch.queue.backoff.ms": 2,
                "fetch.error.backoff.ms": 50,
                "fetch.max.bytes": MAX_RECORD_BYTES,
                "max.partition.fetch.bytes": 64 * 1024,
                "queued.max.messages.kbytes": 1024,
            },
        )

    def close(self) -> None:
        self._consumer.close()

    def page(self, spans: Sequence[Span], earliest: EarliestRows) -> tuple[list[Row], list[int]]:
        """The earliest rows, each with the number of its span as its partition, and the offsets after them."""

        def take(number: int, message: Message) -> bool:
            if row := _row(message, number, message.offset() or 0, spans[number].since):
                earliest.offer(row)
            return number not in earliest.resume_at

        self.scan(spans, take)
        return earliest.rows(), [earliest.resume_at.get(number, span.end) for number, span in enumerate(spans)]

    def scan(self, spans: Sequence[Span], take: _Taker) -> None:
        """Each span's records come in order."""
        wanted = {number: span for number, span in enumerate(spans) if span.start < span.end}
        unread: _Unread = {(span.topic, span.partition): number for number, span in wanted.items()}
        topics = {span.topic for span in spans}
        try:
            # Without the leaders at hand, an assignment may wait a second for the client's next look-up.
            self._consumer.list_topics(topics.pop() if len(topics) == 1 else None, _SILENCE_TIMEOUT_S)
            self._consumer.assign([TopicPartition(span.topic, span.partition, span.start) for span in wanted.values()])
            while unread:
                if finished := self._offer(self._next_batch(), take, unread, spans):
                    self._consumer.incremental_unassign(
                        [TopicPartition(span.topic, span.partition) for span in finished]
                    )
        except KafkaException as error:
            raise Unavailable(f"Kafka did not deliver the results: {error.args[0].str()}") from None
        finally:
            self._consumer.unassign()

    def _next_batch(self) -> list[Message]:
        deadline = time.monotonic() + _SILENCE_TIMEOUT_S
        while not (messages := self._consumer.consume(_BATCH, _BATCH_WAIT_S)):
            if time.monotonic() > deadline:
                raise Unavailable("Kafka did not deliver the results in time")
        return messages

    @staticmethod
    def _offer(messages: list[Message], take: _Taker, unread: _Unread, spans: Sequence[Span]) -> list[Span]:
        """Gives the spans that have nothing more for this page, and takes them off `unread`."""
        finished = []
        for message in messages:
            error, place, offset = message.error(), (message.topic(), message.partition()), message.offset() or 0
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if (number := unread.get(place)) is None:
                continue
            span = spans[number]
            sated = error is None and offset < span.end and not take(number, message)
            # An end-of-partition notice carries the offset after the last record or transaction marker.
            if offset + (error is None) >= span.end or sated:
                finished.append(spans[unread.pop(place)])
        return finished


def _row(message: Message, partition: int, offset: int, since: int) -> Row | None:
    at = message.timestamp()[1]
    if at < since:
        return None
    try:
        # Rows go into replies as they are, so each has to be JSON, on one line.
        text = msgspec.json.format(message.value() or b"", indent=-1)
    except (msgspec.DecodeError, RecursionError):
        _log.warning("Skipping record %d of %s [%d], which is not JSON", offset, message.topic(), partition)
        return None
    headers = dict(message.headers() or ())
    if (event_time := headers.get(AT_HEADER)) and event_time.isdigit():
        at = int(event_time)
    return Row(at, partition, offset, text, headers.get(ROW_HEADER) == LEAVING)
