"""MessagePack-RPC over HTTP."""

import inspect
from functools import partial
from typing import Any

import msgpack
import msgspec
from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.gateway import GATEWAY
from ingest.norikra.arguments import decoded
from ingest.norikra.bulk import Tally
from ingest.norikra.errors import fault_of
from ingest.norikra.guard import Guard
from ingest.norikra.methods import Call, Server
from schemas.limits import MAX_BATCH_EVENTS, MAX_NORIKRA_BODY_BYTES

_REQUEST, _RESPONSE, _NOTIFICATION = 0, 1, 2
_LONGEST_ARRAY = 2 * MAX_BATCH_EVENTS  # a longer one is refused before its items are made
_SIGNATURES = {name: inspect.signature(method) for name, method in vars(Call).items() if not name.startswith("_")}


def rpc_routes(server: Server, guard: Guard) -> list[web.RouteDef]:
    return [web.route("*", "/{path:.*}", guard.around(partial(_answer, server)))]


async def _answer(server: Server, request: web.Request) -> web.Response:
    if request.method in ("GET", "HEAD") and request.path == "/":
        return web.Response(text="Norikra alive!")
    if request.method != "POST":
        return web.Response(status=405, text="Method Not Allowed", headers={"Allow": "POST"})
    if request.content_type != "application/x-msgpack":
        return web.Response(status=400, text="Bad Request: the Content-Type must be application/x-msgpack")
    with Upload(request.app[GATEWAY].buffer, MAX_NORIKRA_BODY_BYTES) as upload:
        body = await upload.read(request)
        if not body:
            return web.Response(status=411, text="Length Required")
        try:
            number, method, parameters = await work_on(len(body), lambda: _parsed(body))
        except (ValueError, TypeError, RecursionError, msgspec.DecodeError) as error:
            return web.Response(status=400, text=f"the body is not a call: {str(error) or 'it is not MessagePack'}")
        call = Call(server, len(body), lambda: request.transport is not None)
        try:
            reply = [None, await getattr(call, method)(*parameters)]
        except Exception as error:
            fault = fault_of(error, method)
            reply = [fault.name, fault.message]
    return web.Response(body=msgspec.msgpack.encode([_RESPONSE, number, *reply]), content_type="text/plain")


def _parsed(body: bytes) -> tuple[int | None, str, list[Any]]:
    msgspec.msgpack.decode(body, type=msgspec.Raw)  # or room would be made for items that an array only announces
    tally = Tally()
    # Logs hold bytes that are not UTF-8, and Fluentd has an extension type. Neither may cost a batch.
    message = msgpack.unpackb(
        body,
        unicode_errors="replace",
        strict_map_key=False,
        timestamp=1,
        ext_hook=_extension,
        max_array_len=_LONGEST_ARRAY,
        max_map_len=_LONGEST_ARRAY,
        list_hook=tally.count,
        object_hook=tally.count,
    )
    number: int | None
    match message:
        case [kind, int(number), method, list() | None as parameters] if kind == _REQUEST:
            pass
        case [kind, method, list() | None as parameters] if kind == _NOTIFICATION:
            number = None
        case _:
            raise ValueError("expected [0, id, method, parameters]")
    method, parameters = decoded(method), parameters or []
    if not isinstance(method, str) or method not in _SIGNATURES:
        raise ValueError(f"the methods are {', '.join(_SIGNATURES)}")
    _SIGNATURES[method].bind(None, *parameters)
    return number, method, parameters


def _extension(code: int, data: bytes) -> float | None:
    """Fluentd's EventTime is seconds and nanoseconds."""
    return int.from_bytes(data[:4]) + int.from_bytes(data[4:]) / 1e9 if code == 0 and len(data) == 8 else None
