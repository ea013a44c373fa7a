"""What the worker's and the archiver's processes have in common: their probes, and their ending."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable
from typing import NoReturn

from aiohttp import web
from confluent_kafka import KafkaException
from prometheus_client import CollectorRegistry

from schemas.errors import Refusal
from schemas.metrics.kinds import HEADERS, exposition

log = logging.getLogger(__name__)


def on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)


def probe_routes(
    readiness: Callable[[], tuple[bool, object]],
    registry: CollectorRegistry,
    measure: Callable[[], Awaitable[None]] | None = None,
) -> list[web.RouteDef]:
    """`readiness` gives the verdict and the reply's body. `measure` runs before each scrape."""

    async def alive(request: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def ready(request: web.Request) -> web.Response:
        is_ready, body = readiness()
        return web.json_response(body, status=200 if is_ready else 503)

    async def figures(request: web.Request) -> web.Response:
        if measure:
            await measure()
        return web.Response(body=await exposition(registry), headers=HEADERS)

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", figures)]


async def exit_after(work: Awaitable[None], *foreseen: type[Exception]) -> NoReturn:
    """Threads may be stuck on Kafka or the archive, and nothing that they hold needs an orderly end.

    The foreseen errors explain themselves, and are logged without a traceback.
    """
    plain: tuple[type[Exception], ...] = (Refusal, *foreseen)
    try:
        await work
    except KafkaException as error:
        log.error("stopping: %s", error.args[0].str())
    except plain as error:
        log.error("stopping: %s", error)
    except Exception:
        log.exception("stopping after a failure")
    else:
        os._exit(0)
    os._exit(1)
