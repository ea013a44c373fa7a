import json

import pytest

from tests.event_api.callers import at, event, event_path, logged_events
from tests.gateway.process import ADMIN_KEY, GatewayProcess
from tests.support import wait_until


def test_an_event_comes_back_in_the_output_form(app):
    sent = event(entity=7, targetEntityType="item", targetEntityId=1.5, prId="", properties={"a": [None, {"b": "é"}]})
    ignored = {"creationTime": [], "tags": 1, "channel": "other"}
    event_id = app.post(sent | ignored | {"eventTime": "2021-03-04T05:06:07.5+0530"})
    stored = app.ok("GET", event_path(event_id))
    assert stored.pop("creationTime").endswith("Z")
    converted = {"entityId": "7", "targetEntityId": "1.5", "eventTime": "2021-03-04T05:06:07.500+05:30"}
    assert stored == sent | converted | {"eventId": event_id}


def test_a_chosen_id_replaces_and_deletes(app):
    odd = "a/b {c}%2F?é\n.json"
    for entity in "abcdef":
        assert app.post(event(entity=entity, eventId=odd)) == odd
    assert [each["entityId"] for each in app.find()] == [app.ok("GET", event_path(odd))["entityId"]] == ["f"]
    assert app.ok("DELETE", event_path(odd)) == {"message": "Found"}
    for method, path in (("DELETE", event_path(odd)), ("GET", event_path(odd)), ("GET", "/events.json")):
        assert app.refusal(method, path) == (404, "Not Found")


def test_a_batch_has_a_result_for_each_item(app):
    results = app.batch([event(entity=1), 5, event(entity=""), event("\ud83d"), event(entity="2", eventId="mine")])
    assert [result["status"] for result in results] == [201, 400, 400, 400, 201]
    assert "entityId" in results[2]["message"]
    assert [each["eventId"] for each in app.find()] == [results[0]["eventId"], "mine"]
    assert app.batch([]) == []
    too_many = (400, "Batch request must have less than or equal to 50 events")
    for items in ([event()] * 51, [event()] * 50 + [None]):
        assert app.refusal("POST", "/batch/events.json", items) == too_many
    assert app.call("POST", "/batch/events.json", f"[{json.dumps(event())},]").status_code == 400
    assert len(app.find()) == 2


def test_a_flag_raises_the_batch_limit(stack, cluster):
    with GatewayProcess(cluster, "--max-batch", "60") as gateway:
        path, typed = f"/batch/events.json?accessKey={ADMIN_KEY}&app=raised", {"Content-Type": "application/json"}
        assert len(gateway.ok("POST", path, [event()] * 60, headers=typed)) == 60
        assert "60 events" in gateway.call("POST", path, [event()] * 61, headers=typed).body["message"]


def test_checks_come_in_their_order(app):
    plain = {"Content-Type": "text/plain"}
    assert app.call("PUT", "/events.json", accessKey=None).status_code == 405
    assert app.refusal("POST", "/events.json", "{", accessKey="x", channel="c") == (401, "Invalid accessKey.")
    assert app.refusal("POST", "/events.json", "{", channel="") == (401, "Invalid channel ''.")
    assert app.call("POST", "/events.json", headers=plain).status_code == 400
    assert app.call("POST", "/events.json", event(), headers=plain).status_code == 415
    assert app.post(event(), headers={"Content-Type": "application/json; charset=utf-8"})
    assert app.call("GET", "/plugins/inputblocker/x/y").status_code == 404


def test_filters_order_and_limits(app):
    def seconds(**parameters):
        return [int(each["eventTime"][17:19]) for each in app.find(**parameters)]

    def numbered(n):
        target = {"targetEntityType": "item", "targetEntityId": f"i{n % 5}"} if n % 2 else {}
        return event("buy" if n % 10 == 0 else "view", f"u{n % 3}", eventTime=at(n), **target)

    app.batch([numbered(n * 7 % 30) for n in range(30)])
    assert seconds() == seconds(limit=-7, unknown="x") == list(range(30))
    assert seconds(limit=None) == list(range(20))
    assert seconds(startTime="2020-01-01T01:00:05+01:00", untilTime=at(8)) == [5, 6, 7]
    assert seconds(event="buy") == [0, 10, 20]
    assert seconds(targetEntityId="i1", targetEntityType="item") == [1, 11, 21]
    assert seconds(entityId="u1", limit=2) == [1, 4]
    assert seconds(entityType="user", entityId="u1", reversed="YES", limit=2) == [28, 25]
    assert seconds(limit=0) == seconds(entityId="") == seconds(startTime=at(9), untilTime=at(3)) == []
    for wrong in ({"reversed": "true"}, {"reversed": "maybe"}, {"limit": 2**31}, {"startTime": "2020-01-01"}):
        status, message = app.refusal("GET", "/events.json", **wrong)
        assert (status, message.split()[0]) == (400, *wrong)


def test_the_earliest_and_latest_times(app):
    times = ["0001-01-01T00:00:00.000+23:59", "1969-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999-23:59"]
    app.batch([event("$set", eventTime=time) for time in reversed(times)])
    assert [each["eventTime"] for each in app.find(startTime=times[0])] == times
    assert app.ok("GET", "/v1/entities/user/u1", at=-1)["lastUpdated"] == times[1]
    assert app.ok("GET", "/v1/entities/user/u1", at=10**15 - 1)["lastUpdated"] == times[2]
    assert app.call("GET", "/v1/entities/user/u1", at=1 - 10**15).status_code == 404


