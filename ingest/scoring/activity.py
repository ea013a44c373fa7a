"""Takes a batch of ordinary events for any number of clients, and finds out what each of them scored."""

import asyncio
import re
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ingest import clock
from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.errors import HttpError
from ingest.intake import Intake
from ingest.names import checked_name
from ingest.registry import Registry
from ingest.routing import EventText, Routed, batch_id, slices_of
from ingest.store.owners import Owners
from schemas.activity import ACTIVITY_STREAM, Outcome, as_text, read_head
from schemas.catalog import Catalog
from schemas.envelope import Slice
from schemas.errors import Refusal, Unavailable
from schemas.events import Event, read_event
from schemas.http.scoring import EventAnswer, EventScore
from schemas.limits import MAX_BATCH_CLIENTS
from schemas.metrics.gateway import EVENTS_REJECTED, EVENTS_UNSCORED
from schemas.partitioner import partition_of
from schemas.reads import GetOutcomes, GetProfile
from schemas.scoring import Fields

_decode_outcomes = msgspec.json.Decoder(list[Outcome]).decode
_is_number = re.compile("0|[1-9][0-9]{0,14}").fullmatch


class NoClient(Refusal):
    """An event names no client, or one that its sender may not write to."""


@dataclass(frozen=True)
class Sender:
    named: str | None  # the client in the URL
    allowed: Collection[str] | None  # None for every client


@dataclass
class _Sorted:
    answers: list[EventAnswer] = field(default_factory=list)
    positions: dict[tuple[str, int], list[int]] = field(default_factory=dict)  # by app and partition
    forbidden: bool = False


def shown_id(model: str) -> int | str:
    """The Event Engine's model ids are numbers."""
    return int(model) if _is_number(model) else model


class Activity:
    def __init__(
        self, catalog: CatalogView, registry: Registry, intake: Intake, owners: Owners, partitions: int
    ) -> None:
        self._catalog = catalog
        self._registry = registry
        self._intake = intake
        self._owners = owners
        self._partitions = partitions

    async def profile(self, app: str, user: str, at_ms: int) -> bytes:
        (ask,) = await self._owners.sources([partition_of(user.encode(), self._partitions)])
        return (await ask(GetProfile(app, user, at_ms))).items[0].text

    async def take(
        self, sender: Sender, texts: Sequence[EventText], body: bytes, idempotency_key: str | None
    ) -> list[EventAnswer]:
        """An answer for each event. A batch without any good event is refused."""
        catalog = await self._catalog.leased()
        batch = await work_on(len(body), lambda: self._sort(catalog, sender, texts))
        accepted = sum(map(len, batch.positions.values()))
        EVENTS_REJECTED.inc(len(texts) - accepted)
        if texts and not accepted:
            raise HttpError(
                403 if batch.forbidden else 400, f"no event was accepted; event 0: {batch.answers[0].error}"
            )
        apps = {app for app, _ in batch.positions}
        if len(apps) > MAX_BATCH_CLIENTS:
            raise Refusal(f"a request may hold the events of at most {MAX_BATCH_CLIENTS} clients")
        lives = {app: (await self._registry.registered(app)).life for app in apps}
        slices: list[tuple[int, Slice]] = []
        tickets: defaultdict[tuple[str, int], dict[bytes, list[int]]] = defaultdict(dict)  # each with its positions

        def pack_slices() -> None:
            repeats = {app: batch_id(app, ACTIVITY_STREAM, [lives[app]], idempotency_key, body) for app in apps}
            for (app, partition), positions in batch.positions.items():
                scoring, events = catalog.app(app).scoring, [texts[position] for position in positions]
                for part, span in slices_of(app, ACTIVITY_STREAM, scoring.fields.user, events, repeats[app]):
                    ticket = (part.retry_id or uuid.uuid4().bytes) if scoring.scores_events else None
                    slices.append((partition, replace(part, ticket=ticket)))
                    if ticket:
                        tickets[app, partition][ticket] = positions[span]

        await work_on(len(body), pack_slices)
        await self._intake.store(Routed(slices, accepted, []))
        if tickets:
            await self._fill_scores(tickets, batch.answers)
        return batch.answers

    def _sort(self, catalog: Catalog, sender: Sender, texts: Sequence[EventText]) -> _Sorted:
        apps = catalog.apps if sender.allowed is None else sender.allowed
        client_fields = sorted({Fields().client, *(catalog.app(app).scoring.fields.client for app in apps)})
        batch, now_ms = _Sorted(), clock.now_ms()
        for position, text in enumerate(texts):
            try:
                event = read_event(text)
                app = _client_of(event, sender, catalog, client_fields)
                fields = catalog.app(app).scoring.fields
                partition = partition_of(read_head(event, fields, now_ms).user.encode(), self._partitions)
            except Refusal as refusal:
                batch.forbidden |= isinstance(refusal, NoClient)
                batch.answers.append(EventAnswer(index=position, error=str(refusal)))
            else:
                batch.positions.setdefault((app, partition), []).append(position)
                batch.answers.append(EventAnswer(event[fields.user], []))
        return batch

    async def _fill_scores(
        self, tickets: dict[tuple[str, int], dict[bytes, list[int]]], answers: list[EventAnswer]
    ) -> None:
        """The events are stored by now, so a failure must not invite their sender to repeat them."""
        reads = [GetOutcomes(app, list(own)) for (app, _), own in tickets.items()]
        pages: Sequence[Any] = [Unavailable()] * len(reads)
        with suppress(Unavailable):
            sources = await self._owners.sources([partition for _, partition in tickets])
            asked = (ask(read) for ask, read in zip(sources, reads, strict=True))
            pages = await asyncio.gather(*asked, return_exceptions=True)
        for own, page in zip(tickets.values(), pages, strict=True):
            found = {} if isinstance(page, Exception) else dict(page.items)
            for ticket, positions in own.items():
                if ticket not in found:
                    EVENTS_UNSCORED.inc(len(positions))
                    for position in positions:
                        answers[position].degraded = True
                    continue
                for position, outcome in zip(positions, _decode_outcomes(found[ticket]), strict=True):
                    if outcome.error is not None:
                        answers[position] = EventAnswer(index=position, error=outcome.error)
                    elif outcome.scores:
                        scores = [EventScore(shown_id(each.model_id), each.score) for each in outcome.scores]
                        answers[position].scores = scores


def _client_of(event: Event, sender: Sender, catalog: Catalog, client_fields: list[str]) -> str:
    if sender.named is not None:
        name = catalog.app(sender.named).scoring.fields.client
        if event.get(name) is not None and as_text(event[name]) != sender.named:
            raise NoClient(f"the event's '{name}' is not the client that the URL names")
        return sender.named
    # Each client chooses the field that names it.
    named = [
        app
        for name in client_fields
        if type(event.get(name)) in (str, int, float)
        and catalog.app(app := as_text(event[name])).scoring.fields.client == name
    ]
    if len(named) != 1:
        raise NoClient(f"the event names {'several clients' if named else 'no client'}, and there is no ?appid=")
    if sender.allowed is not None and named[0] not in sender.allowed:
        raise NoClient("this key is not granted the event's client")
    return checked_name(named[0], "client")
