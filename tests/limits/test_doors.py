"""Past each limit, each door refuses and names the limit, with little memory to do it in."""

import gzip
import json
import uuid

import msgpack
import pytest
import requests

from schemas.cluster import Cluster
from schemas.limits import MAX_BODY_BYTES, MAX_EVENT_BYTES, MAX_NORIKRA_BODY_BYTES, MIB
from schemas.topics import Topics
from tests.gateway.process import GatewayProcess
from tests.limits.capping import capped
from tests.norikra.callers import MSGPACK, Norikra
from tests.support import wait_until

HEAD = b'{"event":"e","entityType":"u","entityId":"1","id":"1","imp":[{"id":"1"}],"userid":"1","properties":{"a":'
DOORS = [
    "/v1/streams/S/events",
    "/v1/streams/events/events",
    "/events.json",
    "/batch/events.json",
    "/event",
    "/v1/bids",
]
BOMB = gzip.compress(bytes(64 * MIB)) * 16
SEND = b"\x94\x00\x01\xa4send\x92\xa1t"
MILLION = b"\xdd" + (10**6).to_bytes(4)


@pytest.fixture(autouse=True)
def little_memory(stack):
    with capped(stack, "gateway", 256):
        yield


def event_with(value, path):
    text = HEAD + value + b"}}"
    return b"[%b]" % text if "batch" in path else text


@pytest.mark.parametrize("path", DOORS)
def test_a_door_refuses_what_is_too_large_or_too_deep(app, path):
    for body, headers in ((bytes(MAX_BODY_BYTES + 1), {}), (BOMB, {"Content-Encoding": "gzip"})):
        status, message = app.refusal("POST", path, body, headers=headers)
        assert (status, message[:24]) == (413, "the body is larger than ")
    is_bid = path == "/v1/bids"
    for value, reason in (
        (b'"%b"' % (b"x" * MAX_EVENT_BYTES), "than 256 KiB" if is_bid else "the limit is 1048576"),
        (b"[%b[]]" % (b"[]," * (5 * MIB)), "than 256 KiB" if is_bid else "the limit is 1048576"),
        (b"[" * 64 + b"]" * 64, "more than 64 levels"),
    ):
        reply = app.call("POST", path, event_with(value, path))
        assert reply.status_code < 500 and reason in reply.text
    assert app.call("POST", path, b"[" * MAX_BODY_BYTES).status_code in (400, 413)
    assert app.find() == []


def test_the_largest_events_pass_through_kafka_into_a_window(app):
    app.ok("PUT", "/v1/queries/q", {"epl": "select count(*) as n from S#length(2)"})
    event = b'{"a":"%b"}' % (b"x" * (MAX_EVENT_BYTES - 8))
    assert app.ok("POST", "/v1/streams/S/events", b"\n".join([event] * 15)) == {"accepted": 15, "rejected": []}
    wait_until(lambda: len(app.ok("GET", "/v1/queries/q/results")["rows"]) == 15)


def test_definitions_past_a_limit_are_refused(app):
    for path, body, reason in (
        ("queries/q", {"epl": "select * from S" + " " * 65_536}, "65"),
        ("queries/q", {"epl": f"select {'-(' * 20_000}1{')' * 20_000} from S"}, "50"),
        ("streams/S", {"fields": {f"f{number}": "string" for number in range(1001)}}, "1000"),
    ):
        status, message = app.refusal("PUT", f"/v1/{path}", body)
        assert status == 400 and reason in message


def test_norikras_ports_refuse_what_is_too_large(norikra):
    def json_send(body, **headers):
        return requests.post(norikra.api_url + "send", body, headers=headers, timeout=60)

    for post in (lambda body, **headers: norikra.post(body, MSGPACK | headers), json_send):
        assert post(bytes(MAX_NORIKRA_BODY_BYTES + 1)).status_code == 413
        assert post(BOMB, **{"Content-Encoding": "gzip"}).status_code == 413
    for reply in (
        norikra.post(SEND + b"\x91\x81\xa1a\xdc\x00\x1e" + (MILLION + b"\x80" * 10**6) * 30),
        json_send(b'["t",[{"a":[%b[]]}]]' % (b"[]," * (10 * MIB))),
    ):
        assert (reply.status_code, reply.json()["message"]) == (413, "a request may hold at most 5000000 values")
    assert norikra.post(SEND + MILLION * 1000).status_code == 400
    assert json_send(json.dumps(["commas", [{"line": "," * 500_000}] * 11])).status_code == 200
    assert "65" in norikra.failure("register", "q", None, "select * from t" + " " * 65_536)[1]
    assert "1000" in norikra.failure("open", "t", {f"f{number}": "string" for number in range(1001)}, True)[1]
    norikra.send("t", [{"a": "x" * MAX_EVENT_BYTES}])
    assert "the limit is 1048576" in str(norikra.logs()[-1])


def test_a_key_past_its_rate_gets_429_on_every_door_and_other_keys_do_not(kafka):
    norikra = Norikra()
    cluster = Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))
    with GatewayProcess(cluster, "--max-key-rate", "3", *map(str, norikra.flags)) as gateway:
        greedy, modest = (gateway.ok("POST", "/v1/keys", {"apps": ["a"], "rights": ["write"]})["key"] for _ in "12")

        def post(path, key):
            return gateway.call("POST", f"{path}?accessKey={key}", b"!", key=None)

        for path in DOORS:
            refusal = next(reply for _ in range(100) if (reply := post(path, greedy)).status == 429)
            assert refusal.headers["Retry-After"] == "1" and "3 requests a second" in refusal.body["message"]
        assert post(DOORS[0], modest).status == 400
        assert any(gateway.call("GET", "/v1/keys").status == 429 for _ in range(100))
        assert any(norikra.post(msgpack.packb([0, 1, "logs", []])).status_code == 429 for _ in range(100))
        wait_until(lambda: post(DOORS[0], greedy).status == 400, 5)