def test_a_long_answer_is_streamed(app):
    sent = [event(entity=f"u{n}", eventId=str(n), eventTime=at(0), properties={"a": "x" * 900}) for n in range(3000)]
    assert app.ok("POST", "/v1/streams/events/events", sent) == {"accepted": 3000, "rejected": []}
    reply = app.call("GET", "/events.json", limit=-1)
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert [each["eventId"] for each in reply.json()] == [each["eventId"] for each in sent]


def test_a_retry_counts_once_and_queries_see_the_events(app, admin):
    epl = "select entityId, count(*) as n from events.win:time(1 hour) where event = 'buy' group by entityId"
    admin.ok("PUT", "/v1/queries/buys", {"epl": epl}, app=app.name)
    sent, once = [event("buy", "ann"), event("view", "ann"), event("buy", "bob")], {"Idempotency-Key": "k"}
    first = app.batch(sent, headers=once)
    assert app.batch(sent, headers=once) == first
    assert app.batch(sent) != first
    assert len(app.find()) == 6

    def rows():
        return sorted(tuple(each["row"].values()) for each in app.ok("GET", "/v1/queries/buys/results")["rows"])

    wait_until(lambda: len(rows()) >= 4)
    assert rows() == [("ann", 1), ("ann", 2), ("bob", 1), ("bob", 2)]


def test_stats_count_stored_events_across_channels(admin):
    app = admin.new_app(channels=["c"])
    app.batch([event(), event(entity=""), event("buy", targetEntityType="item", targetEntityId="i")])
    app.post(event(), channel="c")
    stats = app.ok("GET", "/stats.json")
    assert stats["longLive"]["basic"] == [
        {"key": {"entityType": "user", "event": "view"}, "value": 2},
        {"key": {"entityType": "user", "targetEntityType": "item", "event": "buy"}, "value": 1},
    ]
    assert [(row["key"]["intValue"], row["value"]) for row in stats["longLive"]["statusCode"]] == [(201, 3)]
    assert set(stats) == {"time", "currentHour", "prevHour", "longLive"}


def test_the_native_route_restores_a_store(admin, cluster):
    source, copy = admin.new_app(channels=["c"]), admin.new_app(channels=["c"])
    source.batch([event("$set", f"u{n}", properties={"n": n}, eventTime=at(n)) for n in range(6)])
    source.post(event(eventId="gone"), channel="c")
    source.post(event(eventId="kept"), channel="c")
    source.ok("DELETE", event_path("gone"), channel="c")
    logged = logged_events(cluster, source.name)
    copy.ok("POST", "/v1/streams/events/events", [each for each in logged if "event" in each])
    copy.ok("POST", "/v1/streams/events_deleted/events", [each for each in logged if "event" not in each])
    assert (len(copy.find()), len(copy.find(channel="c"))) == (6, 1)
    assert (copy.find(), copy.find(channel="c")) == (source.find(), source.find(channel="c"))
    assert copy.ok("GET", "/v1/streams") == {"streams": []}


@pytest.mark.parametrize(
    ("stream", "wrong", "cause"),
    [
        ("events", event("$merge"), "reserved"),
        ("events", event(channel="nowhere"), "channel"),
        ("events", event(creationTime="today"), "creationTime"),
        ("events_deleted", {"eventId": "e"}, "entityId"),
        ("events_deleted", {"eventId": "e", "entityId": "u", "channel": "nowhere"}, "channel"),
    ],
)
def test_the_native_route_validates(admin, stream, wrong, cause):
    receipt = admin.ok("POST", f"/v1/streams/{stream}/events", [event(eventId="e"), wrong])
    assert (receipt["accepted"], [each["index"] for each in receipt["rejected"]]) == (1, [1])
    assert cause in receipt["rejected"][0]["error"]


def test_entities_now_in_the_past_and_by_the_page(admin):
    app = admin.new_app(channels=["c"])
    app.batch([event("$set", f"u{n}", properties={"n": n}, eventTime=at(n)) for n in range(7)])
    app.batch([event("$set", "u1", properties={"m": None}, eventTime=at(20)), event("$delete", "u2", eventTime=at(20))])
    app.post(event("$set", "a/b {c}"), channel="c")

    def ids(**parameters):
        page = app.ok("GET", "/v1/entities/user", **parameters)
        return [each["entityId"] for each in page["entities"]], page["cursor"]

    times = {"firstUpdated": at(1), "lastUpdated": at(20)}
    now = {"entityType": "user", "entityId": "u1", "properties": {"n": 1, "m": None}, **times}
    assert app.ok("GET", "/v1/entities/user/u1") == now
    for moment in (at(19), 1577836819000):
        assert app.ok("GET", "/v1/entities/user/u1", at=moment)["properties"] == {"n": 1}
    assert app.call("GET", "/v1/entities/user/u2").status_code == 404
    assert app.ok("GET", "/v1/entities/user/a%2Fb {c}", channel="c")["properties"] == {}
    first, cursor = ids(limit=3)
    assert (first, ids(limit=3, cursor=cursor)) == (["u0", "u1", "u3"], (["u4", "u5", "u6"], None))
    assert ids(required="n,m") == ids(required=["n", "m"]) == (["u1"], None)
    assert ids(startTime=at(2), untilTime=at(4)) == (["u2", "u3"], None)
    assert ids(required="none") == ([], None)
    for wrong in ({"cursor": "x"}, {"channel": "nowhere"}, {"limit": 0}, {"startTime": "now"}):
        assert app.call("GET", "/v1/entities/user", **wrong).status_code == 400
