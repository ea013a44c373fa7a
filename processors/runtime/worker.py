"""A worker: a Faust app whose agent feeds the partitions that it owns, and the loop that gives them their turns."""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Awaitable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, cast

from faust.exceptions import ConsumerNotStarted
from faust.types import TP

from processors.runtime.assignment import Report, Share
from processors.runtime.disks import Disks
from processors.runtime.faust_hooks import BatchSchema, Store
from processors.runtime.feed import Batch, Feed
from processors.runtime.owner import Owner, Shared
from processors.runtime.prompts import Ticker
from processors.runtime.restore import Changelog
from processors.runtime.settings import Settings, faust_app
from processors.runtime.standby import Following, Standby
from processors.runtime.suspending import suspend
from processors.runtime.trimming import trim_shuffle
from processors.runtime.urgency import Urgency
from schemas.errors import Unavailable
from schemas.metrics import worker as metrics
from schemas.protocols import CatalogFeed
from schemas.reads import BidAnswer, BidQuestion, Page, Question

log = logging.getLogger(__name__)

_ORPHAN_PROPOSAL_S = 5.0  # a gateway decides its proposal in far less, unless it has died
_PUBLISH_S = 1.0
_LEAVE_S = 5.0
_REVIEW_S = 0.2


class Worker:
    def __init__(self, settings: Settings, changelog: Changelog, catalog: CatalogFeed) -> None:
        self._interval_s = settings.commit_interval_ms / 1000
        self._owners: dict[int, Owner] = {}
        self._standbys: dict[int, Standby] = {}
        self._awaited: set[int] = set()
        self._settled_in = False  # whether it has had its full share, with every standby warm
        self._ticker = Ticker(settings.cluster)
        self._working = asyncio.Lock()
        self._assigned = False  # while a rebalance is under way, any partition may be someone else's
        self._generation = -1
        self._stopping = False
        self._backlog = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

        feed, topics = Feed(Report(settings.standby_replicas)), settings.cluster.topics
        self._app = app = faust_app(settings, feed)
        table = app.Table("state", partitions=settings.partitions, changelog_topic=app.topic(topics.changelog))
        inputs = app.topic(topics.events, topics.shuffle, schema=BatchSchema(), acks=False)
        app.agent(inputs, name="partitions")(self._feed_owners)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        self._disks = Disks(cast(Store, cast(Any, table).data), settings.partitions, changelog.id)
        self._shared = Shared(
            settings.cluster,
            settings.partitions,
            changelog,
            catalog,
            feed,
            self._backlog,
            Urgency(),
            settings.max_state_bytes,
        )
        self._following = Following(settings.cluster, changelog, catalog, self._shared.urgency)
        metrics.PARTITIONS.labels("serving").set_function(lambda: len(self.served))
        metrics.PARTITIONS.labels("restoring").set_function(lambda: len(self._owners) - len(self.served))
        metrics.PARTITIONS.labels("standby").set_function(lambda: len(self._warm_standbys))
        metrics.PARTITIONS.labels("warming").set_function(lambda: len(self._standbys) - len(self._warm_standbys))

    @property
    def served(self) -> list[int]:
        return sorted(number for number, owner in self._owners.items() if owner.restored)

    @property
    def owners(self) -> list[Owner]:
        """Those that are past their restore, and whose partitions cannot be another worker's by now."""
        return [owner for owner in self._owners.values() if owner.serving and self._assigned]

    @property
    def ready(self) -> bool:
        """A new worker also waits for its standbys, so that a rolling restart never removes the only warm copy."""
        return self._assigned and self._settled_in and len(self.served) == len(self._owners)

    @property
    def _warm_standbys(self) -> set[int]:
        return {number for number, standby in self._standbys.items() if standby.warm}

    def status(self) -> dict[str, list[int]]:
        served, warm = self.served, self._warm_standbys
        return {
            "partitions": served,
            "restoring": sorted(self._owners.keys() - served),
            "standbys": sorted(warm),
            "warming": sorted(self._standbys.keys() - warm),
        }

    async def answer(self, question: Question) -> Page:
        if (owner := self._owners.get(question.partition)) is None:
            raise Unavailable("it is moving to another worker")
        return await owner.answer(question.offset, question.read)

    def bid(self, question: BidQuestion) -> BidAnswer | None:
        """None unless the partition is served here."""
        self._shared.urgency.notice_bid()
        owner = self._owners.get(question.partition)
        return owner.bid(question) if owner else None

    async def run(self, stop: Awaitable[object]) -> None:
        """Until `stop`, or the first failure, which is raised. Only a new process can go on after that."""
        for work in (
            self._app.start,
            self._watch_faust,
            self._give_turns,
            self._publish_offsets,
            self._abandon_orphans,
            self._report_halts,
            self._review_standbys,
            self._disks.keep_tidy,
            partial(trim_shuffle, self._shared.cluster, self._committed),
        ):
            self._spawn(work())
        try:
            stopping = asyncio.ensure_future(stop)
            await asyncio.wait([stopping, cast(Any, self._failure)], return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            stopping.result()
            self._stopping = True
            await self._on_revoked()
        finally:
            self._assigned = False
            with suppress(TimeoutError, ConsumerNotStarted):
                await asyncio.wait_for(self._app.leave_group(), _LEAVE_S)
        # Only now, since the others need not wait for it. Closing saves the next start some restoring.
        await self._release(set(), set())
        self._disks.close_all_but(set())

    async def _watch_faust(self) -> None:
        await self._app.wait_until_stopped()
        raise RuntimeError("Faust has stopped") from self._app.crash_reason

    async def _feed_owners(self, batches: AsyncIterable[Batch]) -> None:
        """Faust would restart an agent that fails, and go on without the batch."""
        await self._guarded(self._take_all(batches))

    async def _take_all(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            if owner := self._owners.get(batch.source.partition):
                owner.take(batch)
                if owner.has_backlog:
                    self._backlog.set()

    async def _give_turns(self) -> None:
        """One round each commit interval. Input gathers in between, since large steps are cheaper."""
        while True:
            next_round = time.monotonic() + self._interval_s
            self._backlog.clear()
            for owner in list(self._owners.values()):
                async with self._working:
                    if self._assigned and await owner.turn(self._interval_s):
                        self._backlog.set()
                if self._shared.urgency.bidding:
                    await self._shared.urgency.give_way()
            owners = self._owners.values() if self._assigned else ()
            self._ticker.prompt([(owner.number, need) for owner in owners for need in owner.overdue_needs()])
            await asyncio.sleep(0)
            with suppress(TimeoutError):
                async with asyncio.timeout(next_round - time.monotonic()):
                    await self._backlog.wait()

    def _committed(self) -> dict[TP, int]:
        return {source: at for owner in self._owners.values() for source, at in owner.committed.items()}

    async def _publish_offsets(self) -> None:
        published: dict[TP, int] = {}
        while True:
            await asyncio.sleep(_PUBLISH_S)
            offsets = self._committed()
            if self._assigned and offsets and offsets != published and await self._app.publish_offsets(offsets):
                published = offsets

    async def _abandon_orphans(self) -> None:
        while True:
            await asyncio.sleep(1)
            for proposal in {owner.stalled_by(_ORPHAN_PROPOSAL_S) for owner in self._owners.values()}:
                if proposal is not None:
                    with suppress(Unavailable):
                        await self._shared.catalog.abandon(proposal)

    async def _report_halts(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_S)
            for (app, query), halt in [each for owner in self._owners.values() for each in owner.halts().items()]:
                await suspend(self._shared.catalog, app, query, halt)

    async def _review_standbys(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_S)
            if not self._assigned:
                continue
            warm = self._warm_standbys
            self._settled_in |= not self._awaited and len(warm) == len(self._standbys)
            if self._awaited and self._awaited <= warm:
                await self._app.rebalance()

    async def _on_revoked(self, *_: object, **__: object) -> None:
        self._assigned = False
        async with self._working:
            await self._guarded(self._settle_all())
        feed, warm = self._shared.feed, self._warm_standbys.union(self.served)
        feed.report = Report(
            feed.report.standby_replicas,
            self._generation,
            frozenset(self._owners),
            frozenset(warm),
            self._disks.offsets(),
        )

    async def _settle_all(self) -> None:
        for owner in self._owners.values():
            await owner.settle()

    async def _on_assigned(self, *_: object, **__: object) -> None:
        async with self._working:
            if not self._stopping:
                await self._guarded(self._reassign(self._shared.feed.share))

    async def _reassign(self, share: Share) -> None:
        # After a missed generation, others may have had a partition in the meantime.
        generation = self._app.consumer_generation_id
        kept = share.owned if generation == self._generation + 1 else set()
        self._generation = generation
        await self._release(kept, share.standbys)
        for owner in self._owners.values():
            owner.seek()
        for number in share.owned - self._owners.keys():
            self._owners[number] = Owner(number, self._disks.open(number), self._shared)
            self._spawn(self._owners[number].take_over())
            self._ticker.tick(number)  # expired input shows as a gap, which needs a record behind it
        for number in share.standbys - self._standbys.keys():
            self._standbys[number] = Standby(number, self._disks.open(number), self._following)
            self._spawn(self._standbys[number].follow())
        self._disks.close_all_but(share.owned | share.standbys)
        self._awaited = share.awaited
        self._assigned = not self._failure.done()
        log.info("assigned partitions %s, and standbys of %s", sorted(share.owned), sorted(share.standbys))

    async def _release(self, kept_owners: set[int], kept_standbys: set[int]) -> None:
        await asyncio.gather(
            *(self._owners.pop(number).release() for number in self._owners.keys() - kept_owners),
            *(self._standbys.pop(number).release() for number in self._standbys.keys() - kept_standbys),
        )

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(self._guarded(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._assigned = False
            if not self._failure.done():
                self._failure.set_result(error)
