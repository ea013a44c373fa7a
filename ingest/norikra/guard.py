"""Keeps web pages away from ports that have no authentication."""

import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import wraps

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from ingest.errors import HttpError
from ingest.gateway import GATEWAY

_BROWSER_HEADERS = ("Origin", "Referer", "Sec-Fetch-Site")


class Guard:
    """`host` is the address listened on, and `names` are further names that may lead to it."""

    def __init__(self, host: str, names: Iterable[str]) -> None:
        self._names = {name.lower() for name in ("localhost", socket.gethostname(), host, *names)}
        self._on_loopback = host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)

    def around(self, handler: Handler) -> Handler:
        @wraps(handler)
        async def guarded(request: web.Request) -> web.StreamResponse:
            self._check(request)
            request.app[GATEWAY].keys.rates.count(request, "norikra")  # its callers have no keys to tell them apart
            return await handler(request)

        return guarded

    def _check(self, request: web.Request) -> None:
        headers, own = request.headers, f"http://{request.headers.get('Host', '')}"
        # A form's POST needs no permission from us, so it is not enough to send no CORS headers.
        if (
            headers.get("Origin", own) != own
            or not headers.get("Referer", f"{own}/").startswith(f"{own}/")
            or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        ):
            raise HttpError(403, "this port answers no cross-origin request")
        # A page whose own name has been pointed at this address is of the same origin, and its GET bears no mark.
        # Other clients may reach a public address by any name.
        could_be_page = any(name in headers for name in _BROWSER_HEADERS) or (
            request.method != "POST" and request.path != "/"
        )
        if (self._on_loopback or could_be_page) and "Host" in headers and not self._is_ours(own):
            raise HttpError(403, "this port does not answer to that host name; use its address, or --norikra-name")

    def _is_ours(self, origin: str) -> bool:
        with suppress(ValueError):
            name = URL(origin).host or ""
            return name in self._names or _is_address(name)
        return False


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return False
