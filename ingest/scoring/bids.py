"""The routes that answer bid requests."""

import re
import time

from aiohttp import web

from ingest.bodies import Upload
from ingest.contracts.operations import describe
from ingest.contracts.parameters import Parameter
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_text
from ingest.scoring.bidder import Bid, Cause, Reply
from ingest.scoring.openrtb import bid_response, read_bid_request
from schemas.activity import BID_EVENT_TYPE, Priced
from schemas.errors import Refusal
from schemas.http.openrtb import DEFAULT_CURRENCY, BidRequest, BidResponse
from schemas.http.scoring import TrialPrices
from schemas.limits import MAX_BID_BYTES, MAX_KEPT_CHARS

routes = web.RouteTableDef()

_VERSION_HEADER = "x-openrtb-version"
_VERSIONS = ("2.5", "2.6")
_EVENT_TYPE = Parameter("event_type", str, f"The request's event type, `{BID_EVENT_TYPE}` if unset.")
_CURRENCY = Parameter("cur", str, f"The currency of the prices, {DEFAULT_CURRENCY} if unset.")
_DEGRADED = Parameter("Headrace-Degraded", Cause, "Why there are no prices, if something failed.", "header")
_ERROR = Parameter("Headrace-Error", str, "What is wrong with the request.", "header")


@routes.post("/v1/bids")
@describe("Get every model's price", list[Priced], body=BidRequest, takes=[_EVENT_TYPE], headers=[_DEGRADED])
async def post_bid(request: web.Request) -> web.Response:
    _, reply = await _priced(request, None)
    return _marked(json_reply(reply.prices), reply)


@routes.post("/v1/bids/trial")
@describe("Try a bid, and record nothing", list[TrialPrices], body=BidRequest, takes=[_EVENT_TYPE])
async def post_trial(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, "read")
    with Upload(gateway.buffer, MAX_BID_BYTES) as upload:
        bid = Bid(app, _event_type(request), *read_bid_request(await upload.read(request)), time.monotonic(), None)
        await gateway.keys.confirm(request)
        answer = await gateway.bidder.trial(bid)
    pairs = zip(answer.reply, answer.features, strict=True)
    return json_reply([TrialPrices(each.impid, each.scores, features) for each, features in pairs])


@routes.post("/v1/openrtb")
@describe(
    "Get the best bid for each impression",
    BidResponse,
    body=BidRequest,
    takes=[_EVENT_TYPE, _CURRENCY],
    headers=[_DEGRADED, _ERROR],
    bodiless={204: "No bid.", 400: "The request is not valid."},
)
async def post_openrtb(request: web.Request) -> web.Response:
    currency = request.query.get("cur", DEFAULT_CURRENCY).upper()
    try:
        if not re.fullmatch("[A-Z]{3}", currency):
            raise Refusal("`cur` must be a currency's three letters")
        bid, reply = await _priced(request, currency)
    except Refusal as refusal:
        # OpenRTB allows no body here.
        response = web.Response(status=400, headers={_ERROR.name: ascii(str(refusal)[:300])[1:-1]})
    else:
        body = bid_response(bid.request, reply.prices, currency)
        response = _marked(json_reply(body) if body else web.Response(status=204), reply)
    asked = request.headers.get(_VERSION_HEADER)
    response.headers[_VERSION_HEADER] = asked if asked in _VERSIONS else _VERSIONS[-1]
    return response


async def _priced(request: web.Request, currency: str | None) -> tuple[Bid, Reply]:
    gateway, arrived = request.app[GATEWAY], time.monotonic()
    await gateway.keys.authorize_at_once(request, "write")
    event_type = _event_type(request)
    with Upload(gateway.buffer, MAX_BID_BYTES) as upload:
        body = await upload.read(request)
        app = await gateway.keys.authorize_at_once(request, "write")  # a slow upload must not outlive its key
        bid = Bid(app, event_type, *read_bid_request(body), arrived, currency)
        return bid, await gateway.bidder.price(bid)


def _event_type(request: web.Request) -> str:
    event_type = checked_text(request.query.get("event_type") or BID_EVENT_TYPE, "`event_type`")
    if len(event_type) > MAX_KEPT_CHARS:
        raise Refusal(f"`event_type` has more than {MAX_KEPT_CHARS} characters")
    return event_type


def _marked(response: web.Response, reply: Reply) -> web.Response:
    if reply.degraded:
        response.headers[_DEGRADED.name] = reply.degraded
    return response
