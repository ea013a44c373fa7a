"""What Headrace reads of an OpenRTB 2.5 or 2.6 bid request, and the bids that it makes from prices."""

import uuid
from typing import Annotated, Any

import msgspec

from schemas.activity import Priced, as_text
from schemas.errors import Refusal
from schemas.events import read_event
from schemas.limits import MAX_IMPRESSIONS, MAX_KEY_BYTES

DEFAULT_CURRENCY = "USD"

_MAX_ID_CHARS = MAX_KEY_BYTES // 4
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=_MAX_ID_CHARS)]
_UserId = Annotated[str, msgspec.Meta(max_length=_MAX_ID_CHARS)] | int | None


class _Impression(msgspec.Struct, gc=False):
    id: _Id
    bidfloor: float | None = None
    bidfloorcur: str | None = None

    def takes(self, price: float, currency: str) -> bool:
        """There are no exchange rates, so a floor in another currency is never reached."""
        if price <= 0 or not self.bidfloor:
            return price > 0
        return (self.bidfloorcur or DEFAULT_CURRENCY).upper() == currency and price >= self.bidfloor


class _User(msgspec.Struct, gc=False):
    id: _UserId = None
    buyeruid: _UserId = None


class BidRequest(msgspec.Struct, gc=False):
    id: _Id
    imp: Annotated[list[_Impression], msgspec.Meta(min_length=1, max_length=MAX_IMPRESSIONS)]
    user: _User | None = None
    tmax: Annotated[float, msgspec.Meta(ge=0)] | None = None
    cur: list[str] | None = None

    @property
    def user_id(self) -> str | None:
        ids = (self.user.buyeruid, self.user.id) if self.user else ()
        return next((as_text(given) for given in ids if given not in (None, "")), None)

    def unpriced(self) -> list[Priced]:
        return [Priced(impression.id, {}) for impression in self.imp]

    def best_bids(self, prices: list[Priced], currency: str) -> list[Priced]:
        """For each impression its highest price alone, if the request takes it."""
        bids = self.unpriced()
        if not self.cur or currency in map(str.upper, self.cur):
            for impression, priced, bid in zip(self.imp, prices, bids, strict=True):
                model = max(priced.scores, key=priced.scores.__getitem__, default=None)
                if model is not None and impression.takes(priced.scores[model], currency):
                    bid.scores[model] = priced.scores[model]
        return bids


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


def bid_response(request: BidRequest, bids: list[Priced], currency: str) -> dict[str, Any] | None:
    """None for no bid. A bid's campaign is its model."""
    offers = [
        {"id": uuid.uuid4().hex, "impid": bid.impid, "price": price, "cid": model}
        for bid in bids
        for model, price in bid.scores.items()
    ]
    return {"id": request.id, "cur": currency, "seatbid": [{"bid": offers}]} if offers else None
