"""The gateway's view of the catalog, and with it of whether Kafka is there."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from schemas.backfill import Start
from schemas.catalog import AccessKey, App, Catalog, History, Registration, Stream
from schemas.errors import Unavailable
from schemas.limits import ROUTING_LEASE_MS

_log = logging.getLogger(__name__)

_LEASE_S = ROUTING_LEASE_MS / 1000
_PROBE_PAUSE_S = 0.1


class Amendment(NamedTuple):
    """Entries to put, or with None to delete."""

    keys: dict[str, AccessKey | None]  # by digest
    registrations: dict[str, Registration | None]  # one at the most


class CatalogStore(Protocol):
    """The catalog's log. Every method may raise `Unavailable`."""

    @property
    def history(self) -> History: ...

    async def sync(self) -> None:
        """Return once `history` holds all that the log held at the call."""

    async def revise(self, app: str, plan: Callable[[App, int], App]) -> App:
        """Make the app what `plan` gives for it and a time. Events sent afterwards, to any gateway, see the change."""

    async def open_stream(self, app: str, name: str) -> Stream:
        """Give the stream, adding it as keyless if it is unknown."""

    async def amend(self, edit: Callable[[Catalog], Amendment]) -> Catalog:
        """Apply what `edit` gives for the latest catalog, and give the outcome."""

    async def note_backfill(self, start: Start) -> None:
        """So that a rebuild repeats it."""

    async def worker_secret(self) -> str:
        """Made on first use."""


class CatalogView:
    """While Kafka is known to be away, its methods raise `Unavailable` at once."""

    def __init__(self, store: CatalogStore) -> None:
        self.store = store
        self.kafka_away = False
        self._confirmed_at = float("-inf")
        self._renewal: asyncio.Task[None] | None = None

    async def leased(self) -> Catalog:
        """The catalog as of one lease ago or later. Under steady traffic this never waits."""
        if time.monotonic() - self._confirmed_at >= _LEASE_S or self.kafka_away:
            return await self.latest()
        return self.held()

    def held(self) -> Catalog:
        """The catalog as this gateway has it, which is moments old unless Kafka is about to be found away."""
        if time.monotonic() - self._confirmed_at >= _LEASE_S / 2:
            self._renew()
        return self.store.history.current

    async def latest(self) -> Catalog:
        if self.kafka_away:
            raise Unavailable("Kafka is not answering")
        try:
            await self._confirm()
        except Unavailable:
            self.suspect_outage()
            raise
        return self.store.history.current

    def suspect_outage(self) -> None:
        """Turn requests away until Kafka answers again, which takes a moment if it never left."""
        if not self.kafka_away:
            _log.warning("Kafka is not answering; requests get 503 until it does")
            self.kafka_away = True
        self._renew()

    def close(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()

    def _renew(self) -> None:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._confirm_eventually())

    async def _confirm_eventually(self) -> None:
        while True:
            try:
                return await self._confirm()
            except Unavailable:
                self.suspect_outage()
                await asyncio.sleep(_PROBE_PAUSE_S)

    async def _confirm(self) -> None:
        asked_at = time.monotonic()
        await self.store.sync()
        self._confirmed_at = max(self._confirmed_at, asked_at)
        if self.kafka_away:
            _log.warning("Kafka is answering again")
            self.kafka_away = False
