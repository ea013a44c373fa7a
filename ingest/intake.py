"""The way onto the events topic for a request that names its stream."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import msgspec

from ingest import clock
from ingest.app_topics import AppTopics
from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.envelopes import EnvelopeWriter
from ingest.errors import HttpError
from ingest.event_api.recorder import Recorder, spare_ids
from ingest.event_api.replay import judge_deletion, judge_replayed
from ingest.keys import Grant
from ingest.registry import Registry
from ingest.routing import EventText, Identified, Routed, batch_id, route, route_singly
from ingest.store import EventStore
from schemas.activity import ACTIVITY_STREAM, SCORING_STREAMS, BidLog, read_head
from schemas.catalog import App, Stream
from schemas.errors import Refusal
from schemas.event_store import DELETIONS_STREAM, EVENTS_STREAM, STORE_STREAMS, Deletion
from schemas.events import Event
from schemas.http.common import Rejection
from schemas.http.event_api import Fault
from schemas.metrics.gateway import EVENTS_REJECTED

Watcher = Callable[[App, str, Sequence[EventText], int], Awaitable[None]]  # the app, a stream, its events, their size


class Intake:
    def __init__(
        self,
        catalog: CatalogView,
        envelopes: EnvelopeWriter,
        partitions: int,
        registry: Registry,
        store: EventStore,
        recorder: Recorder,
        scoring_topics: AppTopics,
    ) -> None:
        self._catalog = catalog
        self._envelopes = envelopes
        self._partitions = partitions
        self._registry = registry
        self._store = store
        self._recorder = recorder
        self._scoring_topics = scoring_topics
        self._watchers: dict[str, Watcher] = {}

    def watch(self, app: str, watcher: Watcher) -> None:
        """It is shown the events that `take` is about to store on the app's own streams."""
        self._watchers[app] = watcher

    async def take(
        self, grant: Grant, name: str, texts: Sequence[EventText], body: bytes, idempotency_key: str | None
    ) -> list[Rejection]:
        """Store the good events of a request's body on a stream, and return once Kafka has them."""
        app = grant.app
        _check_stream_is_granted(grant, name)
        registration = await self._registry.registered(app)
        era = [registration.life, *(registration.emptied.items() if name in STORE_STREAMS else ())]
        batch = await work_on(len(body), lambda: batch_id(app, name, era, idempotency_key, body))
        if name not in STORE_STREAMS:
            stream, check = await self._prepare(app, name, texts, len(body))
            return await self._store_plain(
                await work_on(len(body), lambda: route(app, name, stream, texts, self._partitions, batch, check))
            )
        channels = set((await self._catalog.latest()).channels(app))
        if name == DELETIONS_STREAM:
            deletions = await work_on(len(body), lambda: [judge_deletion(text, channels) for text in texts])
            await self._store.delete(app, [each for each in deletions if isinstance(each, Deletion)], batch)
            return rejections(deletions)
        judgement = await work_on(len(body), lambda: judge_replayed(texts, spare_ids(len(texts), batch), channels))
        return rejections(await self._recorder.record(grant, registration.life, judgement, batch))

    async def take_singly(
        self, grant: Grant, name: str, events: Sequence[Identified | Refusal], size: int
    ) -> list[Rejection]:
        """As `take`, but a repeat is known by each event's identity."""
        app = grant.app
        _check_stream_is_granted(grant, name)
        if name in STORE_STREAMS:
            raise Refusal(f"the stream '{name}' takes only the Event API's events")
        life = (await self._registry.registered(app)).life
        stream, check = await self._prepare(
            app, name, [each.text for each in events if isinstance(each, Identified)], size
        )
        return await self._store_plain(
            await work_on(size, lambda: route_singly(app, name, stream, events, self._partitions, life, check))
        )

    async def store(self, routed: Routed) -> None:
        for app in {part.app for _, part in routed.slices if part.stream in SCORING_STREAMS}:
            await self._scoring_topics.ensure(app)
        await self._envelopes.write(routed.slices, routed.accepted)

    async def _prepare(
        self, app: str, name: str, texts: Sequence[EventText], size: int
    ) -> tuple[Stream, Callable[[Event], object] | None]:
        """Gives the stream, and the check that its events must pass."""
        if name in SCORING_STREAMS:
            entries = (await self._catalog.leased()).app(app)
            check_head = partial(read_head, fields=entries.scoring.fields, now_ms=clock.now_ms())
            stream, check = entries.stream(name), check_head if name == ACTIVITY_STREAM else _check_bid_log
        else:
            stream, check = await self._stream(app, name), None
            if watcher := self._watchers.get(app):
                await watcher(self._catalog.held().app(app), name, texts, size)
        return stream, check

    async def _store_plain(self, routed: Routed) -> list[Rejection]:
        await self.store(routed)
        if routed.rejected:
            EVENTS_REJECTED.inc(len(routed.rejected))
        return routed.rejected

    async def _stream(self, app: str, name: str) -> Stream:
        return (
            (await self._catalog.leased()).app(app).streams.get(name)
            or (await self._catalog.latest()).app(app).streams.get(name)
            or await self._catalog.store.open_stream(app, name)
        )


def _check_stream_is_granted(grant: Grant, name: str) -> None:
    if grant.events and name != EVENTS_STREAM:
        raise HttpError(403, f"this key may only send the events on its list, to the stream '{EVENTS_STREAM}'")


def _check_bid_log(event: Event) -> None:
    try:
        log = msgspec.convert(event, BidLog)
    except msgspec.ValidationError as error:
        raise Refusal(f"the event is not the log of a bid: {error}") from None
    if log.user not in (None, log.key):
        raise Refusal("the `key` of a bid that has a user must be that user")


def rejections(outcomes: Sequence[object]) -> list[Rejection]:
    return [Rejection(index, each.message) for index, each in enumerate(outcomes) if isinstance(each, Fault)]
