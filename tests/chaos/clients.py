"""Clients that keep every part of the app busy over HTTP, and write down what was acknowledged."""

import itertools
import random
import threading
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import requests

from tests.chaos.reference import PASSING_QUERY, QUERIES, SCORING, STREAMS

_REQUEST_SECONDS = 8
_RETRY_SECONDS = 180
_PACE_SECONDS = 0.4
_LONGEST_SECONDS = 3 * 3600
_FIRST_EVENT_TIME = datetime(2021, 1, 1, tzinfo=UTC)


def now_ms():
    return time.time_ns() // 1_000_000


@dataclass
class Ledger:
    """Spans are (first sent, acknowledged), in milliseconds."""

    events: dict = field(default_factory=lambda: defaultdict(list))  # by stream: (span, event)
    bids: dict = field(default_factory=dict)  # by request id: the prices, or None if none came
    changes: list = field(default_factory=list)  # the span of every change to the catalog
    passing: dict = field(default_factory=dict)  # by query: the spans of its registration and deletion


class Api:
    def __init__(self, urls, key):
        self._urls = urls
        self._key = key
        self.last_refusal = None

    def attempt(self, method, path, body=None, headers=None):
        """One request to any gateway. None if it may be repeated."""
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            session.params = {"accessKey": self._key}
            url = random.choice(self._urls) + path
            reply = session.request(method, url, json=body, headers=headers, timeout=_REQUEST_SECONDS)
            # The Event API's batches report an outage for each event.
            failed = reply.ok and path.startswith("/batch/") and any(each["status"] == 500 for each in reply.json())
            if not failed and reply.status_code not in (429, 503):
                return reply
            self.last_refusal = reply.text
        return None

    def call(self, method, path, body=None, also_fine=()):
        """Repeats as the manual says. Gives the reply and its span."""
        sent, headers = now_ms(), {"Idempotency-Key": uuid.uuid4().hex}
        while (reply := self.attempt(method, path, body, headers)) is None:
            assert now_ms() - sent < _RETRY_SECONDS * 1000, f"{method} {path} kept failing: {self.last_refusal}"
            time.sleep(0.2)
        assert reply.ok or reply.status_code in also_fine, f"{method} {path} gave {reply.status_code}: {reply.text}"
        return reply, (sent, now_ms())


class Clients:
    def __init__(self, api, seed):
        self.ledger = Ledger()
        self._api = api
        self._seed = seed
        self._stopping = threading.Event()
        self._resting = False
        self._threads = ThreadPoolExecutor()
        self._running = []

    def __enter__(self):
        for name, stream in STREAMS.items():
            self._change("PUT", f"/v1/streams/{name}", stream)
        for name, epl in QUERIES.items():
            self._change("PUT", f"/v1/queries/{name}", {"epl": epl})
        self._change("PATCH", "/v1/scoring", SCORING)
        for client in (self._shop, self._edit_entities, self._visit, self._bid):
            self._running.append(self._threads.submit(client, random.Random(f"{self._seed} {client.__name__}")))
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._threads.shutdown(wait=False)

    def finish(self):
        """Every request that was begun is seen through."""
        self._stopping.set()
        for client in self._running:
            client.result()

    def check(self):
        for client in self._running:
            if client.done():
                client.result()

    @contextmanager
    def resting(self):
        self._resting = True
        yield
        self._resting = False

    def change_queries(self):
        """Registers one more query, and deletes the one before it."""
        passing = self.ledger.passing
        earlier, name = list(passing)[-1:], f"passing{len(passing)}"
        passing[name] = [self._change("PUT", f"/v1/queries/{name}", {"epl": PASSING_QUERY})]
        for name in earlier:
            passing[name].append(self._change("DELETE", f"/v1/queries/{name}", also_fine=[404]))

    def _change(self, method, path, body=None, also_fine=()):
        _, span = self._api.call(method, path, body, also_fine)
        self.ledger.changes.append(span)
        return span

    def _beats(self):
        for beat in range(int(_LONGEST_SECONDS / _PACE_SECONDS)):
            if self._stopping.wait(_PACE_SECONDS):
                return
            if not self._resting:
                yield beat

    def _send(self, stream, path, events, all_taken):
        reply, span = self._api.call("POST", path, events)
        assert all_taken(reply.json()), f"{path} refused events: {reply.text}"
        self.ledger.events[stream] += [(span, event) for event in events]

    def _shop(self, draw):
        """Most orders are paid in time, some late and some never."""
        ids, due = itertools.count(), defaultdict(list)
        for step, _ in enumerate(self._beats()):
            orders = [
                {"id": next(ids), "customer": f"c{draw.randrange(12)}", "amount": draw.randrange(1, 1000)}
                for _ in range(8)
            ]
            for order in orders:
                if draw.random() < 0.9:
                    due[step + draw.choice([0, 0, 1, 1, 2, 3, 5, 12])].append({"id": order["id"]})
            for stream, events in (("Order", orders), ("Payment", due.pop(step, []))):
                if events:
                    self._send(stream, f"/v1/streams/{stream}/events", events, lambda reply: not reply["rejected"])

    def _edit_entities(self, draw):
        """Every event changes its entity, so each must give one record."""
        steps, coloured = itertools.count(), set()

        def edit():
            step, name = next(steps), f"e{draw.randrange(40)}"
            when = (_FIRST_EVENT_TIME + timedelta(seconds=step)).strftime("%Y-%m-%dT%H:%M:%S.000Z")
            event = {"entityType": "user", "entityId": name, "eventTime": when}
            if name in coloured and draw.random() < 0.3:
                coloured.remove(name)
                return event | draw.choice([{"event": "$delete"}, {"event": "$unset", "properties": {"colour": None}}])
            coloured.add(name)
            return event | {"event": "$set", "properties": {"colour": step, f"p{draw.randrange(4)}": step}}

        for _ in self._beats():
            events = [edit() for _ in range(4)]
            self._send("events", "/batch/events.json", events, lambda reply: all(e["status"] == 201 for e in reply))

    def _visit(self, draw):
        for beat in self._beats():
            visit = {"event_id": "view", "arrival_ts": now_ms(), "beat": beat}
            events = [visit | {"user_id": f"u{user}", "amount": draw.randrange(9)} for user in draw.sample(range(9), 4)]
            self._send("activity", "/event?appid=default", events, lambda reply: all("error" not in e for e in reply))

    def _bid(self, draw):
        """A bid is never repeated."""
        for beat in self._beats():
            request = {"id": f"r{beat}", "imp": [{"id": "1"}], "user": {"id": f"b{draw.randrange(9)}"}, "tmax": 3000}
            reply = self._api.attempt("POST", "/v1/bids", request)
            assert reply is None or reply.ok, f"a bid gave {reply.status_code}: {reply.text}"
            priced = reply is not None and "Headrace-Degraded" not in reply.headers
            self.ledger.bids[request["id"]] = reply.json() if priced else None
