"""What a gateway asks of a partition's owner, and the answer. Times are epoch milliseconds."""

from typing import Any, NamedTuple

import msgspec

from schemas.activity import Priced

READ_PATH = "/internal/reads"
BID_PATH = "/internal/bids"
WORKER_CLIENT_ID = "headrace-worker@"  # followed by its URL, which gateways find in the consumer group


class _Read(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    app: str
    channel: str
    limit: int = 1000  # of one page
    after: bytes | None = None  # a position, to go on from


class EventsById(_Read, frozen=True, kw_only=True):
    """Gives those of the events that the partition has. An item's position is its id, in UTF-8."""

    ids: list[str]


class FindEvents(_Read, frozen=True, kw_only=True):
    """Gives events by time and then by place."""

    start: int | None = None
    until: int | None = None
    entity_type: str | None = None
    entity_id: str | None = None
    event: str | None = None
    target_entity_type: str | None = None
    target_entity_id: str | None = None
    only_changes: bool = False  # $set, $unset and $delete
    newest_first: bool = False  # needs both of the entity's filters


class GetEntity(_Read, frozen=True, kw_only=True):
    entity_type: str
    entity_id: str
    at: int | None = None  # events of this very millisecond count


class ListEntities(_Read, frozen=True, kw_only=True):
    """Gives living entities by id, folded from the events with `start <= eventTime < until`."""

    entity_type: str
    start: int | None = None
    until: int | None = None
    required: list[str] = []


Read = EventsById | FindEvents | GetEntity | ListEntities


class GetProfile(msgspec.Struct, frozen=True, tag=True):
    """Gives one item: an object of every aggregate's value. An unknown user has an empty profile's values."""

    app: str
    user: str
    at: int  # which time windows to show: the present, unless the caller names a time


class GetOutcomes(msgspec.Struct, frozen=True, tag=True):
    """Gives an item for each ticket that is still known, as its position: an array of its events' `Outcome`s."""

    app: str
    tickets: list[bytes]


ScoringRead = GetProfile | GetOutcomes  # answered by `Partition.scoring.answer`, in one page


class Item(NamedTuple):
    position: bytes  # sorts the items of all partitions; descending under `newest_first`
    text: bytes  # JSON, as the HTTP API gives it: an event has no `channel`


class Page(msgspec.Struct, array_like=True):
    """Its work and size are bounded, so it may be short, or even empty, and yet not be the last."""

    items: list[Item]
    reached: bytes | None = None  # None at the end. Otherwise every later item lies beyond this position


class Question(msgspec.Struct, array_like=True):
    partition: int
    offset: int  # of the events topic: the owner first commits everything before it
    read: Read | ScoringRead


class BidQuestion(msgspec.Struct, array_like=True):
    """Answered at once by `Partition.scoring.bid`, which changes no state."""

    partition: int
    app: str
    user: str | None
    time: int
    event_type: str
    request: bytes  # JSON that the gateway has checked: an object whose `imp` holds objects, each with a string `id`


class BidAnswer(msgspec.Struct, array_like=True):
    """Its fields go into the `BidLog` as they are."""

    reply: list[Priced]
    models: dict[str, int]
    features: list[dict[str, Any]]
