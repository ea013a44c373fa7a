"""The archiver's process: its probes, its group, and the thread that writes."""

import asyncio
import logging
import os
import signal
import threading
from contextlib import suppress
from typing import NoReturn

from aiohttp import web
from confluent_kafka import KafkaException
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from services.archive import metrics
from services.archive.archiver import Archiver
from services.archive.group import Group

log = logging.getLogger(__name__)

_POLL_S = 0.1
_STOP_PATIENCE_S = 5


async def serve_archiver(archiver: Archiver, group: Group, host: str, port: int) -> NoReturn:
    """Serve until SIGTERM or SIGINT, and then end the process, even if a thread is stuck on the archive."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    runner = web.AppRunner(_probes(archiver, group), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, host, port).start()
    writing = asyncio.create_task(asyncio.to_thread(archiver.run, stopping))
    try:
        while not (stopping.is_set() or writing.done()):
            group.poll()
            await asyncio.sleep(_POLL_S)
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_PATIENCE_S):
                await writing
                await asyncio.to_thread(group.leave)
    except KafkaException as error:
        log.error("stopping: %s", error.args[0].str())
    except Exception:
        log.exception("stopping after a failure")
    else:
        os._exit(0)
    os._exit(1)


def _probes(archiver: Archiver, group: Group) -> web.Application:
    async def alive(request: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def ready(request: web.Request) -> web.Response:
        if obstacle := archiver.obstacle:
            return web.json_response({"message": obstacle}, status=503)
        return web.json_response({"partitions": sorted(group.partitions or ())})

    async def figures(request: web.Request) -> web.Response:
        try:
            lags = await asyncio.to_thread(group.lags)
        except KafkaException:
            lags = {}
        metrics.LAG.clear()
        for partition, lag in lags.items():
            metrics.LAG.labels(partition).set(lag)
        return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    application = web.Application()
    application.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", figures)])
    return application
