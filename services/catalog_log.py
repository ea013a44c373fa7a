"""The catalog on Kafka: its history for every process, and the protocol by which a gateway changes it."""

import asyncio
import logging
import random
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NoReturn, Self, TypeVar

from msgspec.structs import replace

from ingest import clock
from ingest.catalog import Amendment
from ingest.producer import AsyncProducer
from schemas.backfill import Start
from schemas.catalog import Abandon, App, Catalog, Change, History, Retention, Stream, applied
from schemas.cluster import Cluster
from schemas.envelope import Barrier
from schemas.errors import Refusal, Unavailable
from schemas.limits import MAX_CHANGE_BYTES, MAX_QUERIES, MAX_STREAMS, MIB, ROUTING_LEASE_MS
from schemas.norikra import NorikraPatch
from schemas.scoring import ScoringPatch, difference
from schemas.wire import pack
from services.catalog_tail import CatalogTail
from services.kafka_admin import ensure_app_topics, ensure_scores_topic

T = TypeVar("T")

_log = logging.getLogger(__name__)

_ATTEMPTS = 12
_OUTCOME_TIMEOUT_S = 3.0
_ABANDON_GRACE_S = 1.0


class CatalogLog:
    """An async context manager. On entry it has read the whole log.

    After a record of an unknown format, every use raises `UnknownFormat`.
    """

    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._history = History()
        self._tail = CatalogTail(cluster, self._append_to_history)
        self._producer = AsyncProducer(cluster)
        self._proposing = asyncio.Lock()
        self._failed_at = float("-inf")
        self._leases_end: dict[str, float] = {}  # by app: when no gateway routes by its earlier streams any more

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._producer)
            await stack.enter_async_context(self._tail)
            await self._producer.connect(self._cluster.topics.catalog)
            await self._producer.connect(self._cluster.topics.events)
            self._resources = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    @property
    def history(self) -> History:
        self._tail.check()
        return self._history

    def prepare_with(self, prepare: Callable[[Change], None]) -> None:
        """From now on each change is given to this, off the event loop, before `history` has it."""
        self._tail.prepare = prepare

    async def sync(self) -> None:
        await self._tail.sync()

    async def watch(self) -> NoReturn:
        """Wait for as long as the log stays readable, and then raise `UnknownFormat`."""
        while True:
            await self._tail.until(lambda: False)

    async def abandon(self, proposal: str) -> None:
        if proposal not in self.history.outcomes:
            await self._decide(Abandon(proposal))

    async def revise(self, app: str, plan: Callable[[App, int], App]) -> App:
        """Make the app what `plan` gives for it and a time. `plan` is pure, and is called several times."""
        revised = await self._propose(lambda catalog: self._try_revision(catalog, app, plan))
        # Also after a revision that changed nothing, as it may be the repeat of one that is still waiting.
        while (remaining_s := self._leases_end.get(app, 0.0) - time.monotonic()) > 0:
            await asyncio.sleep(remaining_s)
        return revised

    async def open_stream(self, app: str, name: str) -> Stream:
        """Give the stream, adding it as keyless if it is unknown. Workers assume as much, so it needs no barriers."""

        async def attempt(catalog: Catalog) -> Stream | None:
            streams = catalog.app(app).streams
            if name in streams:
                return streams[name]
            _check_stream_count(len(streams) + 1)
            if app not in catalog.apps:
                await asyncio.to_thread(ensure_app_topics, self._cluster, self._partitions, app, [])
            change = Change(_new_proposal(), catalog.version, app=app, streams={name: Stream()})
            return Stream() if await self._decide(change) else None

        return await self._propose(attempt)

    async def amend(self, edit: Callable[[Catalog], Amendment]) -> Catalog:
        """Apply what `edit` gives for the latest catalog. `edit` is pure, and may be called several times."""

        async def attempt(catalog: Catalog) -> Catalog | None:
            keys, registrations = edit(catalog)
            change = Change(_new_proposal(), catalog.version, keys=keys, registrations=registrations)
            amended = applied(catalog, change)
            if (amended.keys, amended.registrations) == (catalog.keys, catalog.registrations):
                return catalog
            for app in registrations:
                if _retention(amended, app) != _retention(catalog, app):
                    async with self._barriers(change.proposal, catalog) as cut:
                        return amended if await self._decide(replace(change, app=app, cut=cut)) else None
            return amended if await self._decide(change) else None

        return await self._propose(attempt)

    async def note_backfill(self, start: Start) -> None:
        await self._propose(lambda catalog: self._decide(Change(_new_proposal(), catalog.version, backfill=start)))

    async def worker_secret(self) -> str:
        """Made on first use. Whoever can read it here can read the events too."""

        async def attempt(catalog: Catalog) -> str | None:
            if catalog.worker_secret is None:
                await self._decide(Change(_new_proposal(), catalog.version, worker_secret=secrets.token_hex()))
            return self.history.current.worker_secret

        return await self._propose(attempt)

    async def _propose(self, attempt: Callable[[Catalog], Awaitable[T | None]]) -> T:
        """Repeat the attempt on the latest catalog for as long as it gives None, meaning that it lost a race."""
        asked_at = time.monotonic()
        async with self._proposing:
            if self._failed_at > asked_at:
                # Otherwise everyone in the queue would sit through a timeout of their own, one after the other.
                raise Unavailable("Kafka did not answer in time")
            try:
                for losses in range(_ATTEMPTS):
                    await self.sync()
                    if (result := await attempt(self.history.current)) is not None:
                        return result
                    await asyncio.sleep(random.uniform(0, 0.03 * losses))
            except Unavailable:
                self._failed_at = time.monotonic()
                raise
        raise Unavailable("the catalog is being changed by too many others at once")

    async def _try_revision(self, catalog: Catalog, name: str, plan: Callable[[App, int], App]) -> App | None:
        app = catalog.app(name)
        # A rehearsal, so that refusals and slow steps come before the barriers, at which workers stall.
        rehearsed = await asyncio.to_thread(plan, app, max(clock.now_ms(), catalog.cut + 1))
        if rehearsed == app:
            return app
        _check_stream_count(len(rehearsed.streams))
        ready, needed = ({*each.queries, *each.norikra.subscriptions} for each in (app, rehearsed))
        if len(needed) > MAX_QUERIES:
            raise Refusal(f"an app may have at most {MAX_QUERIES} queries")
        if len(pack(_change("", catalog, name, rehearsed))) > MAX_CHANGE_BYTES:
            raise Refusal(f"one change may put at most {MAX_CHANGE_BYTES // MIB} MiB of entries")
        if app.scoring != rehearsed.scoring:
            await asyncio.to_thread(ensure_scores_topic, self._cluster, self._partitions, name)
        # A query that waits gets its topic now, which spares the `send` that will start it.
        if needed - ready or name not in catalog.apps:
            await asyncio.to_thread(ensure_app_topics, self._cluster, self._partitions, name, needed - ready)
        await self.sync()
        catalog = self.history.current
        if catalog.app(name) != app:
            return None

        proposal = _new_proposal()
        change = _change(proposal, catalog, name, rehearsed)
        if _concerns_no_worker(change, app):
            return rehearsed if await self._decide(change) else None
        async with self._barriers(proposal, catalog) as cut:
            revised = await asyncio.to_thread(plan, app, cut)
            accepted = await self._decide(replace(_change(proposal, catalog, name, revised), cut=cut))
        for query, entry in accepted.queries.items() if accepted else ():
            state = "deleted" if entry is None else "suspended" if entry.suspension else "running"
            _log.info("query %s of app %s has changed, and is %s", query, name, state)
        return revised if accepted else None

    @asynccontextmanager
    async def _barriers(self, proposal: str, catalog: Catalog) -> AsyncIterator[int]:
        """Writes them, and gives the cut. The block has to decide the proposal."""
        topic, barrier = self._cluster.topics.events, pack(Barrier(proposal))
        try:
            times = await asyncio.gather(*(self._producer.send(topic, p, barrier) for p in range(self._partitions)))
            yield max(*times, catalog.cut) + 1
        except BaseException:
            # Only to spare the workers their wait: they abandon an undecided proposal themselves.
            with suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(self.abandon(proposal), _ABANDON_GRACE_S)
            raise

    async def _decide(self, entry: Change | Abandon) -> Change | None:
        """Append the entry, and give its proposal's outcome."""
        await self._producer.send(self._cluster.topics.catalog, 0, pack(entry))
        outcomes = self._history.outcomes
        try:
            await asyncio.wait_for(self._tail.until(lambda: entry.proposal in outcomes), _OUTCOME_TIMEOUT_S)
        except TimeoutError:
            raise Unavailable("Kafka did not answer in time") from None
        return outcomes[entry.proposal]

    def _append_to_history(self, entry: Change | Abandon) -> None:
        before = self._history.current
        self._history.append(entry)
        if isinstance(entry, Change) and entry.app is not None and self._history.current is not before:
            known = before.app(entry.app).streams
            rerouted = any(name in known and known[name] != (new or Stream()) for name, new in entry.streams.items())
            if rerouted or (entry.scoring and entry.scoring.fields):
                self._leases_end[entry.app] = time.monotonic() + ROUTING_LEASE_MS / 1000


