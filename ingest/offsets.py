"""Looks up offsets without holding a thread or a consumer."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from schemas.cluster import Cluster
from schemas.errors import Unavailable

_log = logging.getLogger(__name__)

LOOKUP_TIMEOUT_S = 2.5
_CONNECT_TIMEOUT_S = 15.0

Place = tuple[str, int]  # a topic and a partition


class Offsets:
    """Has its own connections: on a consumer's, a look-up would wait behind a long fetch."""

    def __init__(self, cluster: Cluster) -> None:
        self._client = cluster.admin(_log)
        self._known_topic = cluster.topics.catalog
        self._refreshes: dict[str | None, asyncio.Task[None]] = {}

    async def connect(self) -> None:
        """Comes first: the client loses a look-up that is under way when it drops its bootstrap connection."""
        try:
            await asyncio.to_thread(self._client.list_topics, self._known_topic, _CONNECT_TIMEOUT_S)
        except KafkaException as error:
            raise unavailable(error) from None

    async def ends(self, topic: str, partitions: int) -> list[int]:
        """For each partition, how far a `read_committed` consumer can read."""
        return await self.ends_of([(topic, partition) for partition in range(partitions)], committed=True)

    async def ends_of(self, places: Sequence[Place], *, committed: bool) -> list[int]:
        return await self._look_up(places, OffsetSpec.latest(), committed)  # type: ignore[no-untyped-call]

    async def first_since(self, topic: str, partitions: int, time_ms: int) -> list[int]:
        """For each partition, the offset of the first record of that time or later, or -1."""
        places = [(topic, partition) for partition in range(partitions)]
        return await self._look_up(places, OffsetSpec.for_timestamp(time_ms), True)

    async def _look_up(self, places: Sequence[Place], spec: OffsetSpec, committed: bool) -> list[int]:
        topics = {topic for topic, _ in places}
        topic = topics.pop() if len(topics) == 1 else None
        try:
            async with asyncio.timeout(LOOKUP_TIMEOUT_S):
                try:
                    return await self._ask_leaders(places, spec, committed)
                except KafkaException:
                    await asyncio.shield(self._refresh(topic))
                    return await self._ask_leaders(places, spec, committed)
        except KafkaException as error:
            raise unavailable(error) from None
        except TimeoutError:
            self._refresh(topic)
            raise Unavailable("Kafka did not answer in time") from None

    async def _ask_leaders(self, places: Sequence[Place], spec: OffsetSpec, committed: bool) -> list[int]:
        self._client.poll(0)  # connection errors and log lines queue up until they are polled
        wanted = [TopicPartition(*place) for place in places]
        isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        replies = self._client.list_offsets(
            dict.fromkeys(wanted, spec), isolation_level=isolation, request_timeout=LOOKUP_TIMEOUT_S
        )
        # They are settled together, and a wait for each would wake the event loop as often.
        return [
            (reply.result() if reply.done() else await asyncio.wrap_future(reply)).offset
            for reply in map(replies.__getitem__, wanted)
        ]

    def _refresh(self, topic: str | None) -> asyncio.Task[None]:
        """After an election the client would go on asking the leaders that it has cached, for many minutes."""
        if topic not in self._refreshes:
            self._refreshes[topic] = asyncio.create_task(self._fetch_leaders(topic))
        return self._refreshes[topic]

    async def _fetch_leaders(self, topic: str | None) -> None:
        try:
            with suppress(KafkaException):  # the next look-up reports it
                await asyncio.to_thread(self._client.list_topics, topic, LOOKUP_TIMEOUT_S)
        finally:
            del self._refreshes[topic]


def unavailable(error: KafkaException) -> Unavailable:
    return Unavailable(f"Kafka did not answer: {error.args[0].str()}")
