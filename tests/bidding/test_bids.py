import gzip
import json
from pathlib import Path

import pytest
from pytest import approx

from schemas.limits import MAX_BID_BYTES, MAX_IMPRESSIONS
from tests.bidding.samples import PATIENT, bid_request, constant_model, event, logit, metric, wait_until_published
from tests.event_api.callers import logged_events
from tests.support import wait_until

CASES = sorted((Path(__file__).parents[3] / "shared/cases/openrtb").glob("*.json"))
PRICES = {"low": approx(1.2), "capped": approx(5.0)}


@pytest.fixture(scope="module")
def bidder(new_app):
    models = {
        "low": constant_model(0.002),
        "capped": constant_model(0.05, value=0.5),
        "inactive": constant_model(0.5, active=False),
        "unused": constant_model(0.5, used=False),
        "ended": constant_model(0.5, end_date="2020-01-01"),
    }
    return new_app(models=models)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_public_requests_get_the_right_answer_on_both_routes(bidder, case):
    request = json.loads(case.read_text()) | PATIENT
    assert bidder.ok("POST", "/v1/bids", request) == [{"impid": imp["id"], "scores": PRICES} for imp in request["imp"]]
    response = bidder.ok("POST", "/v1/openrtb", request)
    assert (response["id"], response["cur"]) == (request["id"], "USD")
    bids = [(bid["impid"], bid["price"], bid["cid"]) for bid in response["seatbid"][0]["bid"]]
    assert bids == [(imp["id"], approx(5.0), "capped") for imp in request["imp"] if imp.get("bidfloor", 0) <= 5]


@pytest.mark.parametrize(
    ("imp", "fields", "currency", "status"),
    [
        ({"bidfloor": 5}, {}, None, 200),
        ({"bidfloor": 5.01}, {}, None, 204),
        ({}, {"cur": ["EUR"]}, None, 204),
        ({}, {"cur": ["EUR", "USD"]}, None, 200),
        ({"bidfloor": 1, "bidfloorcur": "EUR"}, {}, None, 204),
        ({"bidfloor": 1, "bidfloorcur": "EUR"}, {"cur": ["EUR"]}, "EUR", 200),
        ({"bidfloor": 1}, {}, "EUR", 204),
        ({}, {"tmax": 0}, None, 204),
    ],
)
def test_openrtb_heeds_floor_currency_and_deadline(bidder, imp, fields, currency, status):
    reply = bidder.call("POST", "/v1/openrtb", bid_request(imp=[{"id": "1", **imp}], **fields), cur=currency)
    assert (reply.status_code, bool(reply.content)) == (status, status == 200)
    assert ("Headrace-Degraded" in reply.headers) == ("tmax" in fields)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "truncated"),
        ([], "Expected `object`"),
        ({"imp": [{"id": "1"}]}, "`id`"),
        (bid_request(imp=[]), "imp"),
        (bid_request(imp=[{"id": 1}]), "imp[0].id"),
        (bid_request(imp=[{"id": "1"}] * 2), "same id"),
        (bid_request(imp=[{"id": str(n)} for n in range(MAX_IMPRESSIONS + 1)]), str(MAX_IMPRESSIONS)),
        (bid_request(tmax=-1), "tmax"),
        (bid_request(ext=2**70), "64 bits"),
        (bid_request(ext=json.loads("[" * 63 + "]" * 63)), "nested"),
        (b'{"id":"r","imp":[{"id":"1"}],"ext":"\xff"}', "not"),
    ],
)
def test_a_malformed_request_is_refused_with_its_cause(bidder, body, cause):
    status, message = bidder.refusal("POST", "/v1/bids", body)
    assert status == 400 and cause in message
    reply = bidder.call("POST", "/v1/openrtb", body)
    assert (reply.status_code, reply.content) == (400, b"")
    assert cause in reply.headers["Headrace-Error"]


def test_size_keys_and_gzip(bidder, admin):
    assert bidder.refusal("POST", "/v1/bids", bid_request(ext="x" * MAX_BID_BYTES))[0] == 413
    assert bidder.refusal("POST", "/v1/bids", bid_request(), accessKey="wrong")[0] == 401
    assert bidder.refusal("POST", "/v1/openrtb", bid_request(), appid="default")[0] == 403
    assert admin.new_key(bidder.name, ["read"]).refusal("POST", "/v1/bids", bid_request())[0] == 403
    packed = gzip.compress(b"\xef\xbb\xbf" + json.dumps(bid_request(), indent=2).encode())
    assert bidder.ok("POST", "/v1/bids", packed, headers={"Content-Encoding": "gzip"})[0]["scores"] == PRICES


def test_a_price_follows_the_profile_and_the_impression_and_is_logged(installation, new_app):
    app = new_app(
        variables={"width": {"path": "$.imp[0].banner.w"}},
        aggregates={"views": {"type": "count", "event_type": "view"}, "seen": {"type": "count", "event_type": "bid"}},
    )
    app.ok("PUT", "/v1/queries/asked", {"epl": "select user, degraded from bids"})
    logistic = {"intercept": logit(0.001), "coefficients": [logit(0.002) - logit(0.001), 0.0]}
    model = app.ok("PUT", "/v1/models/7", {"inputs": ["views", "width"], "logistic": logistic, "value": 0.6})
    app.ok("POST", "/event", event(5), appid=app.name)
    assert app.ok("GET", "/profile", appid=app.name, userid=5) == {"views": 1, "seen": 0}

    priced = metric(installation, 'headrace_bids_total{outcome="priced"}')
    imp = [{"id": "a", "banner": {"w": 300}}, {"id": "b", "banner": {"w": 728}, "bidfloor": 2}]
    known = bid_request("known", imp=imp) | {"user": {"id": "other", "buyeruid": "5"}}
    sent = {
        "known": app.ok("POST", "/v1/bids", known),
        "anonymous": app.ok("POST", "/v1/bids", bid_request("anonymous", None)),
    }
    assert [each["scores"] for each in sent["known"]] == [{"7": approx(1.2)}] * 2
    assert sent["anonymous"][0]["scores"] == {"7": approx(0.6)}
    (bid,) = app.ok("POST", "/v1/openrtb", known | {"id": "rtb"})["seatbid"][0]["bid"]
    sent["rtb"] = [{"impid": "a", "scores": {"7": bid["price"]}}, {"impid": "b", "scores": {}}]
    assert app.call("POST", "/v1/openrtb", known | {"id": "no bid", "cur": ["EUR"]}).status_code == 204
    assert metric(installation, 'headrace_bids_total{outcome="priced"}') == priced + 3

    log = next(each for each in logged_events(installation.cluster, app.name, 8) if each.get("request") == known)
    assert (log["user"], log["reply"], log["models"]) == ("5", sent["known"], {"7": model["version"]})
    assert log["features"] == [{"views": 1, "width": 300}, {"views": 1, "width": 728}]
    assert app.ok("GET", "/profile", appid=app.name, userid=5)["seen"] == 6
    wait_until_published(installation, app, sent)
    wait_until(lambda: len(app.ok("GET", "/v1/queries/asked/results")["rows"]) == 4)

    replayed = app.ok("POST", "/v1/streams/bids/events", [log, log | {"key": "6"}, {"key": "5"}])
    assert [each["index"] for each in replayed["rejected"]] == [1, 2]
    assert app.ok("GET", "/profile", appid=app.name, userid=5)["seen"] == 8