def _new_proposal() -> str:
    return uuid.uuid4().hex


def _change(proposal: str, catalog: Catalog, name: str, after: App) -> Change:
    before = catalog.app(name)
    return Change(
        proposal,
        catalog.version,
        app=name,
        streams=difference(before.streams, after.streams),
        queries=difference(before.queries, after.queries),
        scoring=_scoring_patch(before, after),
        norikra=None if before.norikra == after.norikra else NorikraPatch.between(before.norikra, after.norikra),
    )


def _concerns_no_worker(change: Change, app: App) -> bool:
    """Workers take an unknown stream as keyless, and read nothing of Norikra's targets and waiting queries."""
    only_opens = all(stream == Stream() and name not in app.streams for name, stream in change.streams.items())
    return only_opens and change.norikra is not None and not change.queries and not change.scoring


def _retention(catalog: Catalog, app: str) -> Retention | None:
    return catalog.registrations[app].retention if app in catalog.registrations else None


def _scoring_patch(before: App, after: App) -> ScoringPatch | None:
    return None if before.scoring == after.scoring else ScoringPatch.between(before.scoring, after.scoring)


def _check_stream_count(count: int) -> None:
    if count > MAX_STREAMS:
        raise Refusal(f"an app may have at most {MAX_STREAMS} streams")
