"""How a failure looks over HTTP."""

import logging

import msgspec
from aiohttp import web

from ingest.rates import TooFast
from schemas.errors import QueryError, Refusal, Unavailable, UnknownFormat, WouldDropState
from schemas.http.common import Error

_log = logging.getLogger(__name__)

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class HttpError(Exception):
    """A failure with a status of its own. A plain `Refusal` is a 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def error_reply(status: int, message: str, **details: int) -> web.Response:
    # A message may quote a header or a path, and those need not be valid UTF-8.
    reply = json_reply(Error(message.encode(errors="replace").decode(), **details), status)
    reply.headers.update(_HEADERS.get(status, {}))
    return reply


def reply_to(error: Exception) -> web.Response:
    match error:
        case HttpError():
            return error_reply(error.status, str(error))
        case TooFast():
            return error_reply(429, str(error))
        case Unavailable() | UnknownFormat():
            return error_reply(503, str(error))
        case QueryError():
            return error_reply(400, str(error), line=error.line, column=error.column)
        case WouldDropState():
            return error_reply(409, str(error))
        case Refusal():
            return error_reply(400, str(error))
        case web.HTTPException():
            reply = error_reply(error.status, error.reason.lower())
            if "Allow" in error.headers:
                reply.headers["Allow"] = error.headers["Allow"]
            return reply
        case _:
            _log.error("A request failed", exc_info=error)
            return error_reply(500, "the gateway failed; its log has the cause")
