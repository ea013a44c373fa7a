"""Bid requests and responses in OpenRTB's form."""

from typing import Annotated

import msgspec

from schemas.activity import Priced, as_text
from schemas.limits import MAX_IMPRESSIONS, MAX_KEY_BYTES

DEFAULT_CURRENCY = "USD"

_MAX_ID_CHARS = MAX_KEY_BYTES // 4
_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=_MAX_ID_CHARS)]
_UserId = Annotated[str, msgspec.Meta(max_length=_MAX_ID_CHARS)] | int | None


class Impression(msgspec.Struct, gc=False):
    id: _Id
    bidfloor: float | None = None
    bidfloorcur: str | None = None

    def takes(self, price: float, currency: str) -> bool:
        """There are no exchange rates, so a floor in another currency is never reached."""
        if price <= 0 or not self.bidfloor:
            return price > 0
        return (self.bidfloorcur or DEFAULT_CURRENCY).upper() == currency and price >= self.bidfloor


class User(msgspec.Struct, gc=False):
    id: _UserId = None
    buyeruid: _UserId = None


class BidRequest(msgspec.Struct, gc=False):
    """What Headrace itself reads of an OpenRTB 2.5 or 2.6 request. Variables may read any other field."""

    id: _Id
    imp: Annotated[list[Impression], msgspec.Meta(min_length=1, max_length=MAX_IMPRESSIONS)]
    user: User | None = None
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


class Offer(msgspec.Struct, gc=False):
    """A bid. Its campaign, `cid`, is its model."""

    id: str
    impid: str
    price: float
    cid: str


class SeatBid(msgspec.Struct, gc=False):
    bid: list[Offer]


class BidResponse(msgspec.Struct, gc=False):
    id: str
    cur: str
    seatbid: list[SeatBid]
