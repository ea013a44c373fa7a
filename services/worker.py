"""Wires a worker together and runs it."""

import asyncio
import gc
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NoReturn

import uvloop
from aiohttp import web

from processors.partition.shuffle import ShuffleGap
from processors.runtime.disk import DamagedDisk
from processors.runtime.reads import ReadService
from processors.runtime.restore import describe_changelog
from processors.runtime.settings import Settings
from processors.runtime.worker import Worker
from processors.scoring.scorer import Preloader
from schemas.cluster import Cluster
from schemas.limits import MAX_BODY_BYTES, MIB
from schemas.metrics import worker as metrics
from schemas.reads import BID_PATH, READ_PATH
from schemas.status import STATUS_PATH
from services.catalog_log import CatalogLog
from services.folders import exclusive_use
from services.kafka_admin import ensure_topics
from services.kafka_rights import check_worker_rights
from services.ports import public_host, reachable_address
from services.role_process import exit_after, on_stop_signal, probe_routes
from services.worker_report import Reporter

# Rows make no cycles, and at the stock threshold the collector would walk them again and again.
_ALLOCATIONS_PER_COLLECTION = 500_000


def run_worker(
    cluster: Cluster,
    *,
    partitions: int | None,
    data_dir: Path,
    host: str,
    port: int,
    advertised_host: str | None,
    commit_interval_ms: int,
    session_timeout_ms: int,
    standby_replicas: int,
    max_state_mib: int,
) -> NoReturn:
    """Serve until SIGTERM or SIGINT, or until anything fails, and then end the process."""
    with exclusive_use(data_dir, "worker"):
        count = ensure_topics(cluster, partitions)
        check_worker_rights(cluster)
        url = f"http://{reachable_address(advertised_host or public_host(host), port)}"
        settings = Settings(
            cluster,
            count,
            data_dir.absolute(),
            url,
            commit_interval_ms,
            session_timeout_ms,
            standby_replicas,
            max_state_mib * MIB,
        )
        uvloop.run(_serve(settings, host, port))


async def _serve(settings: Settings, host: str, port: int) -> NoReturn:
    stopping = asyncio.Event()
    on_stop_signal(stopping.set)
    async with AsyncExitStack() as stack:
        catalog = await stack.enter_async_context(CatalogLog(settings.cluster, settings.partitions))
        catalog.prepare_with(Preloader())  # the old models price bids meanwhile
        worker = Worker(settings, await asyncio.to_thread(describe_changelog, settings.cluster), catalog)
        application = web.Application(client_max_size=MAX_BODY_BYTES)
        reporter = Reporter(settings, worker, catalog)
        reads = ReadService(catalog, worker.answer, worker.bid, reporter.report)
        application.add_routes(
            probe_routes(lambda: (worker.ready, worker.status()), metrics.REGISTRY, reporter.measure)
        )
        application.add_routes(
            [
                web.post(READ_PATH, reads.handle),
                web.get(BID_PATH, reads.handle_bids),
                web.get(STATUS_PATH, reads.handle_status),
            ]
        )
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, host, port).start()
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        endings = [asyncio.create_task(stopping.wait()), asyncio.create_task(catalog.watch())]
        await exit_after(worker.run(next(asyncio.as_completed(endings))), DamagedDisk, ShuffleGap)
