"""The way into an app's event store, which every route that writes events takes."""

import hashlib
import os
from collections.abc import AsyncIterator, Sequence
from itertools import groupby
from operator import attrgetter

import msgspec

from ingest.event_api.counts import Counts
from ingest.event_api.validation import Judgement, Outcome
from ingest.keys import Grant
from ingest.store import EventStore
from schemas.http.event_api import Fault, Posted
from schemas.metrics.gateway import EVENTS_REJECTED
from schemas.reads import EventsById

_ID_BYTES = 16
_IDS_PER_READ = 1000


class _Name(msgspec.Struct):
    event: str


def spare_ids(count: int, batch: bytes | None) -> list[str]:
    """A repeat of a batch gets the same ones."""
    size = count * _ID_BYTES
    return (hashlib.shake_128(batch).digest(size) if batch else os.urandom(size)).hex(" ", _ID_BYTES).split()


def refuse_unlisted(outcomes: list[Outcome], allowed: Sequence[str]) -> list[Outcome]:
    if not allowed:
        return outcomes
    return [
        outcome if isinstance(outcome, Fault) or outcome.event in allowed else _not_allowed(outcome.event)
        for outcome in outcomes
    ]


class Recorder:
    def __init__(self, store: EventStore) -> None:
        self.counts = Counts()
        self._store = store

    async def record(self, grant: Grant, life: int, judgement: Judgement, batch: bytes | None) -> list[Outcome]:
        """Store the valid events that the key may send."""
        outcomes, chosen = refuse_unlisted(judgement.outcomes, grant.events), judgement.chosen_ids
        if chosen and grant.events:
            outcomes = await self._refuse_replacements(grant, outcomes, chosen)
        events = [outcome for outcome in outcomes if type(outcome) is Posted]
        if events:
            await self._store.put(grant.app, events, chosen, batch)
            self.counts.add(grant.app, life, events)
        if len(events) < len(outcomes):
            EVENTS_REJECTED.inc(len(outcomes) - len(events))
        return outcomes

    async def look_up(self, app: str, channel: str, ids: list[str]) -> AsyncIterator[tuple[str, bytes]]:
        """Each id with its stored event. It has two while a replacement is unfinished."""
        for start in range(0, len(ids), _IDS_PER_READ):
            read = EventsById(app=app, channel=channel, ids=ids[start : start + _IDS_PER_READ])
            async for items in self._store.read(read, None):
                for item in items:
                    yield item.position.decode(), item.text

    async def _refuse_replacements(self, grant: Grant, outcomes: list[Outcome], chosen: set[str]) -> list[Outcome]:
        """By reusing its id, a key could otherwise delete an event that is not on its list."""
        events = [outcome for outcome in outcomes if isinstance(outcome, Posted) and outcome.event_id in chosen]
        faults = {}
        for channel, own in groupby(sorted(events, key=attrgetter("channel")), attrgetter("channel")):
            async for event_id, text in self.look_up(grant.app, channel, [event.event_id for event in own]):
                if msgspec.json.decode(text, type=_Name).event not in grant.events:
                    faults[channel, event_id] = Fault(403, "eventId belongs to an event that this key may not replace")
        return [
            outcome if isinstance(outcome, Fault) else faults.get((outcome.channel, outcome.event_id), outcome)
            for outcome in outcomes
        ]


def _not_allowed(event: str) -> Fault:
    return Fault(403, f"{event} events are not allowed")
