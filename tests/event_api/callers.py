"""Plain HTTP clients, each with one key."""

import json
import uuid
from urllib.parse import quote

import requests

from tests.gateway.records import PARTITIONS, envelopes

_session = requests.Session()
_session.trust_env = False


def event(name="view", entity="u1", **fields):
    return {"event": name, "entityType": "user", "entityId": entity, **fields}


def at(second):
    return f"2020-01-01T00:00:{second:02}.000Z"


def event_path(event_id):
    return f"/events/{quote(event_id, safe='')}.json"


def logged_events(cluster, app, partitions=PARTITIONS):
    """What the archiver and the queries are given, with repeats."""
    pieces = [piece for _, envelope in envelopes(cluster, partitions) for piece in envelope.slices if piece.app == app]
    return [each for piece in pieces for each in json.loads(piece.events)]


class Caller:
    def __init__(self, url, key, name):
        self.url, self.key, self.name = url, key, name

    def call(self, method, path, body=None, *, headers=None, **parameters):
        """A body of text or bytes is sent as it is, and any other as JSON."""
        data = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        headers = {"Content-Type": "application/json", **(headers or {})}
        return _session.request(
            method, self.url + path, {"accessKey": self.key, **parameters}, data, headers, timeout=60
        )

    def ok(self, method, path, body=None, **options):
        reply = self.call(method, path, body, **options)
        assert reply.status_code in (200, 201), reply.text
        return reply.json()

    def refusal(self, method, path, body=None, **options):
        reply = self.call(method, path, body, **options)
        return reply.status_code, reply.json().get("message")

    def post(self, body, **options):
        return self.ok("POST", "/events.json", body, **options)["eventId"]

    def batch(self, bodies, **options):
        return self.ok("POST", "/batch/events.json", bodies, **options)

    def find(self, **parameters):
        reply = self.call("GET", "/events.json", **{"limit": -1, **parameters})
        assert reply.status_code in (200, 404), reply.text
        return reply.json() if reply.ok else []


class Admin(Caller):
    def new_app(self, name=None, channels=()):
        name = name or f"app-{uuid.uuid4().hex[:8]}"
        key = self.ok("POST", "/v1/apps", {"name": name})["key"]
        for channel in channels:
            self.ok("POST", f"/v1/apps/{name}/channels", {"name": channel})
        return Caller(self.url, key, name)

    def new_key(self, app, rights, **more):
        return Caller(self.url, self.ok("POST", "/v1/keys", {"apps": [app], "rights": rights, **more})["key"], app)
