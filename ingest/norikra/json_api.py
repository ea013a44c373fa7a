"""The JSON API, under /api."""

import json
import os
import re
import time
from email.utils import formatdate
from functools import partial
from typing import Any

from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.norikra.bulk import check_json
from ingest.norikra.errors import ClientError, fault_of
from ingest.norikra.guard import Guard
from ingest.norikra.methods import Call, Server
from ingest.norikra.targets import target_names
from schemas.limits import MAX_NORIKRA_BODY_BYTES, MIB
from schemas.metrics import gateway as metrics

# For each method: its verb, and the names of its arguments.
_METHODS = {
    "open": ("POST", "target", "fields", "auto_field"),
    "close": ("POST", "target"),
    "modify": ("POST", "target", "auto_field"),
    "register": ("POST", "query_name", "query_group", "expression"),
    "deregister": ("POST", "query_name"),
    "reserve": ("POST", "target", "fieldname", "type"),
    "send": ("POST", "target", "events"),
    "event": ("POST", "query_name"),
    "sweep": ("POST", "query_group"),
    "see": ("GET", "query_name"),
    "fields": ("GET", "target"),
    "targets": ("GET",),
    "queries": ("GET",),
    "logs": ("GET",),
}

_has_surrogate = re.compile(rb"\\u[dD][89a-fA-F]").search


def json_routes(server: Server, guard: Guard) -> list[web.RouteDef]:
    return [
        *(
            web.route(verb, f"/api/{name}", guard.around(partial(_answer, server, name)))
            for name, (verb, *_) in _METHODS.items()
        ),
        web.get("/api/engine_statistics", guard.around(partial(_statistics, server))),
        web.options("/api/{name}", guard.around(_nothing)),
    ]


async def _answer(server: Server, method: str, request: web.Request) -> web.Response:
    with Upload(request.app[GATEWAY].buffer, MAX_NORIKRA_BODY_BYTES) as upload:
        body = await upload.read(request)
        arguments, flaw = await work_on(len(body), lambda: _arguments(body, _METHODS[method][1:]))
        try:
            result = await getattr(Call(server, len(body), lambda: request.transport is not None), method)(*arguments)
        except Exception as error:
            fault = fault_of(flaw if flaw and isinstance(error, ClientError) else error, method)
            return json_reply({"error": fault.name, "message": fault.message}, fault.status)
    if method == "queries":
        result = [query for query in result if not query["suspended"]]
    return json_reply({"result": result} if isinstance(result, bool) else result)


def _arguments(body: bytes, names: tuple[str, ...]) -> tuple[list[Any], ClientError | None]:
    """A body that cannot be read gives no arguments. If the call needs some, the error says what was wrong with it."""
    check_json(body)
    try:
        # Unlike msgspec, this takes NaN and half a surrogate pair, neither of which may cost a batch.
        given = json.loads(body.decode(errors="replace").strip() or "{}")
        if _has_surrogate(body):
            given = json.loads(json.dumps(given, ensure_ascii=False).encode(errors="replace"))
        if not isinstance(given, dict | list):
            raise ValueError("it is a single value")
    except (ValueError, RecursionError) as error:
        return [None] * len(names), ClientError(f"the body is not a JSON object or array: {error}")
    named = given if isinstance(given, dict) else dict(zip(names, given, strict=False))
    return [named.get(name) for name in names], None


async def _nothing(request: web.Request) -> web.Response:
    return web.Response()


async def _statistics(server: Server, request: web.Request) -> web.Response:
    """The counts and the memory are this gateway's."""
    app = server.catalog.store.history.current.app(server.editor.app)
    hours, minutes = divmod(int(time.time() - server.started) // 60, 60)
    resident = metrics.REGISTRY.get_sample_value("process_resident_memory_bytes") or 0
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return json_reply(
        {
            "started": formatdate(server.started, localtime=True),
            "uptime": f"{hours // 24} days, {hours % 24:02}:{minutes:02}",
            "memory": {"heap": _memory(resident, machine), "nonheap": _memory(0, machine)},
            "garbage_collector": {},
            "input_events": server.sender.received,
            "processed_events": server.sender.stored,
            "output_events": server.pools.delivered,
            "bad_values": server.sender.bad_values,
            "queries": sum(not each.suspended for each in app.norikra.subscriptions.values()),
            "targets": len(target_names(app)),
        }
    )


def _memory(used: float, most: int) -> dict[str, float]:
    size, percent = round(used / MIB), round(100 * used / most, 1)
    return {"max": most // MIB, "committed": size, "committed_percent": percent, "used": size, "used_percent": percent}
