"""Reads the events of the streams `activity` and `bids`."""

from typing import Any

import msgspec

from schemas.activity import BidLog, Head
from schemas.errors import Refusal
from schemas.events import Event
from schemas.limits import MAX_AHEAD_MS, MAX_IMPRESSIONS, MAX_KEY_BYTES
from schemas.scoring import Fields


def read_bid(event: Event) -> BidLog:
    try:
        log = msgspec.convert(event, BidLog)
    except msgspec.ValidationError as error:
        raise Refusal(f"the event is not the log of a bid: {error}") from None
    if log.user not in (None, log.key) or len(log.key) > MAX_KEY_BYTES:
        raise Refusal(f"the key of a bid's log must be its user, if it has one, in up to {MAX_KEY_BYTES} characters")
    impressions = log.request.get("imp") if type(log.request) is dict else None
    if type(impressions) is not list or not 0 < len(impressions) <= MAX_IMPRESSIONS:
        raise Refusal(f"a bid's request must have 1 to {MAX_IMPRESSIONS} impressions in 'imp'")
    return log


def head_of(log: BidLog, at_ms: int) -> Head:
    if not 0 <= log.time <= at_ms + MAX_AHEAD_MS:
        raise Refusal(f"the bid's time is before 1970, or more than {MAX_AHEAD_MS} ms in the future")
    return Head(log.user or "", log.time, log.event_type)


def impression_events(request: dict[str, Any], head: Head, fields: Fields) -> list[Event]:
    """Each is the request with only one impression in `imp`, and with the fields of an ordinary event."""
    stamped = {fields.user: head.user or None, fields.time: head.time, fields.type: head.type} | request
    return single_impressions(stamped)


def single_impressions(request: dict[str, Any]) -> list[Event]:
    return [request | {"imp": [impression]} for impression in request["imp"]]
