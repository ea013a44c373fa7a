"""The gateway's HTTP API, as the commands use it."""

import math
import re
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
import requests

from schemas.backfill import Batch, Start
from schemas.catalog import Stream
from schemas.explanation import Explanation
from schemas.norikra import Outcome, Stats
from schemas.rejected import RejectedPage, Resend, Resent
from schemas.scoring import Scoring, ScoringPatch
from schemas.status import Overview
from schemas.suspension import Suspension
from services.failure import Failure
from services.tls import trusted_certificates

T = TypeVar("T")
Kind = Literal["streams", "queries"]

_TIMEOUTS = (5, 45)  # to connect, and to read; a followed query sends a heartbeat well within that
_PASSING_STATUSES = (429, 502, 503, 504)  # the last three also come from a proxy whose gateway is away
LOST_CONNECTION = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
_LOCAL_URL = re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:|/|$)")
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Refused(Failure):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class RejectedEvent(msgspec.Struct):
    index: int
    error: str


class Receipt(msgspec.Struct):
    accepted: int
    rejected: list[RejectedEvent]


class QueryListing(msgspec.Struct):
    name: str
    epl: str
    gauges: int
    suspension: Suspension | None = None
    skipped: list[Suspension] = []


class _StreamListing(Stream, frozen=True, kw_only=True):
    name: str


class _Streams(msgspec.Struct):
    streams: list[_StreamListing]


class _Queries(msgspec.Struct):
    queries: list[QueryListing]


class _Error(msgspec.Struct):
    message: str


class _Bearer(requests.auth.AuthBase):
    """As `auth` rather than a plain header, which an entry in ~/.netrc would replace."""

    def __init__(self, key: str) -> None:
        self._header = f"Bearer {key}".encode().decode("latin-1")  # puts UTF-8 on the wire

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = self._header
        return request


