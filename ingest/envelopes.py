"""Joins the slices of concurrent requests into envelopes, since a record costs a worker far more than an event."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ingest.catalog import CatalogView
from ingest.producer import AsyncProducer
from schemas.envelope import Claim, Envelope, Record, Slice
from schemas.errors import Unavailable
from schemas.limits import MIB
from schemas.metrics.gateway import ENVELOPES, EVENTS_ACCEPTED
from schemas.wire import pack

_ENVELOPE_BYTES = MIB
_SLICE_FRAMING_BYTES = 256  # its names and retry id, generously


@dataclass(slots=True)
class _Receipt:
    """What one request waits on."""

    stored: asyncio.Future[list[int]]
    times: list[int]
    outstanding: int


@dataclass(slots=True)
class _OpenEnvelope:
    slices: list[Slice] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    receipts: list[tuple[_Receipt, int]] = field(default_factory=list)  # each with the number of its piece
    size: int = 0


class EnvelopeWriter:
    def __init__(self, producer: AsyncProducer, catalog: CatalogView, topic: str, linger_ms: int) -> None:
        self._producer = producer
        self._catalog = catalog
        self._topic = topic
        self._linger_s = linger_ms / 1000
        self._loop = asyncio.get_running_loop()
        self._open: dict[int, _OpenEnvelope] = {}

    async def write(self, pieces: Sequence[tuple[int, Slice | Claim]], events: int = 0) -> list[int]:
        """Gives the time at which Kafka stored each on its partition. After `Unavailable`, it may have some of them.

        `events` is how many the pieces hold, which then count as accepted.
        """
        if not pieces:
            return []
        if not self._open:
            self._loop.call_later(self._linger_s, self._send_all)
        receipt = _Receipt(self._loop.create_future(), [0] * len(pieces), len(pieces))
        for number, (partition, piece) in enumerate(pieces):
            contents = piece.events if isinstance(piece, Slice) else pack(piece.ids)
            size = len(contents) + _SLICE_FRAMING_BYTES
            envelope = self._open.get(partition)
            if envelope is None or envelope.size + size > _ENVELOPE_BYTES:
                if envelope is not None:
                    self._send(partition, envelope)
                envelope = self._open[partition] = _OpenEnvelope()
            if isinstance(piece, Slice):
                envelope.slices.append(piece)
            else:
                envelope.claims.append(piece)
            envelope.receipts.append((receipt, number))
            envelope.size += size
        try:
            times = await receipt.stored
        except Unavailable:
            self._catalog.suspect_outage()
            raise
        EVENTS_ACCEPTED.inc(events)
        return times

    async def broadcast(self, record: Record, partitions: int) -> None:
        await self.send(dict.fromkeys(range(partitions), record))

    async def send(self, records: Mapping[int, Record]) -> None:
        """By partition, and outside any envelope."""
        await asyncio.gather(
            *(self._producer.send(self._topic, number, pack(each)) for number, each in records.items())
        )

    def _send_all(self) -> None:
        envelopes, self._open = self._open, {}
        for partition, envelope in envelopes.items():
            self._send(partition, envelope)

    def _send(self, partition: int, envelope: _OpenEnvelope) -> None:
        delivery = self._producer.send(self._topic, partition, pack(Envelope(envelope.slices, envelope.claims)))
        delivery.add_done_callback(partial(_settle, envelope.receipts))
        ENVELOPES.inc()


def _settle(receipts: list[tuple[_Receipt, int]], delivery: asyncio.Future[int]) -> None:
    error = delivery.exception()
    for receipt, number in receipts:
        receipt.outstanding -= 1
        if receipt.stored.done():
            continue
        if error is not None:
            receipt.stored.set_exception(error)
            continue
        receipt.times[number] = delivery.result()
        if not receipt.outstanding:
            receipt.stored.set_result(receipt.times)
