"""The way onto the events topic for a request that names its stream."""

from collections.abc import Sequence

from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.envelopes import EnvelopeWriter
from ingest.errors import HttpError
from ingest.event_api.parsing import Fault
from ingest.event_api.recorder import Recorder, spare_ids
from ingest.event_api.replay import judge_deletion, judge_replayed
from ingest.keys import Grant
from ingest.metrics import EVENTS_ACCEPTED, EVENTS_REJECTED
from ingest.registry import Registry
from ingest.routing import EventText, Rejection, batch_id, route
from ingest.store import EventStore
from schemas.catalog import Stream
from schemas.errors import Unavailable
from schemas.event_store import DELETIONS_STREAM, EVENTS_STREAM, STORE_STREAMS, Deletion


class Intake:
    def __init__(
        self,
        catalog: CatalogView,
        envelopes: EnvelopeWriter,
        partitions: int,
        registry: Registry,
        store: EventStore,
        recorder: Recorder,
    ) -> None:
        self._catalog = catalog
        self._envelopes = envelopes
        self._partitions = partitions
        self._registry = registry
        self._store = store
        self._recorder = recorder

    async def take(
        self, grant: Grant, name: str, texts: Sequence[EventText], body: bytes, idempotency_key: str | None
    ) -> list[Rejection]:
        """Store the good events of a request's body on a stream, and return once Kafka has them."""
        app = grant.app
        if grant.events and name != EVENTS_STREAM:
            raise HttpError(403, f"this key may only send the events on its list, to the stream '{EVENTS_STREAM}'")
        registration = await self._registry.registered(app)
        era = [registration.life, *(registration.emptied.items() if name in STORE_STREAMS else ())]
        batch = await work_on(len(body), lambda: batch_id(app, name, era, idempotency_key, body))
        if name not in STORE_STREAMS:
            return await self._take_plain(app, name, texts, len(body), batch)
        channels = set((await self._catalog.latest()).channels(app))
        if name == DELETIONS_STREAM:
            deletions = await work_on(len(body), lambda: [judge_deletion(text, channels) for text in texts])
            await self._store.delete(app, [each for each in deletions if isinstance(each, Deletion)], batch)
            return rejections(deletions)
        judgement = await work_on(len(body), lambda: judge_replayed(texts, spare_ids(len(texts), batch), channels))
        return rejections(await self._recorder.record(grant, registration.life, judgement, batch))

    async def _take_plain(
        self, app: str, name: str, texts: Sequence[EventText], size: int, batch: bytes | None
    ) -> list[Rejection]:
        stream = await self._stream(app, name)
        routed = await work_on(size, lambda: route(app, name, stream, texts, self._partitions, batch))
        try:
            await self._envelopes.write(routed.slices)
        except Unavailable:
            self._catalog.suspect_outage()
            raise
        EVENTS_ACCEPTED.inc(routed.accepted)
        if routed.rejected:
            EVENTS_REJECTED.inc(len(routed.rejected))
        return routed.rejected

    async def _stream(self, app: str, name: str) -> Stream:
        return (
            (await self._catalog.leased()).app(app).streams.get(name)
            or (await self._catalog.latest()).app(app).streams.get(name)
            or await self._catalog.store.open_stream(app, name)
        )


def rejections(outcomes: Sequence[object]) -> list[Rejection]:
    return [Rejection(index, each.message) for index, each in enumerate(outcomes) if isinstance(each, Fault)]
