"""The archiver's process: its probes, its group, and the thread that writes."""

import asyncio
import threading
from contextlib import suppress
from functools import partial
from typing import NoReturn

from aiohttp import web
from confluent_kafka import KafkaException

from schemas.metrics import archiver as metrics
from services.archive.archiver import Archiver
from services.archive.group import Group
from services.role_process import exit_after, on_stop_signal, probe_routes

_POLL_S = 0.1
_STOP_PATIENCE_S = 5


async def serve_archiver(archiver: Archiver, group: Group, host: str, port: int) -> NoReturn:
    """Serve until SIGTERM or SIGINT, and then end the process, even if a thread is stuck on the archive."""
    stopping = threading.Event()
    on_stop_signal(stopping.set)
    application = web.Application()
    application.add_routes(
        probe_routes(partial(_readiness, archiver, group), metrics.REGISTRY, partial(_measure, group))
    )
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, host, port).start()
    await exit_after(_run(archiver, group, stopping))


async def _run(archiver: Archiver, group: Group, stopping: threading.Event) -> None:
    writing = asyncio.create_task(asyncio.to_thread(archiver.run, stopping))
    while not (stopping.is_set() or writing.done()):
        group.poll()
        await asyncio.sleep(_POLL_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(_STOP_PATIENCE_S):
            await writing
            await asyncio.to_thread(group.leave)


def _readiness(archiver: Archiver, group: Group) -> tuple[bool, object]:
    if obstacle := archiver.obstacle:
        return False, {"message": obstacle}
    return True, {"partitions": sorted(group.partitions or ())}


async def _measure(group: Group) -> None:
    try:
        lags = await asyncio.to_thread(group.lags)
    except KafkaException:
        lags = {}
    metrics.LAG.clear()
    for partition, lag in lags.items():
        metrics.LAG.labels(partition).set(lag)
