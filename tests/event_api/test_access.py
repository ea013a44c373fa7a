import base64
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.event_api.callers import at, event, event_path
from tests.support import wait_until

SECRET = "seen-only-by-its-owner"
TRACK = {"type": "track", "event": "Paid", "userId": "u1", "timestamp": at(0)}


def basic(text):
    return {"Authorization": f"Basic {base64.b64encode(text.encode()).decode()}"}


def test_how_a_key_is_presented(admin):
    app = admin.new_app(channels=["c"])

    def answer(headers=None, key=None):
        return app.refusal("POST", "/events.json", event(), headers=headers, accessKey=key, channel="c")

    assert answer() == (401, "Missing accessKey.")
    for text in (app.key, f"{app.key}:", f" {app.key}:password\n"):
        assert answer(basic(text)) == (201, None)
    wrong = [{"Authorization": f"Bearer {app.key}"}, {"Authorization": "Basic é!"}, basic(f":{app.key}")]
    assert {*map(answer, wrong), answer(basic(app.key), "")} == {(401, "Invalid accessKey.")}
    assert (len(app.find(channel="c")), app.find()) == (3, [])
    assert app.refusal("GET", "/events.json", channel="C") == (401, "Invalid channel 'C'.")


def test_native_keys_work_by_their_rights(app, admin):
    needs = {
        ("POST", "/events.json"): {"write"},
        ("POST", "/batch/events.json"): {"write"},
        ("POST", "/webhooks/segmentio.json"): {"write"},
        ("DELETE", "/events/e.json"): {"write"},
        ("POST", f"/v1/apps/{app.name}/import"): {"write"},
        **{("GET", path): {"read"} for path in ("/events.json", "/events/e.json", "/stats.json", "/v1/entities/t")},
        ("GET", "/v1/entities/t/e"): {"read"},
        ("GET", f"/v1/apps/{app.name}/export"): {"read"},
        ("PUT", f"/v1/apps/{app.name}/retention"): {"manage"},
        ("POST", f"/v1/apps/{app.name}/channels"): {"manage"},
        ("DELETE", f"/v1/apps/{app.name}/channels/c"): {"manage"},
        ("DELETE", f"/v1/apps/{app.name}/data?channel=c"): {"manage"},
        ("DELETE", f"/v1/apps/{app.name}"): set(),
        ("POST", "/v1/apps"): set(),
    }
    keys = {right: admin.new_key(app.name, [right]) for right in ("write", "read", "manage")}
    for route, rights in needs.items():
        assert {right for right, key in keys.items() if key.call(*route).status_code != 403} == rights, route


def test_a_list_of_events_holds_on_every_route(app, admin):
    viewer = admin.new_key(app.name, ["write"], events=["view"])
    app.post(event("buy", eventId="order"))
    assert viewer.refusal("POST", "/events.json", event("$set")) == (403, "$set events are not allowed")
    assert viewer.refusal("POST", "/webhooks/segmentio.json", TRACK) == (403, "track events are not allowed")
    sent = [event(eventId="own"), event("buy"), event("buy", ""), event(eventId="order")]
    assert [result["status"] for result in viewer.batch(sent)] == [201, 403, 400, 403]
    rejected = viewer.ok("POST", "/v1/streams/events/events", sent)["rejected"]
    assert [each["index"] for each in rejected] == [1, 2, 3]
    for method, path in [
        *(("GET", path) for path in ("/events.json", event_path("own"), "/stats.json", "/v1/entities/user")),
        *(("POST", f"/v1/streams/{stream}/events") for stream in ("events_deleted", "other")),
        ("DELETE", event_path("own")),
        ("POST", f"/v1/apps/{app.name}/import"),
    ]:
        assert viewer.call(method, path, event("buy", eventId="order")).status_code == 403, path
    assert [(each["event"], each["eventId"]) for each in app.find()] == [("buy", "order"), ("view", "own")]
    assert admin.call("POST", "/v1/keys", {"apps": ["a"], "rights": ["read"], "events": ["view"]}).status_code == 400


def test_a_slow_upload_does_not_outlive_its_key(app, admin, stack):
    body = b'{"event": "view", "entityType": "user", "entityId": "u1"}'
    head = f"POST /events.json?accessKey={app.key} HTTP/1.1\r\nHost: here\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", stack.port), 30) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:9])
        wait_until(lambda: "headrace_buffer_bytes 0.0" not in admin.call("GET", "/metrics").text)
        admin.ok("DELETE", f"/v1/keys/{app.key}")
        connection.sendall(body[9:])
        assert " 401 " in connection.makefile().readline()


@pytest.fixture(scope="module")
def neighbours(admin):
    """Two apps whose names run into each other's channels and types, with equal ids, entities and queries."""
    owner, other = admin.new_app("iso-c", ["c"]), admin.new_app("iso", ["c", "-c"])
    for name in (owner.name, other.name):
        admin.ok("PUT", "/v1/queries/all", {"epl": "select * from events"}, app=name)
    for channel in (None, "c"):
        owner.batch([event("$set", eventId="e", properties={"a": SECRET}), event(SECRET, SECRET)], channel=channel)
    wait_until(lambda: SECRET in owner.call("GET", "/v1/queries/all/results").text)
    return owner, admin.new_key(other.name, ["read", "write", "manage"]), owner.find() + owner.find(channel="c")


READS = ["/events.json", "/events/e.json", "/stats.json", "/v1/entities/user", "/v1/entities/user/u1"]
READS += ["/v1/queries/all/results", "/v1/apps/APP/export"]
WRITES = [
    ("POST", "/events.json", event(entity="u2", eventId="e")),
    ("POST", "/batch/events.json", [event("$delete", app="iso-c")]),
    ("POST", "/webhooks/segmentio.json", TRACK),
    ("POST", "/v1/streams/events/events", event(eventId="e", channel="c")),
    ("POST", "/v1/streams/events_deleted/events", {"eventId": "e", "entityId": "u1"}),
    ("POST", "/v1/apps/APP/import", event(eventId="e")),
    ("DELETE", "/events/e.json", None),
    ("DELETE", "/v1/apps/iso-c/data", None),
    ("DELETE", "/v1/apps/iso-c/channels/c", None),
    ("PUT", "/v1/apps/iso-c/retention", {"duration_ms": 1}),
]
PARAMETERS = st.fixed_dictionaries(
    {},
    optional={
        "app": st.sampled_from(["iso", "iso-c", ["iso", "iso-c"]]),
        "channel": st.sampled_from(["c", "-c"]),
        "entityId": st.just("u1"),
        "entityType": st.just("user"),
    },
)


def test_the_owner_sees_its_data_by_every_read(neighbours):
    for path in READS:
        assert SECRET in neighbours[0].call("GET", path.replace("APP", "iso-c")).text, path


@settings(max_examples=30)
@given(st.sampled_from(WRITES), st.sampled_from(["iso", "iso-c"]), PARAMETERS)
def test_one_apps_key_never_sees_or_changes_anothers_data(neighbours, write, named, parameters):
    owner, other, stored = neighbours
    for method, path, body in [write, *(("GET", path, None) for path in READS)]:
        reply = other.call(method, path.replace("APP", named), body, **parameters)
        assert reply.status_code < 500
        assert SECRET not in reply.text
    assert [each["name"] for each in other.ok("GET", "/v1/apps", **parameters)["apps"]] == ["iso"]
    assert owner.find() + owner.find(channel="c") == stored
