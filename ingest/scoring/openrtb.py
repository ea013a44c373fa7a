"""Reads an OpenRTB 2.5 or 2.6 bid request, and makes bids from prices."""

import uuid

import msgspec

from schemas.activity import Priced
from schemas.errors import Refusal
from schemas.events import read_event
from schemas.http.openrtb import BidRequest, BidResponse, Offer, SeatBid

_decode = msgspec.json.Decoder(BidRequest).decode


def read_bid_request(body: bytes) -> tuple[BidRequest, bytes]:
    """Gives the request, and its text without white space."""
    try:
        request = _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"the body is not an OpenRTB bid request: {error}") from None
    if len({impression.id for impression in request.imp}) < len(request.imp):
        raise Refusal("two impressions have the same id")
    read_event(b'{"request":%b}' % body)  # as the log will hold it
    return request, msgspec.json.format(body, indent=-1)


def bid_response(request: BidRequest, bids: list[Priced], currency: str) -> BidResponse | None:
    """None for no bid."""
    offers = [Offer(uuid.uuid4().hex, bid.impid, price, model) for bid in bids for model, price in bid.scores.items()]
    return BidResponse(request.id, currency, [SeatBid(offers)]) if offers else None
