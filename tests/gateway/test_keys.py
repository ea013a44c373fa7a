import socket

from tests.gateway.process import ADMIN_KEY, GatewayProcess
from tests.gateway.records import read_topic, slices


def grant(gateway: GatewayProcess, apps: list[str], rights: list[str]) -> dict[str, str]:
    return gateway.ok("POST", "/v1/keys", {"apps": apps, "rights": rights})


def test_a_request_needs_a_valid_key(gateway: GatewayProcess) -> None:
    for key in (None, "wrong", "\xff", ADMIN_KEY + "x"):
        reply = gateway.call("GET", "/v1/streams", key=key)
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert gateway.call("GET", f"/v1/streams?accessKey={ADMIN_KEY}", key=None).status == 200


def test_each_right_opens_only_its_own_routes(gateway: GatewayProcess, name: str) -> None:
    needs = {
        ("POST", "/v1/streams/s/events"): {"write"},
        ("GET", "/v1/streams"): {"read", "manage"},
        ("GET", "/v1/streams/s"): {"read", "manage"},
        ("PUT", "/v1/streams/s"): {"manage"},
        ("DELETE", "/v1/streams/none"): {"manage"},
        ("GET", "/v1/queries"): {"read", "manage"},
        ("GET", "/v1/queries/q"): {"read", "manage"},
        ("PUT", "/v1/queries/q"): {"manage"},
        ("DELETE", "/v1/queries/q"): {"manage"},
        ("GET", "/v1/queries/q/results"): {"read"},
        ("GET", "/v1/keys"): set(),
        ("POST", "/v1/keys"): set(),
        ("DELETE", "/v1/keys/k"): set(),
    }
    keys = {right: grant(gateway, [name], [right])["key"] for right in ("write", "read", "manage")}
    for route, rights in needs.items():
        assert {right for right, key in keys.items() if gateway.call(*route, key=key).status != 403} == rights, route


def test_a_key_stays_within_its_apps(gateway: GatewayProcess, name: str) -> None:
    one, both = grant(gateway, ["a"], ["write"])["key"], grant(gateway, ["a", "b"], ["write", "read"])["key"]
    path = f"/v1/streams/{name}/events"
    attempts = [(one, ""), (one, "?app=b"), (both, ""), (both, "?app=b"), (both, "?app=default")]
    assert [gateway.call("POST", path + query, {}, key=key).status for key, query in attempts] == [
        200,
        403,
        400,
        200,
        403,
    ]
    assert sorted(piece.app for _, piece in slices(gateway.cluster, name)) == ["a", "b"]
    assert gateway.call("GET", f"/v1/streams/{name}").status == 404


def test_a_key_works_everywhere_at_once_and_until_it_is_revoked(
    gateway: GatewayProcess, other_gateway: GatewayProcess, name: str
) -> None:
    def status(process: GatewayProcess) -> int:
        return process.call("POST", "/v1/streams/s/events", {}, key=created["key"]).status

    other_gateway.ok("GET", "/readyz")
    created = grant(gateway, [name], ["write"])
    assert (status(other_gateway), status(gateway)) == (200, 200)
    assert {"id": created["id"], "apps": [name], "rights": ["write"]} in other_gateway.ok("GET", "/v1/keys")["keys"]
    gateway.ok("DELETE", f"/v1/keys/{created['id']}")
    assert (status(other_gateway), status(gateway)) == (401, 401)
    assert gateway.call("DELETE", f"/v1/keys/{created['id']}").status == 404


def test_a_key_is_shown_only_once(gateway: GatewayProcess, name: str) -> None:
    key = grant(gateway, [name], ["read"])["key"]
    with socket.create_connection(("127.0.0.1", gateway.port), 30) as connection:
        connection.sendall(f"GET /v1/streams?accessKey={key} NOT-HTTP\r\n\r\n".encode())
        malformed = connection.makefile().read()
    assert " 400 " in malformed
    assert '{"message":' in malformed
    seen = [
        malformed,
        gateway.ok("GET", "/v1/keys"),
        gateway.call("DELETE", f"/v1/keys/{key}").body,
        gateway.call("GET", f"/nowhere/{key}?accessKey={key}").body,
        gateway.ok("GET", "/metrics"),
        gateway.log(),
        [message.value() for message in read_topic(gateway.cluster, gateway.cluster.topics.catalog, 1)],
    ]
    assert key not in str(seen)
