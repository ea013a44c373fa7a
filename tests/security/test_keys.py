"""What a key opens, when it stops, and where it ends up. Routes are found in the code, so that none is left out."""

import base64
import http.client
import importlib
import json
import pkgutil
import re
import socket
from contextlib import closing

import pytest
import requests
from aiohttp import web

import ingest
from tests.bidding.samples import bid_request, constant_model
from tests.bidding.samples import event as activity
from tests.commands.processes import CHECKOUT
from tests.event_api.callers import Caller, event
from tests.security.broker import PASSWORD
from tests.support import wait_until

OPEN = {"/", "/plugins.json", "/openapi.json", "/asyncapi.json"}
ABOUT_THE_KEY = {("GET", "/v1/apps"), ("GET", "/v1/access")}
PRIVATE = "only-for-the-owner"
_PLACEHOLDERS = {"kind": "models", "form": "json", "arguments": "", "type": "user"}


def every_route(app):
    """Each as a method and a path, in which whatever has a name is called `thing`."""
    modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(ingest.__path__, "ingest.")]
    tables = [value for module in modules for value in vars(module).values() if isinstance(value, web.RouteTableDef)]
    names = _PLACEHOLDERS | {"app": app}
    routes = {
        (route.method, re.sub(r"\{(\w+)[^}]*\}", lambda found: names.get(found[1], "thing"), route.path))
        for table in tables
        for route in table
        if route.path not in OPEN
    }
    assert len(routes) > 50
    return sorted((method, path.replace("webhooks/thing", "webhooks/segmentio")) for method, path in routes)


def try_every_route(caller, app, /, **parameters):
    parameters |= {"userid": "thing"}
    return {route: caller.call(*route, {}, **parameters) for route in every_route(app)}


def admitted(replies):
    return {route for route, reply in replies.items() if reply.status_code not in (401, 403)}


def telling(caller, of="owner", **parameters):
    """The paths that give this caller something private."""
    paths = [path for method, path in every_route(of) if method == "GET"]
    return {path for path in paths if PRIVATE in caller.call("GET", path, **parameters).text}


@pytest.fixture(scope="module")
def owner(stack):
    return filled(stack.new_app("owner"))


def filled(app):
    """With something of every kind."""
    app.ok("PUT", "/v1/streams/thing", {"fields": {PRIVATE: "string"}})
    app.ok("PUT", "/v1/queries/thing", {"epl": f"select '{PRIVATE}' as a, sum(n) as n from thing"})
    app.ok("PUT", "/v1/models/thing", constant_model(0.5))
    app.ok("POST", "/v1/streams/thing/events", [{"n": 1}, {"n": PRIVATE}])
    app.post(event("$set", "thing", eventId="thing", properties={"a": PRIVATE}))
    wait_until(lambda: app.ok("GET", "/v1/queries/thing/results")["rows"])
    return app


def test_every_route_needs_a_key(stack):
    for key in (None, "wrong"):
        replies = try_every_route(Caller(stack.admin.url, key, None), "owner", appid="owner")
        assert {reply.status_code for reply in replies.values()} == {401}


def test_no_route_crosses_between_apps(stack, owner):
    before = telling(owner)
    assert len(before) >= 9
    for name in ("own", "owner2"):
        neighbour = stack.new_app(name)
        for parameter in ("app", "appid"):
            assert admitted(try_every_route(neighbour, "owner", **{parameter: "owner"})) == ABOUT_THE_KEY
        assert not telling(neighbour)
        assert not telling(neighbour, app=name, appid="owner")
        assert [app["name"] for app in neighbour.ok("GET", "/v1/apps")["apps"]] == [name]
        assert neighbour.call("POST", "/event", [activity("thing", client_id="owner")]).status_code == 403
    assert telling(owner) == before


def test_whoever_takes_a_deleted_apps_name_finds_nothing(stack):
    filled(stack.new_app("reused"))
    stack.admin.ok("DELETE", "/v1/apps/reused")
    heir = stack.new_app("reused")
    heir.ok("PUT", "/v1/streams/thing", {})
    heir.ok("PUT", "/v1/queries/thing", {"epl": "select * from thing"})
    assert not telling(heir, of="reused")


def test_a_writer_reads_nothing_and_a_reader_changes_nothing(stack):
    def open_to(right):
        return admitted(try_every_route(stack.admin.new_key("rights", [right]), "rights", appid="rights"))

    pings = {("GET", "/plugins/user/thing"), ("GET", "/webhooks/segmentio.json")}
    trials = {"/v1/jsonpath", "/v1/bids/trial", "/v1/queries/thing/check"}
    assert {route for route in open_to("write") if route[0] == "GET"} == ABOUT_THE_KEY | pings
    assert {path for method, path in open_to("read") if method != "GET"} == trials


