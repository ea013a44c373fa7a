"""Puts the event store's events, deletions and erasures on the events topic."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from ingest import clock
from ingest.app_topics import AppTopics
from ingest.catalog import CatalogView
from ingest.envelopes import EnvelopeWriter
from ingest.routing import parts_of, retry_id
from schemas.envelope import Claim, Erasure, Slice
from schemas.event_store import DELETIONS_STREAM, EVENTS_STREAM, STORE_KEY, Deletion, StoredEvent
from schemas.limits import MIB
from schemas.partitioner import partition_of

_CLAIM_PAUSE_S = 0.002  # so that whatever follows a claim has a later millisecond than its events

_to_json = msgspec.json.Encoder().encode


class _Share(NamedTuple):
    partition: int
    part: Slice
    events: Sequence[StoredEvent | Deletion]


class StoreWriter:
    """Each method returns once Kafka has it all. `batch` is the request's `batch_id`, if repeats are to count once."""

    def __init__(
        self,
        catalog: CatalogView,
        envelopes: EnvelopeWriter,
        partitions: int,
        ensure_topics: Callable[[str], None],
    ) -> None:
        self._catalog = catalog
        self._envelopes = envelopes
        self._partitions = partitions
        self._app_topics = AppTopics(ensure_topics)
        self._next_place = 0

    async def put(
        self, app: str, events: Sequence[StoredEvent], chosen_ids: Collection[str], batch: bytes | None
    ) -> None:
        """An event under a chosen id replaces any other with that id."""
        for number, run in enumerate(_runs(events) if chosen_ids else [events]):
            shares = self._shares(app, EVENTS_STREAM, run, batch and batch + number.to_bytes(4))
            times = await self._write(app, shares)
            if chosen_ids:
                await asyncio.sleep(_CLAIM_PAUSE_S)
                await self._envelopes.write(list(self._claims(shares, times, frozenset(chosen_ids))))

    async def delete(self, app: str, deletions: Sequence[Deletion], batch: bytes | None) -> None:
        await self._write(app, self._shares(app, DELETIONS_STREAM, deletions, batch))

    async def erase(self, erasure: Erasure) -> None:
        await self._envelopes.broadcast(erasure, self._partitions)

    async def _write(self, app: str, shares: list[_Share]) -> list[int]:
        await self._catalog.leased()  # which refuses at once while Kafka is away
        await self._app_topics.ensure(app)
        slices = [(share.partition, share.part) for share in shares]
        return await self._envelopes.write(slices, sum(len(share.events) for share in shares))

    def _shares(
        self, app: str, stream: str, events: Sequence[StoredEvent | Deletion], batch: bytes | None
    ) -> list[_Share]:
        first = max(self._next_place, clock.now_us())
        self._next_place = first + len(events)
        by_partition: defaultdict[int, list[int]] = defaultdict(list)
        for place, event in enumerate(events, first):
            by_partition[partition_of(event.entity_id.encode(), self._partitions)].append(place)
        shares = []
        for partition, places in by_partition.items():
            own = [events[place - first] for place in places]
            start = 0
            for number, (count, array) in enumerate(_arrays(own)):
                end = start + count
                # A repeat has other creation times, so it is known by its ids.
                repeat = batch and retry_id(batch, number, stream, _to_json([e.event_id for e in own[start:end]]))
                part = Slice(app, stream, STORE_KEY, repeat, array, places[start:end])
                shares.append(_Share(partition, part, own[start:end]))
                start = end
        return shares

    def _claims(self, shares: list[_Share], times: list[int], chosen: frozenset[str]) -> Iterator[tuple[int, Claim]]:
        for (home, part, events), stored_at in zip(shares, times, strict=True):
            by_channel = defaultdict(list)
            for event in events:
                if event.event_id in chosen:
                    by_channel[event.channel].append(event.event_id)
            for channel, ids in by_channel.items():
                repeat = part.retry_id and retry_id(part.retry_id, home, channel, b"")
                claim = Claim(part.app, channel, stored_at, home, ids, repeat)
                yield from ((partition, claim) for partition in range(self._partitions) if partition != home)


def _arrays(events: Sequence[StoredEvent | Deletion]) -> list[tuple[int, bytes]]:
    """JSON arrays that each fit a slice, with their numbers of events."""
    if len(whole := _to_json(events)) <= MIB:
        return [(len(events), whole)]
    return [(len(texts), b"[%b]" % b",".join(texts)) for texts in parts_of(list(map(_to_json, events)))]


def _runs(events: Sequence[StoredEvent]) -> Iterator[Sequence[StoredEvent]]:
    """Partitions keep no order among them, so an id that moves to another entity has to wait for a new write."""
    entities: dict[tuple[str, str], str] = {}
    start = 0
    for index, event in enumerate(events):
        name = event.channel, event.event_id
        if entities.setdefault(name, event.entity_id) != event.entity_id:
            yield events[start:index]
            entities, start = {name: event.entity_id}, index
    yield events[start:]