class Client:
    """Repeats a request for up to `retry_seconds` while the gateway is away or busy. Not for several threads."""

    def __init__(self, url: str, key: str | None, app: str | None, retry_seconds: float) -> None:
        if not key:
            raise Failure("give an access key with --key, HEADRACE_KEY or HEADRACE_ADMIN_KEY")
        if not key.strip().isprintable():
            raise Failure("the access key holds a line break or another unprintable character")
        if not url.lower().startswith(("http://", "https://")):
            raise Failure(f"--url must start with http:// or https://: {url}")
        self._url = url.rstrip("/")
        self._retry_seconds = retry_seconds
        self._session = requests.Session()
        # A proxy that the environment names cannot reach this machine's loopback.
        self._session.trust_env = not _LOCAL_URL.match(url)
        self._trusted = trusted_certificates() if url.lower().startswith("https") else True
        self._session.auth = _Bearer(key.strip())
        self._session.params = {} if app is None else {"app": app}

    def streams(self) -> dict[str, Stream]:
        listed = self._decoded(self._request("GET", "streams"), _Streams).streams
        return {stream.name: msgspec.convert(msgspec.to_builtins(stream), Stream) for stream in listed}

    def queries(self) -> dict[str, str]:
        return {query.name: query.epl for query in self.query_listings()}

    def query_listings(self) -> list[QueryListing]:
        return self._decoded(self._request("GET", "queries"), _Queries).queries

    def switch_query(self, name: str, action: Literal["suspend", "resume"]) -> QueryListing:
        return self._decoded(self._request("POST", "queries", name, action), QueryListing)

    def rejected(self, parameters: Mapping[str, str | None]) -> RejectedPage:
        return self._decoded(self._request("GET", "rejected", params=parameters), RejectedPage)

    def resend(self, wanted: Resend, parameters: Mapping[str, str | None]) -> Resent:
        reply = self._request("POST", "rejected", "resend", data=msgspec.json.encode(wanted), params=parameters)
        return self._decoded(reply, Resent)

    def status(self) -> Overview:
        return self._decoded(self._request("GET", "status"), Overview)

    def explanation(self, query: str) -> Explanation:
        return self._decoded(self._request("GET", "queries", query, "plan"), Explanation)

    def scoring(self) -> Scoring:
        return self._decoded(self._request("GET", "scoring"), Scoring)

    def put_scoring(self, patch: ScoringPatch, *, reset: bool) -> None:
        self._request("PATCH", "scoring", data=msgspec.json.encode(patch), params=_resetting(reset))

    def put_stats(self, stats: Stats, **switches: bool) -> list[Outcome]:
        parameters = {name: "true" for name, is_on in switches.items() if is_on}
        reply = self._request("PATCH", "norikra", data=msgspec.json.encode(stats), params=parameters)
        return self._decoded(reply, list[Outcome])

    def start_backfill(self, aggregates: list[str]) -> Start:
        return self._decoded(self._request("POST", "backfill", "start", json={"aggregates": aggregates}), Start)

    def backfill(self, batch: Batch) -> Receipt:
        return self._decoded(self._request("POST", "backfill", data=msgspec.json.encode(batch)), Receipt)

    def put_stream(self, name: str, stream: Stream, *, reset: bool) -> None:
        self._request("PUT", "streams", name, json=msgspec.to_builtins(stream), params=_resetting(reset))

    def put_query(self, name: str, epl: str, *, reset: bool, gauges: int = 0) -> None:
        self._request("PUT", "queries", name, json={"epl": epl, "gauges": gauges}, params=_resetting(reset))

    def delete(self, kind: Kind, name: str, *, reset: bool) -> None:
        try:
            self._request("DELETE", kind, name, params=_resetting(reset))
        except Refused as refusal:
            if refusal.status != 404:  # an attempt whose reply was lost may have done it
                raise

    def send(self, stream: str, events: Sequence[bytes | msgspec.Raw], key: str | None = None) -> Receipt:
        """Every attempt carries one Idempotency-Key, by default this call's own, so the events count once."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": key or uuid.uuid4().hex}
        reply = self._request("POST", "streams", stream, "events", data=b"[%b]" % b",".join(events), headers=headers)
        return self._decoded(reply, Receipt)

    def follow(self, query: str, *, from_start: bool) -> Iterator[bytes]:
        """Endless `{"at", "row"}` texts. Once it has begun, it outlasts any outage and goes on from its cursor."""
        cursor = None if from_start else "end"
        patience = self._retry_seconds
        while True:
            options = {"params": {"after": cursor}, "headers": {"Accept": "text/event-stream"}, "stream": True}
            with self._request("GET", "queries", query, "results", patience=patience, **options) as reply:
                if not reply.headers.get("Content-Type", "").startswith("text/event-stream"):
                    raise Failure(f"{self._url} does not answer like a Headrace gateway")
                patience = math.inf
                with suppress(*LOST_CONNECTION):
                    for event in _server_sent_events(reply):
                        if b"id" in event:
                            cursor = event[b"id"].decode()
                        if b"data" in event:
                            yield event[b"data"]
            time.sleep(_FIRST_PAUSE)

    def _request(self, method: str, *path: str, patience: float | None = None, **options: Any) -> requests.Response:
        url = "/".join([self._url, "v1", *(quote(part, safe="", errors="replace") for part in path)])
        deadline = time.monotonic() + (self._retry_seconds if patience is None else patience)
        backoff = _FIRST_PAUSE
        while True:
            pause = backoff
            try:
                reply = self._session.request(method, url, timeout=_TIMEOUTS, verify=self._trusted, **options)
                if reply.ok:
                    return reply
                obstacle = _message(reply)
                if reply.status_code not in _PASSING_STATUSES:
                    raise Refused(reply.status_code, obstacle)
                asked = reply.headers.get("Retry-After", "")
                pause = max(pause, int(asked)) if asked.isdecimal() else pause
            except requests.exceptions.SSLError as error:
                cause = getattr(error.args[0], "reason", error)  # without the path, which may hold a key
                raise Failure(
                    f"no secure connection to {self._url} (HEADRACE_TLS_CA may name whom to trust): {cause}"
                ) from None
            except LOST_CONNECTION:
                obstacle = f"no gateway answers at {self._url}"
            if time.monotonic() + pause > deadline:
                raise Failure(obstacle)
            if backoff == _FIRST_PAUSE:
                print(f"{obstacle}; retrying", file=sys.stderr)
            time.sleep(pause)
            backoff = min(2 * backoff, _LONGEST_PAUSE)

    def _decoded(self, reply: requests.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError:
            raise Failure(f"{self._url} does not answer like a Headrace gateway") from None


def _resetting(reset: bool) -> Mapping[str, str]:
    return {"reset": "true"} if reset else {}


def _message(reply: requests.Response) -> str:
    try:
        return msgspec.json.decode(reply.content, type=_Error).message
    except msgspec.DecodeError:
        return f"the server answered {reply.status_code} {reply.reason}"


def _server_sent_events(reply: requests.Response) -> Iterator[dict[bytes, bytes]]:
    """Only whole events, so that a cursor is never taken without its row."""
    fields: dict[bytes, bytes] = {}
    for line in reply.iter_lines(chunk_size=1 << 16):
        if line:
            name, _, value = line.partition(b":")
            fields[name] = value.removeprefix(b" ")
        else:
            yield fields
            fields = {}
