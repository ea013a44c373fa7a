"""`headrace rejected` and `headrace query`, on a whole stack."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.commands.processes import headrace
from tests.support import wait_until


def command(app, *arguments):
    return headrace(*arguments, HEADRACE_URL=app.url, HEADRACE_KEY=app.key)


def rows(app, query, count):
    def read():
        found = [each["row"] for each in app.ok("GET", f"/v1/queries/{query}/results")["rows"]]
        return found if len(found) >= count else None

    return wait_until(read)


def rejected(app, count):
    return wait_until(lambda: len(found := app.ok("GET", "/v1/rejected")["rejected"]) >= count and found)


def test_an_event_that_others_have_counted_is_resent_only_on_request_and_only_once(app):
    assert app.ok("GET", "/v1/rejected")["rejected"] == []
    app.ok("PUT", "/v1/queries/seen", {"epl": "select v from S"})
    for name in ("double", "triple"):
        app.ok("PUT", f"/v1/queries/{name}", {"epl": "select v * 2 as x from S"})
    app.ok("POST", "/v1/streams/S/events", [{"v": "7"}, {"v": "7"}, {"v": 1}])
    rejected(app, 4)
    listed = [json.loads(line) for line in command(app, "rejected", "list", "--query", "double").stdout.splitlines()]
    assert [(each["status"], each["stream"], each["event"]) for each in listed] == [("counted", "S", {"v": "7"})] * 2
    assert command(app, "rejected", "resend").stdout.startswith("0 resent\n2 held back, as other queries")

    app.ok("PUT", "/v1/queries/double", {"epl": "select cast(v, int) * 2 as x from S"})
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: app.ok("POST", "/v1/rejected/resend", {"again": True}), range(3)))
    assert [each["status"] for each in rejected(app, 6)] == ["resent"] * 4 + ["returned"] * 2
    assert command(app, "rejected", "resend", "--again").stdout.startswith("0 resent\n2 resent earlier\n2 held back")
    app.ok("POST", "/v1/streams/S/events", {"v": 5})
    assert rows(app, "double", 4) == [{"x": 2}, {"x": 14}, {"x": 14}, {"x": 10}]
    assert [row["v"] for row in rows(app, "seen", 6)] == ["7", "7", 1, "7", "7", 5]

    outcome = command(app, "rejected", "resend", "--again", rejected(app, 6)[-1]["id"], "abc")
    assert (outcome.returncode, outcome.stdout) == (1, "1 resent\n")
    assert outcome.stderr == "abc: no rejected event has this id\n"


def test_an_event_that_nothing_has_counted_is_resent_page_by_page(app, admin):
    app.ok("PUT", "/v1/streams/S", {"time": "when", "lateness": 0, "idle": 1000})
    app.ok("PUT", "/v1/queries/q", {"epl": "select id from S"})
    now = int(time.time() * 1000)
    app.ok("POST", "/v1/streams/S/events", [{"id": number, "ts": now} for number in range(5)])
    assert {each["status"] for each in rejected(app, 5)} == {"ready"}
    app.ok("PUT", "/v1/streams/S", {}, reset="true")
    for rights in (["read", "write"], ["read", "manage"]):
        assert admin.new_key(app.name, rights).call("POST", "/v1/rejected/resend").status_code == 403
    first = app.ok("POST", "/v1/rejected/resend", limit=2)
    assert (len(first["resent"]), first["more"]) == (2, True)
    assert command(app, "rejected", "resend").stdout == "3 resent\n2 resent earlier\n"
    assert rows(app, "q", 5) == [{"id": number} for number in range(5)]


def test_a_query_is_suspended_and_resumed_from_the_command_line(app):
    app.ok("PUT", "/v1/queries/q", {"epl": "select count(*) as n from S#time(1 hour)"})
    app.ok("POST", "/v1/streams/S/events", {})
    assert command(app, "query", "suspend", "q").stdout.startswith("q: suspended since 20")
    suspension = app.ok("POST", "/v1/queries/q/suspend")["suspension"]
    app.ok("POST", "/v1/streams/S/events", {})
    assert command(app, "query", "resume", "q").stdout.startswith("q: running\n  skipped 20")
    app.ok("POST", "/v1/streams/S/events", {})
    assert rows(app, "q", 2) == [{"n": 1}, {"n": 3}]
    (skipped,) = app.ok("GET", "/v1/queries/q")["skipped"]
    assert skipped.pop("until") > skipped["since"] and skipped == suspension
    assert app.refusal("POST", "/v1/queries/other/resume") == (404, "there is no query named other")
