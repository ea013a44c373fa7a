"""The routes that the console needs, and the serving of its files."""

import math
from dataclasses import replace

import pytest
import requests

from tests.console.apps import CLICKS_MODEL, activity, change
from tests.support import wait_until

BID = {"id": "r1", "imp": [{"id": "1"}], "user": {"id": "ann"}, "tmax": 5000}


def test_the_page_is_at_the_printed_address_and_serves_only_its_own_files(stack):
    address = stack.expect(r"^Console: (\S+)")[1]
    page = requests.get(f"{address}/", timeout=30)
    assert (page.status_code, page.url) == (200, address)
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    for name in ("__init__.py", "..%2F__init__.py", "missing.js"):
        assert requests.get(f"{address}/{name}", timeout=30).status_code == 404


def test_recent_events_are_the_streams_own_with_no_repeats(app):
    other = replace(app, name=f"{app.name}-2")
    app.call("PUT", "streams/Orders", {"key": "customer"})
    for _ in range(2):
        app.send("Orders", [{"customer": "ann", "n": n} for n in range(3)], headers={"Idempotency-Key": "first"})
    other.send("Orders", [{"secret": 1}])
    for n in range(8):
        app.send("Noise", [{"n": n}])
    app.send("Orders", [{"customer": "ann", "n": 2**63 - 1}])

    assert [event["n"] for event in app.recent("Orders")] == [2**63 - 1, 2, 1, 0]
    assert [event["n"] for event in app.recent("Orders", limit=2)] == [2**63 - 1, 2]
    assert app.call("GET", "streams/bids/events") == {"events": [], "cut_short": False}
    assert app.request("GET", "/v1/streams/Unknown/events").status_code == 404

    other.call("DELETE", f"apps/{other.name}")
    other.send("Orders", [{"reborn": 1}])
    assert other.recent("Orders") == [{"reborn": 1}]


def test_history_has_only_changes_by_their_own_time_and_a_deleted_event_is_nowhere(app):
    gone = change("$set", 9, seats=0) | {"eventId": "gone"}
    others = [change("view", 4), change("$set", 5, "bob", seats=9)]
    app.send("events", [change("$delete", 3), change("$set", 1, seats=1), change("$unset", 2, seats=0), gone, *others])
    assert app.request("DELETE", "/events/gone.json").ok

    first = app.call("GET", "entities/user/ann/history", limit=2)
    last = app.call("GET", "entities/user/ann/history", limit=2, cursor=first["cursor"])
    assert [[each["event"] for each in page["changes"]] for page in (first, last)] == [["$delete", "$unset"], ["$set"]]
    assert (last["changes"][0]["properties"], last["cursor"]) == ({"seats": 1}, None)
    assert app.call("GET", "entities/user/nobody/history") == {"changes": [], "cursor": None}
    assert sorted(event["eventTime"][8:10] for event in app.recent("events")) == ["01", "02", "03", "04", "05"]


def test_a_check_changes_nothing_and_says_what_a_put_would(app):
    hourly, daily = (f"select count(*) as n from Orders.win:time(1 {unit})" for unit in ("hour", "day"))
    checked = app.call("POST", "queries/q/check", {"epl": hourly})
    assert app.call("GET", "queries") == {"queries": []}
    app.call("PUT", "queries/q", {"epl": hourly})
    assert checked == {"plan": app.call("GET", "queries/q/plan"), "drops_state": None}

    refusal = app.request("PUT", "/v1/queries/q", {"epl": daily}).json()["message"]
    assert app.call("POST", "queries/q/check", {"epl": daily})["drops_state"] == refusal
    mistake = app.request("POST", "/v1/queries/q/check", {"epl": "select a\nfrom Orders wher a = 1"})
    assert (mistake.status_code, mistake.json()["line"]) == (400, 2)
    assert app.call("GET", "queries/q")["epl"] == hourly


def test_recent_results_are_the_last_ones(app):
    app.call("PUT", "queries/all", {"epl": "select n from Orders"})
    app.send("Orders", [{"n": n} for n in range(1500)])

    def numbers():
        return [each["row"]["n"] for each in app.call("GET", "queries/all/results", after="recent")["rows"]]

    wait_until(lambda: 1499 in numbers())
    found = numbers()
    assert 400 < len(found) <= 500 and found == list(range(1500 - len(found), 1500))


def test_a_trial_bid_gives_a_real_bids_price_and_leaves_no_trace(app):
    assert app.call("POST", "bids/trial", BID) == [{"impid": "1", "scores": {}, "features": {}}]
    app.call("PATCH", "scoring", CLICKS_MODEL)
    app.send("activity", [activity("click"), activity("click")])
    before = app.profile("ann")

    price = pytest.approx(600 / (1 + math.exp(6)))
    assert app.call("POST", "bids/trial", BID) == [{"impid": "1", "scores": {"m1": price}, "features": {"clicks": 2}}]
    assert (app.profile("ann"), app.recent("bids")) == (before, [])
    assert app.request("POST", "/v1/bids/trial", {"id": "r1"}).status_code == 400

    assert app.call("POST", "bids", BID) == [{"impid": "1", "scores": {"m1": price}}]
    assert app.profile("ann") != before
    proposals = app.call("GET", "streams/bids/proposals")["proposals"]
    assert {"path": "$.['tmax']", "event_type": "bid"} in [each["variable"] for each in proposals]


def test_only_a_key_that_may_read_sees_data(app):
    reader, manager, writer = map(app.limited_to, ("read", "manage", "write"))
    assert reader.call("GET", "access") == {"admin": False, "rights": ["read"], "events": []}
    assert app.call("GET", "access") == {"admin": True, "rights": ["manage", "read", "write"], "events": []}
    callers = reader, manager, writer, replace(reader, name="default"), replace(app, key="wrong")
    for method, route, body, as_manager in [
        ("GET", "streams/events/events", None, 403),
        ("GET", "streams/activity/proposals", None, 403),
        ("GET", "entities/user/ann/history", None, 403),
        ("POST", "bids/trial", BID, 403),
        ("POST", "queries/q/check", {"epl": "select * from A"}, 200),
    ]:
        statuses = [caller.request(method, f"/v1/{route}", body).status_code for caller in callers]
        assert statuses == [200, as_manager, 403, 403, 401], route
