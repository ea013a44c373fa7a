"""Reads request bodies into a bounded buffer."""

import asyncio
import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ingest.errors import HttpError
from schemas.errors import Refusal
from schemas.limits import MAX_BODY_BYTES, MIB

T = TypeVar("T")

_BUFFER_BYTES = 64 * MIB
_REQUEST_OVERHEAD_BYTES = 4096  # so that the number of tiny requests is bounded too
_UPLOAD_TIMEOUT_S = 60
_INLINE_BYTES = 256 * 1024

# One thread, so that only one large body at a time is taken apart in memory.
_LARGE_BODIES = ThreadPoolExecutor(1, "large-bodies")


async def work_on(size: int, work: Callable[[], T]) -> T:
    """Work on few bytes is done in place; work on many would hold up every other request."""
    if size <= _INLINE_BYTES:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_LARGE_BODIES, work)


class Buffer:
    """Counts the bytes of the requests that have begun and are not yet answered."""

    def __init__(self) -> None:
        self.used = 0


class Upload:
    """One request's share of the buffer, held until the `with` block ends."""

    def __init__(self, buffer: Buffer, limit: int = MAX_BODY_BYTES) -> None:
        self._buffer = buffer
        self._limit = limit
        self._held = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._buffer.used -= self._held

    async def read(self, request: web.Request, *, is_text: bool = True) -> bytes:
        """The body, inflated. Text loses its byte order mark."""
        encoding = request.headers.get("Content-Encoding", "").lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise HttpError(415, "the only Content-Encoding supported is gzip")
        self._check_size(request.content_length or 0)
        body = await self._receive(request)
        if encoding.endswith("gzip"):
            # Deflate shrinks by 1000 to 1 at the most.
            body = await work_on(1000 * len(body), lambda: self._inflate(body))
            self._hold(len(body))
        return body.removeprefix(BOM_UTF8) if is_text else body

    async def _receive(self, request: web.Request) -> bytes:
        content = request.content
        try:
            body = bytearray(content.read_nowait())
            self._hold(len(body))
            if not content.at_eof():
                async with asyncio.timeout(_UPLOAD_TIMEOUT_S):
                    while chunk := await content.readany():
                        body += chunk
                        self._hold(len(body))
        except TimeoutError:
            raise HttpError(408, f"the body did not arrive within {_UPLOAD_TIMEOUT_S} seconds") from None
        except (web.RequestPayloadError, HttpProcessingError, OSError):
            raise Refusal("the body is cut short, or its chunks are malformed") from None
        return bytes(body)

    def _inflate(self, body: bytes) -> bytes:
        try:
            return gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Refusal(f"the body is not valid gzip: {error}") from None

    def _hold(self, size: int) -> None:
        self._check_size(size)
        more = size + _REQUEST_OVERHEAD_BYTES - self._held
        if self._buffer.used + more > _BUFFER_BYTES:
            raise HttpError(429, "the gateway's buffer is full; repeat the request shortly")
        self._buffer.used += more
        self._held += more

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            limit = f"{self._limit // MIB} MiB" if self._limit >= MIB else f"{self._limit // 1024} KiB"
            raise HttpError(413, f"the body is larger than {limit}")
