"""How many requests each key may make."""

import time

from aiohttp import web

_COUNTED = web.RequestKey[bool]("counted")


class TooFast(Exception):
    """A 429."""


class Rates:
    """Each caller has a second's worth of requests in hand, and earns them back steadily."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at: dict[str, float] = {}  # by caller: when it will have them all again

    def count(self, request: web.Request, caller: str) -> None:
        """A request counts once, however often its key is checked. One that is refused does not count."""
        if _COUNTED not in request:
            now = time.monotonic()
            full_at = max(self._full_at.get(caller, now), now)
            if (full_at - now) * self._per_second > self._per_second - 1:
                raise TooFast(f"the limit is {self._per_second} requests a second (--max-key-rate); repeat it shortly")
            self._full_at[caller] = full_at + 1 / self._per_second
            request[_COUNTED] = True
