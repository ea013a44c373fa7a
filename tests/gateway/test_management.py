import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.cluster import Cluster
from schemas.limits import MAX_EPL_CHARS, MIB
from tests.gateway.process import GatewayProcess
from tests.gateway.records import read_topic, slices

COUNT = "select id, count(*) as n from S.win:time(1 min) group by id"


def test_a_stream_is_put_listed_and_deleted(gateway: GatewayProcess, name: str) -> None:
    stream = {"name": "S", "key": "id", "fields": {"id": "string"}}
    assert gateway.ok("PUT", f"/v1/streams/S?app={name}", {"key": "id", "fields": {"id": "string"}}) == stream
    assert gateway.ok("GET", f"/v1/streams?app={name}") == {"streams": [stream]}
    assert [gateway.call("DELETE", f"/v1/streams/S?app={name}").status for _ in range(2)] == [200, 404]
    assert gateway.ok("GET", f"/v1/streams?app={name}") == {"streams": []}


def test_a_query_is_put_listed_and_deleted_and_its_topic_stays(gateway: GatewayProcess, name: str) -> None:
    gateway.ok("PUT", f"/v1/streams/S?app={name}", {"key": "id"})
    query = gateway.ok("PUT", f"/v1/queries/q?app={name}", {"epl": COUNT})
    topic = gateway.cluster.topics.results(name, "q")
    outline = {"reads": ["S"], "inserts_into": None, "spread": True, "notes": []}
    assert query == {
        "name": "q",
        "epl": COUNT,
        "topic": topic,
        **outline,
        "gauges": 0,
        "suspension": None,
        "skipped": [],
    }
    assert gateway.ok("GET", f"/v1/queries/q?app={name}") == query
    assert gateway.ok("GET", f"/v1/queries?app={name}") == {"queries": [query]}

    version = gateway.metric("headrace_catalog_version")
    assert gateway.ok("PUT", f"/v1/queries/q?app={name}", {"epl": COUNT}) == query
    assert gateway.metric("headrace_catalog_version") == version

    assert [gateway.call("DELETE", f"/v1/queries/q?app={name}").status for _ in range(2)] == [200, 404]
    assert (
        read_topic(gateway.cluster, topic) == read_topic(gateway.cluster, gateway.cluster.topics.rejected(name)) == []
    )


def test_a_mistake_in_a_query_is_pointed_at(gateway: GatewayProcess) -> None:
    reply = gateway.call("PUT", "/v1/queries/q", {"epl": "select *\nfrom ?"})
    assert (reply.status, reply.body["line"], reply.body["column"]) == (400, 2, 6)


