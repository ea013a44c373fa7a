"""At the real limits, on a worker with little memory to spare."""

import requests

from tests.limits.capping import capped
from tests.limits.test_rejected import command, rejected, rows
from tests.support import wait_until


def suspension(app, query):
    return wait_until(lambda: app.ok("GET", f"/v1/queries/{query}").get("suspension"))


def test_a_join_that_would_exhaust_its_worker_is_suspended_and_can_be_mended(stack, app):
    epl = "select a.id as a, b.id as b from A#time(1 hour) a, B#time(1 hour) b where a.{0} = b.{0}"
    app.ok("PUT", "/v1/queries/pairs", {"epl": epl.format("shop")})
    app.ok("PUT", "/v1/queries/calm", {"epl": "select id from B where id % 20000 = 0"})
    with capped(stack, "worker", 768) as worker:
        for stream in "AB":
            app.ok("POST", f"/v1/streams/{stream}/events", [{"id": number, "shop": 1} for number in range(20_000)])
        found = suspension(app, "pairs")
    assert found["cause"] == "work" and "more than 1,000,000 combinations" in found["reason"]
    assert [each["suspension"] for each in rejected(app, 1)] == [found]
    assert found["reason"] in command(app, "query", "list").stdout
    stack.expect(f"ERROR query pairs of app {app.name} is suspended")
    (port,) = (each.removeprefix("--port=") for each in worker.cmdline() if each.startswith("--port="))
    assert (
        'headrace_worker_suspensions_total{cause="work"} 1.0' in requests.get(f"http://127.0.0.1:{port}/metrics").text
    )

    assert not app.ok("PUT", "/v1/queries/pairs", {"epl": epl.format("id")}).get("suspension")
    app.ok("POST", "/v1/streams/B/events", {"id": 0})
    assert rows(app, "pairs", 1) == [{"a": 0, "b": 0}]
    assert rows(app, "calm", 2) == [{"id": 0}] * 2


def test_rows_that_would_exhaust_a_worker_by_their_size_suspend_their_query(stack, app):
    app.ok("PUT", "/v1/queries/q", {"epl": "select a.text from A#lastevent() a, B#keepall() b"})
    with capped(stack, "worker", 768):
        app.ok("POST", "/v1/streams/B/events", [{}] * 5000)
        app.ok("POST", "/v1/streams/A/events", {"text": "x" * 1_000_000})
        assert suspension(app, "q")["reason"] == "one step gave more than 256 MiB of rows"


def test_a_query_past_the_state_limit_is_suspended(app):
    app.ok("PUT", "/v1/queries/q", {"epl": "select count(*) as n from S#time(1 day)"})
    app.ok("POST", "/v1/streams/S/events", [{"text": "x" * 1_000_000}] * 9)
    assert suspension(app, "q")["reason"] == "its state on one partition has outgrown 8 MiB (--max-state-mib)"


def test_norikras_clients_see_a_suspension_and_can_start_the_query_afresh(stack, norikra):
    norikra.open("hoarded", {"text": "string"}, False)
    norikra.register("hoard", None, "select count(*) as n from hoarded.win:time(1 day)")
    norikra.send("hoarded", [{"text": "x" * 1_000_000}] * 9)
    wait_until(lambda: norikra.query("hoard")["suspended"])
    norikra.event("hoard")
    assert norikra.resume("hoard") and not norikra.query("hoard")["suspended"]
    norikra.send("hoarded", [{"text": "x"}])
    assert norikra.rows("hoard", 1) == [{"n": 1}]
