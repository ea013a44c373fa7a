"""How far the output of each query has been fetched, as all gateways agree on it.

A gateway claims a result topic's rows up to some offsets, by a record on a one-partition topic. What it gets is what
no earlier record there claimed. So the log's order decides between two pollers, and neither has to try again.
"""

import asyncio
import logging
from collections import Counter, defaultdict
from operator import le

import msgspec
from confluent_kafka import Message

from ingest.producer import AsyncProducer
from ingest.tail import Tail
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from schemas.wire import pack, unpack

_log = logging.getLogger(__name__)

Positions = dict[str, list[int]]  # by query: the offset of the next record, on each partition

_POSITIONS = msgspec.msgpack.Decoder(Positions)
_OUTCOME_TIMEOUT_S = 3.0


class Ledger(Tail):
    """A claim is deleted once later ones have passed all of it, so compaction can never move a position back."""

    def __init__(self, cluster: Cluster, producer: AsyncProducer) -> None:
        super().__init__(cluster, cluster.topics.cursors)
        self.positions: Positions = {}
        self._producer = producer
        self._outcomes: dict[bytes, Positions | None] = {}  # for this gateway's open claims: the positions before each
        self._furthest: defaultdict[str, dict[bytes, list[int]]] = defaultdict(dict)  # by query, then by claim
        self._holdings: Counter[bytes] = Counter()  # for how many queries each claim is among the furthest
        self._passed: set[bytes] = set()

    async def claim(self, token: bytes, wanted: Positions) -> Positions:
        """Gives the positions just before the claim. After `Unavailable`, a repeat with the same token learns them."""
        if self._outcomes.setdefault(token, None) is None:
            await self._producer.send(self._topic, 0, pack(wanted), token)
            try:
                await asyncio.wait_for(self.until(lambda: self._outcomes[token] is not None), _OUTCOME_TIMEOUT_S)
            except TimeoutError:
                raise Unavailable("Kafka did not answer in time") from None
        for passed in self._passed:
            self._producer.send(self._topic, 0, None, passed).add_done_callback(asyncio.Future.exception)
        return self._outcomes.pop(token) or {}

    def _read(self, message: Message) -> None:
        token = message.key() or b""
        if (record := message.value()) is None:
            self._passed.discard(token)
            return
        try:
            claimed = unpack(record, _POSITIONS)
        except msgspec.DecodeError as error:
            _log.error("Skipping record %s of %s: %s", message.offset(), self._topic, error)
            return
        if token in self._outcomes and self._outcomes[token] is None:
            self._outcomes[token] = {query: self.positions[query] for query in claimed if query in self.positions}
        for query, offsets in claimed.items():
            self.positions[query] = list(map(max, offsets, self.positions.get(query, offsets)))
            self._hold(self._furthest[query], token, offsets)

    def _hold(self, furthest: dict[bytes, list[int]], token: bytes, offsets: list[int]) -> None:
        for earlier, reached in list(furthest.items()):
            if reached != offsets and all(map(le, reached, offsets)):
                del furthest[earlier]
                self._holdings[earlier] -= 1
                if not self._holdings[earlier]:
                    del self._holdings[earlier]
                    self._passed.add(earlier)
        self._holdings[token] += token not in furthest
        furthest[token] = offsets
