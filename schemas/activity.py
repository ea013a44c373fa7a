"""The two streams that feed each app's profiles, and the records of its `scores` topic.

`activity` holds ordinary events as they were sent, keyed by the app's user field. `bids` holds a `BidLog` a request.
"""

from typing import Any, NamedTuple

import msgspec

from schemas.errors import Refusal
from schemas.events import Event
from schemas.limits import MAX_AHEAD_MS, MAX_KEY_BYTES
from schemas.partitioner import key_bytes
from schemas.scoring import Fields

ACTIVITY_STREAM = "activity"
BIDS_STREAM = "bids"
SCORING_STREAMS = (ACTIVITY_STREAM, BIDS_STREAM)
BIDS_KEY = "key"
BID_EVENT_TYPE = "bid"  # unless the URL names another


class Head(NamedTuple):
    user: str
    time: int
    type: str


def as_text(value: object) -> str:
    """An id, an event type or a category, such that 5, 5.0 and "5" are the same."""
    return value if type(value) is str else key_bytes(value).decode()


def read_head(event: Event, fields: Fields, now_ms: int) -> Head:
    """The mandatory fields of an ordinary event, or a `Refusal`."""
    time = event.get(fields.time)
    if not (type(time) is int or (type(time) is float and time.is_integer())) or time < 0:
        raise Refusal(f"the time '{fields.time}' must be given, as whole milliseconds since 1970")
    if time > now_ms + MAX_AHEAD_MS:
        raise Refusal(f"the time '{fields.time}' is more than {MAX_AHEAD_MS} ms in the future")
    return Head(_id(event, fields.user, "user"), int(time), _id(event, fields.type, "event type"))


def _id(event: Event, field: str, what: str) -> str:
    value = event.get(field)
    if type(value) not in (str, int, float) or value == "":
        raise Refusal(f"the {what} '{field}' must be given, as a string or a number")
    text = as_text(value)
    if len(text) > MAX_KEY_BYTES:
        raise Refusal(f"the {what} '{field}' has {len(text)} characters; the limit is {MAX_KEY_BYTES}")
    return text


class Priced(msgspec.Struct, gc=False):
    """One impression of a bid's reply."""

    impid: str
    scores: dict[str, float]  # prices, by model


class BidLog(msgspec.Struct, kw_only=True):
    key: str  # the user, or without one any text that spreads the load, such as the request's id
    user: str | None
    time: int  # of its arrival at the gateway
    event_type: str
    request: Any  # the OpenRTB request; a writer may give `msgspec.Raw`
    reply: list[Priced]
    models: dict[str, int] = {}  # the versions of those that gave a price
    features: list[dict[str, Any]] = []  # for each impression, every input of those models; none if degraded
    degraded: bool = False


class ModelScore(msgspec.Struct, rename="camel", gc=False):
    model_id: str
    score: float


class Outcome(msgspec.Struct, omit_defaults=True, gc=False):
    """What came of one ordinary event."""

    scores: list[ModelScore] = []
    error: str | None = None  # why it went to the `rejected` topic


class EventScores(msgspec.Struct, tag_field="kind", tag="event"):
    """What the triggers of one ordinary event caused. `scores` and the versions in `models` are by model."""

    user: str
    time: int
    event_type: str
    scores: dict[str, float]
    models: dict[str, int]  # their versions
    features: dict[str, Any]


class BidScores(msgspec.Struct, tag_field="kind", tag="bid"):
    """A bid's reply that held at least one price. `models` has the versions of those that gave one."""

    user: str | None
    time: int
    event_type: str
    request_id: str
    reply: list[Priced]
    models: dict[str, int]


class Withdrawal(BidScores, tag="withdrawal"):
    """Cancels one equal `BidScores`, before or after it: Kafka confirmed those prices too late for them to be sent."""
