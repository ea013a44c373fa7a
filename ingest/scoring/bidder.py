"""Prices a bid request: asks the user's owner, logs the answer, and gives prices only once Kafka has them."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from ingest import clock
from ingest.app_topics import AppTopics
from ingest.catalog import CatalogView
from ingest.producer import AsyncProducer
from ingest.registry import Registry
from ingest.scoring.links import Links
from ingest.store.owners import Owners
from schemas.activity import BIDS_KEY, BIDS_STREAM, BidLog, Priced, Withdrawal
from schemas.catalog import App
from schemas.envelope import Envelope, Slice
from schemas.errors import Unavailable
from schemas.event_store import DEFAULT_CHANNEL
from schemas.http.openrtb import BidRequest
from schemas.limits import DEFAULT_TMAX_MS, MAX_EVENT_BYTES, MAX_TMAX_MS
from schemas.metrics import gateway as metrics
from schemas.partitioner import partition_of
from schemas.reads import BidAnswer, BidQuestion, EventsById
from schemas.scoring import Model
from schemas.topics import Topics
from schemas.wire import pack

_log = logging.getLogger(__name__)

# Shares of the deadline. The first leaves Kafka time, which makes withdrawals rare; the second leaves the reply time.
_WORKER_SHARE = 0.7
_KAFKA_SHARE = 0.9
_SWITCH_PATIENCE_S = 2.0
_WITHDRAWAL_PATIENCE_S = 600
_WITHDRAWAL_PAUSE_S = 0.5
_CLOSING_S = 4.0
_TRIAL_PATIENCE_S = 4.0

_to_json = msgspec.json.Encoder().encode

Cause = Literal["worker", "kafka", "size"]


class Bid(NamedTuple):
    app: str
    event_type: str
    request: BidRequest
    text: bytes
    arrived: float  # on the monotonic clock
    currency: str | None  # given when only the best bid that the request takes will be sent

    def seconds_left(self, share: float) -> float:
        tmax = DEFAULT_TMAX_MS if self.request.tmax is None else min(self.request.tmax, MAX_TMAX_MS)
        return self.arrived + share * tmax / 1000 - time.monotonic()


class Reply(NamedTuple):
    prices: list[Priced]
    degraded: Cause | None


class Bidder:
    def __init__(
        self,
        topics: Topics,
        partitions: int,
        catalog: CatalogView,
        registry: Registry,
        producer: AsyncProducer,
        owners: Owners,
        links: Links,
        scoring_topics: AppTopics,
    ) -> None:
        self._topics = topics
        self._partitions = partitions
        self._catalog = catalog
        self._registry = registry
        self._producer = producer
        self._owners = owners
        self._links = links
        self._scoring_topics = scoring_topics
        self._errands: set[asyncio.Task[None]] = set()
        self._registering: set[str] = set()
        # A series that first appears at 1 shows no increase.
        for outcome in ("priced", "empty", "degraded"):
            metrics.BIDS.labels(outcome)
        for cause in get_args(Cause):
            metrics.BIDS_DEGRADED.labels(cause)

    async def price(self, bid: Bid) -> Reply:
        """Never fails, and never outlasts the deadline."""
        reply = await self._price(bid)
        metrics.BID_SECONDS.observe(time.monotonic() - bid.arrived)
        prices = [price for each in reply.prices for price in each.scores.values()]
        metrics.BIDS.labels("degraded" if reply.degraded else "priced" if prices else "empty").inc()
        if reply.degraded:
            metrics.BIDS_DEGRADED.labels(reply.degraded).inc()
        for price in prices:
            metrics.BID_PRICES.observe(price)
        return reply

    async def trial(self, bid: Bid) -> BidAnswer:
        """What the bid would get now. Nothing is logged, so no profile changes and no score is published."""
        request, now_ms = bid.request, time.time_ns() // 1_000_000
        if not _has_prices((await self._catalog.latest()).app(bid.app), now_ms):
            return BidAnswer(request.unpriced(), {}, [{} for _ in request.imp])
        partition = partition_of((request.user_id or request.id).encode(), self._partitions)
        question = BidQuestion(partition, bid.app, request.user_id, now_ms, bid.event_type, bid.text)
        if (answer := await self._links.ask(question, _TRIAL_PATIENCE_S)) is None:
            raise Unavailable("the worker that has this user did not answer")
        return answer

    async def follow_change(self, app: str) -> None:
        """Bids wait for no worker to learn of a change, so the change waits a little for those that there are."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_SWITCH_PATIENCE_S):
                if owned := await self._owners.locate():
                    nothing = EventsById(app=app, channel=DEFAULT_CHANNEL, ids=[])
                    sources = await self._owners.sources(list(owned))
                    await asyncio.gather(self._links.tend(), *(ask(nothing) for ask in sources))

    async def close(self) -> None:
        if self._errands:
            await asyncio.wait(self._errands, timeout=_CLOSING_S)

    async def _price(self, bid: Bid) -> Reply:
        request, catalog, now_ms = bid.request, self._catalog.held(), clock.now_ms()
        if self._catalog.kafka_away:
            return Reply(request.unpriced(), "kafka")
        is_new = bid.app not in catalog.registrations or bid.app not in self._scoring_topics.ready
        if is_new and bid.app not in self._registering:
            self._registering.add(bid.app)
            self._run(self._register(bid.app))
        user = request.user_id
        log = unpriced = BidLog(
            key=user or request.id,
            user=user,
            time=now_ms,
            event_type=bid.event_type,
            request=msgspec.Raw(bid.text),
            reply=request.unpriced(),
        )
        partition = partition_of(log.key.encode(), self._partitions)
        cause: Cause | None = None
        if _has_prices(catalog.app(bid.app), now_ms):
            question = BidQuestion(partition, bid.app, user, now_ms, bid.event_type, bid.text)
            answer = await self._links.ask(question, bid.seconds_left(_WORKER_SHARE))
            if answer is None or bid.seconds_left(_KAFKA_SHARE) <= 0:
                cause = "worker"
            else:
                sent = answer.reply if bid.currency is None else request.best_bids(answer.reply, bid.currency)
                log = replace(log, reply=sent, models=answer.models, features=answer.features)
        if len(text := _to_json(log)) > MAX_EVENT_BYTES:
            cause = "size"
        if cause:
            log = replace(unpriced, degraded=True)
            text = _to_json(log)

        envelope = Envelope([Slice(bid.app, BIDS_STREAM, BIDS_KEY, None, b"[%b]" % text)])
        delivery = self._producer.send(self._topics.events, partition, pack(envelope))
        delivery.add_done_callback(self._count)
        if not cause:
            await asyncio.wait([delivery], timeout=bid.seconds_left(_KAFKA_SHARE))
            if not delivery.done() or delivery.exception() or bid.seconds_left(1) < 0:
                cause = "kafka"
                if any(each.scores for each in log.reply):
                    withdrawal = Withdrawal(user, now_ms, bid.event_type, request.id, log.reply, log.models)
                    self._run(self._withdraw(bid.app, partition, log.key, withdrawal))
        return Reply(unpriced.reply if cause else log.reply, cause)

    def _count(self, delivery: asyncio.Future[int]) -> None:
        if delivery.exception():
            self._catalog.suspect_outage()
        else:
            metrics.EVENTS_ACCEPTED.inc()

    async def _withdraw(self, app: str, partition: int, key: str, withdrawal: Withdrawal) -> None:
        """A write cannot be called back, so the worker will publish these prices, which were never sent."""
        metrics.BIDS_WITHDRAWN.inc()
        give_up_at = time.monotonic() + _WITHDRAWAL_PATIENCE_S
        while time.monotonic() < give_up_at:
            with suppress(Unavailable):
                await self._catalog.leased()
                await self._producer.send(self._topics.scores(app), partition, _to_json(withdrawal), key.encode())
                return
            await asyncio.sleep(_WITHDRAWAL_PAUSE_S)
        _log.error(
            "The prices of bid %r of app %s were not sent, and could not be withdrawn", withdrawal.request_id, app
        )

    async def _register(self, app: str) -> None:
        try:
            with suppress(Unavailable):  # the next bid tries again
                await self._registry.registered(app)
                await self._scoring_topics.ensure(app)
        finally:
            self._registering.discard(app)

    def _run(self, errand: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(errand)
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)


def _has_prices(app: App, now_ms: int) -> bool:
    return any(_prices_bids(model, now_ms) for model in app.scoring.models.values())


def _prices_bids(model: Model, now_ms: int) -> bool:
    has_ended = isinstance(model.end_date, int) and model.end_date <= now_ms
    return model.active and model.used and model.value is not None and not has_ended
