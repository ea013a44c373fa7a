"""Wires the gateway together and runs it."""

import asyncio
import gc
import signal
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

import aiohttp
from aiohttp import web

from ingest import native
from ingest.app_topics import AppTopics
from ingest.bodies import Buffer
from ingest.catalog import CatalogView
from ingest.contracts import routes as contracts
from ingest.envelopes import EnvelopeWriter
from ingest.event_api import routes as event_api
from ingest.event_api.recorder import Recorder
from ingest.gateway import Gateway
from ingest.intake import Intake
from ingest.keys import Keys
from ingest.norikra.subscriptions import Subscriptions
from ingest.probes import probe_routes
from ingest.producer import AsyncProducer
from ingest.rates import Rates
from ingest.registry import Registry
from ingest.rejected.resends import Resends
from ingest.results.reader import ResultReader
from ingest.scoring import bids, engine_api
from ingest.scoring.activity import Activity
from ingest.scoring.backfill import Backfiller
from ingest.scoring.bidder import Bidder
from ingest.scoring.links import Links
from ingest.server import serving
from ingest.store import EventStore
from ingest.store.owners import Owners
from ingest.store.writer import StoreWriter
from processors.queries import norikra as norikra_planner
from processors.queries import revisions
from processors.scoring.discovery import discovered
from processors.scoring.paths import compile_path
from schemas.cluster import Cluster
from schemas.envelope import Tick
from schemas.errors import Unavailable
from schemas.limits import EVENT_API_BATCH, MAX_KEY_RATE
from schemas.metrics.gateway import PARTITIONS
from schemas.wire import pack
from services.catalog_log import CatalogLog
from services.console import console_routes
from services.kafka_admin import (
    empty_app_topics,
    ensure_entities_topic,
    ensure_rejected_topics,
    ensure_scores_topic,
    ensure_topics,
)
from services.kafka_rights import check_gateway_rights
from services.norikra import serve_norikra
from services.norikra_ports import NorikraPorts
from services.ports import LOOPBACK

_WORKER_TIMEOUT = aiohttp.ClientTimeout(total=2)


def gateway_routes(check_workers: Callable[[], Awaitable[None]]) -> list[web.AbstractRouteDef]:
    return [
        *bids.routes,
        *native.ROUTES,
        *engine_api.routes,
        *event_api.ROUTES,
        *contracts.routes,
        *console_routes(),
        *probe_routes(check_workers),
    ]


async def serve_gateway(
    cluster: Cluster,
    *,
    partitions: int | None,
    host: str,
    port: int,
    admin_key: str,
    norikra: NorikraPorts,
    worker_ports: Sequence[int] = (),
    linger_ms: int = 5,
    max_batch: int = EVENT_API_BATCH,
    max_key_rate: int = MAX_KEY_RATE,
    tls: ssl.SSLContext | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests in flight.

    With `worker_ports`, the gateway is ready only while the workers on this machine serve every partition.
    """
    count = await asyncio.to_thread(ensure_topics, cluster, partitions)
    await asyncio.to_thread(check_gateway_rights, cluster)
    PARTITIONS.set(count)
    async with AsyncExitStack() as stack:
        producer = await stack.enter_async_context(AsyncProducer(cluster))
        await producer.connect(cluster.topics.events)
        with suppress(Unavailable):  # its acknowledgement sets the gateway's clock, as every later one does
            await producer.send(cluster.topics.events, 0, pack(Tick()))
        log = await stack.enter_async_context(CatalogLog(cluster, count))
        catalog = CatalogView(log)
        stack.callback(catalog.close)
        envelopes = EnvelopeWriter(producer, catalog, cluster.topics.events, linger_ms)
        ensure_store_topics = partial(ensure_entities_topic, cluster, count)
        owners = await stack.enter_async_context(Owners(cluster, count, catalog))
        store = EventStore(StoreWriter(catalog, envelopes, count, ensure_store_topics), owners, count)
        registry = Registry(catalog, store, partial(empty_app_topics, cluster))
        recorder = Recorder(store)
        scoring_topics = AppTopics(partial(ensure_scores_topic, cluster, count))
        intake = Intake(catalog, envelopes, count, registry, store, recorder, scoring_topics)
        links = await stack.enter_async_context(Links(owners, catalog, count))
        bidder = Bidder(cluster.topics, count, catalog, registry, producer, owners, links, scoring_topics)
        stack.push_async_callback(bidder.close)
        resends = Resends(cluster, producer, AppTopics(partial(ensure_rejected_topics, cluster, count)))
        stack.push_async_callback(resends.close)
        gateway = Gateway(
            topics=cluster.topics,
            catalog=catalog,
            planner=revisions,
            subscriptions=Subscriptions(norikra_planner),
            compile_path=compile_path,
            discover=discovered,
            keys=Keys(admin_key, catalog, Rates(max_key_rate)),
            buffer=Buffer(),
            intake=intake,
            store=store,
            owners=owners,
            registry=registry,
            recorder=recorder,
            max_batch=max_batch,
            results=await stack.enter_async_context(ResultReader(cluster, count)),
            resends=resends,
            activity=Activity(catalog, registry, intake, owners, count),
            bidder=bidder,
            backfiller=Backfiller(catalog, envelopes, owners, count),
            stopping=asyncio.Event(),
        )
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=_WORKER_TIMEOUT))
        routes = gateway_routes(partial(_check_workers, session, worker_ports, count, links))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, gateway.stopping.set)
        await serve_norikra(stack, norikra, gateway, cluster, count, producer, owners)
        gc.freeze()  # or a full collection would walk every module's objects while bids wait
        await stack.enter_async_context(serving(gateway, routes, host, port, tls))

        endings = [asyncio.create_task(gateway.stopping.wait()), asyncio.create_task(log.watch())]
        for ending in endings:
            stack.callback(ending.cancel)
        await next(asyncio.as_completed(endings))


async def _check_workers(session: aiohttp.ClientSession, ports: Sequence[int], partitions: int, links: Links) -> None:
    if not ports:
        return
    served = await asyncio.gather(*(_served_partitions(session, port) for port in ports))
    if missing := sorted(set(range(partitions)).difference(*served)):
        raise Unavailable(f"no worker is serving these partitions: {', '.join(map(str, missing))}")
    await links.tend()  # so that the first bid is priced


async def _served_partitions(session: aiohttp.ClientSession, port: int) -> list[int]:
    try:
        async with session.get(f"http://{LOOPBACK}:{port}/readyz") as reply:
            return list((await reply.json(content_type=None))["partitions"])
    except (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError):
        return []