def test_a_change_that_drops_state_needs_reset(gateway: GatewayProcess, name: str) -> None:
    gateway.ok("PUT", f"/v1/streams/S?app={name}", {"key": "id"})
    gateway.ok("PUT", f"/v1/queries/q?app={name}", {"epl": COUNT})
    assert gateway.call("PUT", f"/v1/streams/S?app={name}", {"key": "other"}).status == 409
    assert gateway.ok("PUT", f"/v1/streams/S?app={name}&reset=true", {"key": "other"})["key"] == "other"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("PUT", "/v1/streams/s", {"lateness": 0}, 400, "need `time`"),
        ("PUT", "/v1/streams/s", {"kye": "id"}, 400, "kye"),
        ("PUT", "/v1/streams/s", {"key": ""}, 400, "key"),
        ("PUT", "/v1/streams/s", {"fields": {"a": "date"}}, 400, "date"),
        ("PUT", "/v1/streams/s", {"key": "a", "fields": {"a": "array"}}, 400, "cannot be an array"),
        ("PUT", "/v1/streams/s", b'{"time": %b}' % (b"[" * 5000), 400, "not valid"),
        ("PUT", "/v1/streams/s", b'{"key": "\xff"}', 400, "not valid"),
        ("PUT", "/v1/streams/s", b" " * (MIB + 1), 413, "larger"),
        ("PUT", "/v1/streams/s?reset=maybe", {}, 400, "reset"),
        ("PUT", "/v1/streams/a.b", {}, 400, "stream names"),
        ("PUT", "/v1/streams/s?app=a.b", {}, 400, "app names"),
        ("POST", "/v1/streams/%ff%00/events", {}, 400, "stream names"),
        ("PUT", "/v1/queries/q%0A", {"epl": COUNT}, 400, "query names"),
        ("PUT", "/v1/queries/q", {}, 400, "epl"),
        ("PUT", "/v1/queries/q", {"epl": ""}, 400, "line 1"),
        ("PUT", "/v1/queries/q", {"epl": COUNT + " " * MAX_EPL_CHARS}, 400, str(MAX_EPL_CHARS)),
        ("POST", "/v1/keys", {"apps": [], "rights": ["read"]}, 400, "apps"),
        ("POST", "/v1/keys", {"apps": ["*"], "rights": ["read"]}, 400, "app names"),
        ("POST", "/v1/keys", {"apps": ["a"], "rights": ["all"]}, 400, "rights"),
        ("GET", "/v1/queries/none/results", None, 404, "no query"),
        ("GET", "/nowhere", None, 404, "not found"),
        ("PATCH", "/v1/streams/s", None, 405, "not allowed"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_wrong_request_is_told_why(
    gateway: GatewayProcess, method: str, path: str, body: object, status: int, cause: str
) -> None:
    reply = gateway.call(method, path, body)
    assert reply.status == status
    assert cause in reply.body["message"]


def test_an_unknown_expectation_is_a_json_error_too(gateway: GatewayProcess) -> None:
    reply = gateway.call("GET", "/healthz", headers={"Expect": "much"})
    assert (reply.status, list(reply.body)) == (417, ["message"])


def test_later_events_see_a_change_through_any_gateway(
    gateway: GatewayProcess, other_gateway: GatewayProcess, name: str
) -> None:
    for key in ("a", "b", None):
        gateway.ok("PUT", f"/v1/streams/{name}", {"key": key})
        other_gateway.ok("POST", f"/v1/streams/{name}/events", {"a": 1, "b": 2, "sent_under": key})
    routes = {json.loads(piece.events)[0]["sent_under"]: piece.routed_by for _, piece in slices(gateway.cluster, name)}
    assert routes == {"a": "a", "b": "b", None: None}


def test_gateways_that_race_lose_no_change(gateway: GatewayProcess, other_gateway: GatewayProcess, name: str) -> None:
    def change(n: int) -> None:
        (gateway, other_gateway)[n % 2].ok("PUT", f"/v1/queries/q{n}?app={name}", {"epl": COUNT})
        (other_gateway, gateway)[n % 2].ok("POST", f"/v1/streams/s{n // 2}/events?app={name}", {})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(change, range(8)))
    for process in (gateway, other_gateway):
        queries, streams = (process.ok("GET", f"/v1/{kind}?app={name}")[kind] for kind in ("queries", "streams"))
        assert [query["name"] for query in queries] == [f"q{n}" for n in range(8)]
        assert {stream["name"] for stream in streams} >= {f"s{n}" for n in range(4)}


def test_the_catalog_survives_a_restart(cluster: Cluster) -> None:
    with GatewayProcess(cluster) as first:
        key = first.ok("POST", "/v1/keys", {"apps": ["shop"], "rights": ["manage"]})["key"]
        stream = first.ok("PUT", "/v1/streams/S", {"key": "id"}, key=key)
        query = first.ok("PUT", "/v1/queries/q", {"epl": COUNT}, key=key)
    with GatewayProcess(cluster) as second:
        assert second.ok("GET", "/v1/streams", key=key) == {"streams": [stream]}
        assert second.ok("GET", "/v1/queries", key=key) == {"queries": [query]}
