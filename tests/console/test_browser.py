"""The console in real Chromium."""

import json
import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.apps import CLICKS_MODEL, activity, change
from tests.support import wait_until

MARKUP = "<b id=planted>bold</b><img src=planted.png>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser, stack):
    """Fails a test in which a script fails, the policy is broken, or a request goes elsewhere or shows a key."""
    faults, addresses = [], []
    with browser.new_context(base_url=stack.url, locale="en-GB", timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
        page.on("request", lambda request: addresses.append(request.url.partition("#")[0]))
        yield page
    assert faults == []
    assert [
        url for url in addresses if not url.startswith(f"{stack.url}/") or re.search("planted.png$|Key=", url)
    ] == []


def visit(page, app, title, **parameters):
    page.goto(f"/ui#{title}?{urlencode({'app': app.name, 'key': app.key, **parameters})}")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def rows(page, table):
    return page.get_by_role("region", name=table, exact=True).locator("tbody tr")


def shows(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    expect(page.locator("#planted")).to_have_count(0)


def lines(page):
    """What the chart has drawn."""
    script = "canvas => Chart.getChart(canvas).data.datasets.map(line => [line.label, line.data.map(({y}) => y)])"
    return dict(page.locator("canvas").evaluate(script))


def test_a_newcomer_goes_from_the_key_to_live_results_by_keyboard(page, app):
    page.goto(f"/ui#streams?app={app.name}")
    page.get_by_label("Access key").fill("wrong")
    page.keyboard.press("Enter")
    shows(page, "the access key is not valid")
    page.get_by_label("Access key").fill(app.key)
    page.keyboard.press("Enter")
    shows(page, "No recent events")

    page.keyboard.press("7")
    page.get_by_label("Events as JSON").fill('{"customer": "ann", "amount": 5, "id": 9007199254740993}\n7')
    page.keyboard.press("Control+Enter")
    shows(page, "Event 2 was rejected")
    page.get_by_role("link", name="See Orders").press("Enter")
    expect(rows(page, "Fields")).to_have_text(
        [re.compile("customer.*string"), re.compile("amount.*integer"), re.compile("id")]
    )
    expect(rows(page, "Latest events")).to_contain_text(["9007199254740993"])

    page.keyboard.press("n")
    expect(page.get_by_label("EPL statement")).to_be_focused()
    page.keyboard.insert_text("select customer, '😀' as face,\n'😀' as too, summ(amount) as total from Orders")
    shows(page, "line 2, column 13")
    expect(page.locator(".mistake")).to_have_text("summ")
    page.get_by_label("EPL statement").fill("select customer, sum(amount) as total from Orders group by customer")
    shows(page, "Stage 1")
    page.get_by_label("Name", exact=True).fill("spent")
    page.keyboard.press("Control+Enter")
    shows(page, "Waiting for rows")

    app.send("Orders", [{"customer": name, "amount": 10} for name in ("ann", "bob", "ann", "ann")])
    expect(rows(page, "Results")).to_contain_text(["ann30", "ann20", "bob10", "ann10"])
    assert lines(page) == {"ann": [10, 20, 30], "bob": [10]}
    page.get_by_label("Filter rows").fill("BOB")
    expect(rows(page, "Results")).to_have_count(1)

    press(page, "Dark")
    page.reload()
    expect(rows(page, "Results")).to_have_count(4)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    press(page, "Sign out")
    expect(page.get_by_label("Access key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_query_is_suspended_resumed_replaced_and_removed(page, app):
    hourly = "select count(*) as n from Orders.win:time(1 hour)"
    app.call("PUT", "queries/orders", {"epl": hourly, "gauges": 7})
    visit(page, app, "queries")
    assert "key=" not in page.url
    press(page, "Suspend")
    shows(page, "suspended on request")
    assert app.call("GET", "queries/orders")["suspension"]
    press(page, "Resume")
    shows(page, "running")
    assert not app.call("GET", "queries/orders")["suspension"]

    page.get_by_role("link", name="New query").click()
    page.get_by_label("Name", exact=True).fill("orders")
    page.get_by_label("EPL statement").fill("select * from Orders")
    press(page, "Start the query")
    shows(page, "There is already a query named orders")

    page.get_by_role("link", name="orders", exact=True).click()
    shows(page, "running")
    page.get_by_label("EPL statement").fill(hourly.replace("hour", "day"))
    shows(page, "The change would drop state")
    press(page, "Save")
    press(page, "Cancel")
    assert app.call("GET", "queries/orders")["epl"] == hourly
    press(page, "Save")
    press(page, "Drop it and go on")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    saved = app.call("GET", "queries/orders")
    assert "1 day" in saved["epl"] and saved["gauges"] == 7

    press(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("heading", name="New query")).to_be_visible()
    assert app.call("GET", "queries") == {"queries": []}


def test_markup_in_events_statements_and_errors_stays_text(page, app):
    app.call("PUT", "queries/all", {"epl": f"select * from Orders /* {MARKUP} */"})
    app.call("PUT", "queries/total", {"epl": "select sum(amount) as total from Orders"})
    node = {"__v_isVNode": True, "type": "div", "props": {"innerHTML": MARKUP}}
    app.send("Orders", [{"amount": MARKUP, MARKUP: node, "__proto__": "own", "innerHTML": MARKUP}, {"other": 1}])

    for name, table in (("queries", "Results"), ("streams", "Latest events")):
        visit(page, app, name)
        expect(rows(page, table)).to_contain_text(["1", MARKUP])
        expect(page.get_by_role("columnheader")).to_contain_text([MARKUP, "__proto__"])
        assert re.fullmatch(r"[\d:.]+1", rows(page, table).first.text_content())  # nothing inherited fills its gaps
        shows(page, MARKUP)
    visit(page, app, "rejected")
    expect(rows(page, "Rejected events")).to_contain_text(
        [re.compile("query total.*expected a number.*<b id=planted>")]
    )
    page.locator("summary").click()
    expect(page.locator("pre")).to_contain_text(f'"amount": "{MARKUP}"')
    visit(page, app, "queries", name=MARKUP)
    shows(page, f"no query named {MARKUP}")


def test_after_a_burst_it_skips_to_the_last_row(page, app):
    app.call("PUT", "queries/all", {"epl": "select * from Orders"})
    app.send("Orders", [{"n": -1}])
    visit(page, app, "queries")
    press(page, "Freeze")
    app.send("Orders", [{"n": n, "pad": "x" * 7000} for n in range(2200)])
    wait_until(
        lambda: any(
            each["row"]["n"] > 1600 for each in app.call("GET", "queries/all/results", after="recent", limit=1)["rows"]
        )
    )
    expect(rows(page, "Results")).to_have_count(1)
    press(page, "Follow")
    shows(page, "some skipped")
    expect(rows(page, "Results").first).to_contain_text("2199x")


def test_an_entity_is_seen_as_it_was(page, app):
    name = f"a/b?{MARKUP}"
    changes = [change("$set", 1, name, seats=2, plan=MARKUP), change("$set", 2, name, seats=5)]
    app.send("events", [*changes, change("$unset", 3, name, plan=None), change("$delete", 4, name)])
    app.send("events", [change("$set", 5, name, seats=1)])
    visit(page, app, "entities")
    page.get_by_role("link", name="user").click()
    page.get_by_role("link", name=name).click()
    expect(rows(page, "Changes")).to_contain_text(["seats = 1", "$delete", "$unsetplan", "seats = 5", MARKUP])
    expect(rows(page, "Properties")).to_have_text(["seats1"])
    assert lines(page) == {"seats": [2, 5, 5, None, 1]}

    page.get_by_role("button", name="2 Jan 2020").click()
    expect(rows(page, "Properties")).to_have_text([f"plan{MARKUP}", "seats5"])
    page.get_by_role("button", name="4 Jan 2020").click()
    shows(page, "It does not exist")


def test_proposed_variables_are_approved_and_a_bid_is_tried(page, app):
    app.call("PATCH", "scoring", CLICKS_MODEL | {"variables": {"taken": {"path": "$.other"}}})
    app.send("activity", [activity("click", basket={"price": 2.5, MARKUP: MARKUP}), activity("click")])
    visit(page, app, "variables")
    shows(page, MARKUP)
    expect(rows(page, "Proposals").filter(has_text="price")).to_contain_text("1 of 2")
    page.get_by_label("Choose click_basket_price").check()
    name = page.get_by_label("Name for $.['basket'].['price']")
    name.fill("taken")
    press(page, "Approve 1 variable")
    shows(page, "The name taken is taken")
    name.fill("price")
    press(page, "Approve 1 variable")
    expect(rows(page, "Proposals").filter(has_text="price")).to_contain_text("approved")
    approved = {"path": "$.['basket'].['price']", "event_type": "click"}
    assert app.call("GET", "scoring")["variables"] == {"taken": {"path": "$.other"}, "price": approved}

    before = app.profile("ann")
    visit(page, app, "models")
    expect(rows(page, "Models")).to_contain_text(["m1bidding"])
    page.get_by_label("Bid request").fill(json.dumps({"id": "r", "imp": [{"id": MARKUP}], "user": {"id": "ann"}}))
    press(page, "Try it")
    expect(rows(page, "Prices")).to_have_text(["m11.48"])
    expect(rows(page, "Features")).to_have_text(["clicks2"])
    shows(page, f"Impression {MARKUP}")
    assert app.recent("bids") == [] and app.profile("ann") == before
    page.get_by_label("Record it as a real bid").check()
    press(page, "Send a real bid")
    shows(page, "This was a real bid")


def test_sending_again_after_a_lost_reply_counts_once(page, app):
    visit(page, app, "send")
    page.route("**/events?*", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Send")
    shows(page, "The gateway does not answer")
    for count in (1, 2):
        with page.expect_response("**/events?*"):
            press(page, "Send")
        shows(page, "1 event accepted")
        assert len(app.recent("Orders")) == count


def test_a_key_sees_what_its_rights_allow_until_it_is_revoked(page, app):
    app.call("PUT", "queries/all", {"epl": "select * from Orders"})
    pages, refused = page.get_by_role("navigation", name="Pages").get_by_role("link"), []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))

    visit(page, app.limited_to("write"), "queries")
    expect(pages).to_have_text(["Send"])
    visit(page, app.limited_to("write", events=["view"]), "queries")
    shows(page, "may only send the events on its list")
    visit(page, app.limited_to("manage"), "queries")
    expect(pages).to_have_text(["Queries", "Streams", "Variables", "Models"])
    for key, text in zip("1234", ["Stage 1", "cannot see events", "cannot discover", "cannot try a bid"], strict=True):
        page.keyboard.press(key)
        shows(page, text)

    reader = app.limited_to("read")
    visit(page, reader, "queries")
    shows(page, "Waiting for rows")
    expect(page.get_by_label("EPL statement")).not_to_be_editable()
    expect(page.get_by_text(re.compile("Suspend|Remove|New query|Send"))).to_have_count(0)
    assert refused == []
    app.call("DELETE", f"keys/{reader.key}")
    shows(page, "the access key is not valid")
    expect(page.get_by_label("Access key")).to_be_visible()
