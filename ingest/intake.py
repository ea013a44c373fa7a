"""The way onto the events topic, which every front door takes."""

from collections.abc import Sequence

from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.envelopes import EnvelopeWriter
from ingest.metrics import EVENTS_ACCEPTED, EVENTS_REJECTED
from ingest.routing import EventText, Routed, batch_id, route
from schemas.catalog import Stream
from schemas.errors import Unavailable


class Intake:
    def __init__(self, catalog: CatalogView, envelopes: EnvelopeWriter, partitions: int) -> None:
        self._catalog = catalog
        self._envelopes = envelopes
        self._partitions = partitions

    async def take(
        self, app: str, name: str, texts: Sequence[EventText], body: bytes, idempotency_key: str | None
    ) -> Routed:
        """Store the good events of a request's body on a stream, and return once Kafka has them."""
        stream = await self._stream(app, name)

        def pack() -> Routed:
            batch = batch_id(app, name, idempotency_key, body) if idempotency_key else None
            return route(app, name, stream, texts, self._partitions, batch)

        routed = await work_on(len(body), pack)
        try:
            await self._envelopes.write(routed.slices)
        except Unavailable:
            self._catalog.suspect_outage()
            raise
        EVENTS_ACCEPTED.inc(routed.accepted)
        if routed.rejected:
            EVENTS_REJECTED.inc(len(routed.rejected))
        return routed

    async def _stream(self, app: str, name: str) -> Stream:
        return (
            (await self._catalog.leased()).app(app).streams.get(name)
            or (await self._catalog.latest()).app(app).streams.get(name)
            or await self._catalog.store.open_stream(app, name)
        )