def test_a_revoked_key_stops_at_once_whatever_it_is_doing(stack, owner):
    port, headers = stack.ports["other gateway"], {"Accept": "text/event-stream"}
    doomed = Caller(stack.url("other gateway"), stack.new_app("owner").key, "owner")
    uploads = []
    for method, path, body in (
        ("PUT", "/v1/streams/late", {}),
        ("POST", "/v1/streams/late/events", {}),
        ("POST", "/events.json", event()),
        ("POST", "/v1/bids", bid_request()),
        ("POST", "/v1/bids/trial", bid_request()),
    ):
        connection, text = http.client.HTTPConnection("127.0.0.1", port, timeout=30), json.dumps(body).encode()
        head = {"Content-Length": len(text), "Content-Type": "application/json"}
        connection.request(method, f"{path}?accessKey={doomed.key}", text[:1], head)
        uploads.append((connection, text[1:]))
    address = f"{doomed.url}/v1/queries/thing/results?after=end&accessKey={doomed.key}"
    with requests.get(address, headers=headers, stream=True, timeout=30) as following:
        assert following.ok
        stack.admin.ok("DELETE", f"/v1/keys/{doomed.key}")
        for connection, rest in uploads:
            with closing(connection):
                connection.send(rest)
                assert connection.getresponse().status == 401
        owner.ok("POST", "/v1/streams/thing/events", {"n": 1})
        assert not admitted(try_every_route(doomed, "owner"))
        assert "data:" not in following.text


def test_a_revoked_key_does_not_finish_its_export(stack):
    app = stack.new_app("exporter")
    for _ in range(2):  # more than the sockets' buffers hold
        app.batch([event(entity=f"u{number}", properties={"a": "x" * 200_000}) for number in range(40)])
    with requests.get(f"{app.url}/v1/apps/exporter/export?accessKey={app.key}", stream=True, timeout=30) as export:
        assert export.ok
        stack.admin.ok("DELETE", f"/v1/keys/{app.key}")
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            len(export.content)


def test_a_worker_answers_only_to_its_secret(stack, owner):
    sources = "".join(file.read_text() for file in (CHECKOUT / "schemas").rglob("*.py"))
    paths = re.findall('"(/internal/.+?)"', sources)
    assert len(paths) >= 3
    for path in paths:
        for headers in ({}, *({"Authorization": f"Bearer {key}"} for key in ("", "None", stack.admin.key))):
            replies = [requests.request(verb, stack.url("worker") + path, headers=headers) for verb in ("GET", "POST")]
            assert {reply.status_code for reply in replies} == {403, 405}


def test_without_a_key_a_gateway_names_no_app(stack, owner):
    for path in (*OPEN, "/healthz", "/readyz", "/metrics"):
        reply = requests.get(owner.url + path)
        assert reply.ok
        assert not re.search(rf'{PRIVATE}|["./]{owner.name}["./]', reply.text), path


def test_no_secret_is_in_anything_that_the_stack_wrote(stack, owner):
    app, unknown = stack.new_app("default"), "hr_a-key-that-is-not-valid"
    basic = base64.b64encode(f"{app.key}:".encode()).decode()
    replies = [app.call("POST", "/events.json", event(), accessKey=None, headers={"Authorization": f"Basic {basic}"})]
    replies += [stack.admin.call("GET", path) for path in ("/v1/keys", f"/v1/keys/{app.key}", f"/v1/keys/{unknown}")]
    replies += [stack.admin.call("POST", "/v1/keys", {"apps": ["a"], "rights": ["read"], "key": app.key})]
    replies += [stack.norikra.api("POST", f"send?accessKey={app.key}", [None])]
    for key in (app.key, unknown):
        replies += [Caller(app.url, key, None).call(*route, "{broken") for route in every_route("none")]
    texts = [repr(reply.headers).encode() + reply.content for reply in replies]
    for port in (*stack.ports.values(), stack.norikra.port, stack.norikra.http_port):
        for broken in (f"GET /?accessKey={app.key} NOT-HTTP", f"GET / HTTP/1.1\r\nAuthorization : Bearer {app.key}"):
            with socket.create_connection(("127.0.0.1", port), 30) as connection:
                connection.sendall(f"{broken}\r\n\r\n".encode())
                reply = connection.makefile("rb").read()
            # The private ports take no keys, and quote a broken line back to its sender.
            texts += [] if port in (stack.ports["worker"], stack.ports["archiver"]) else [reply]
    wait_until(lambda: any(PRIVATE.encode() in file.read_bytes() for file in stack.archive.rglob("*.txt")))

    written = stack.written() | {"replies": b"".join(texts)}

    def places_of(text):
        return [place for place, content in written.items() if text.encode() in content]

    assert {"headrace.events", "headrace.catalog", "headrace.owner.rejected"} <= set(places_of(PRIVATE))
    for secret in (app.key, owner.key, stack.admin.key, unknown, basic, PASSWORD):
        assert places_of(secret) == []
