"""The records of the events topic. A record's time is its `LogAppendTime`.

The accepted events are exactly those in the slices of envelopes, less the slices that repeat a `retry_id`.
"""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from schemas.event_store import CHANNEL_FIELD, DEFAULT_CHANNEL, STORE_STREAMS


class Slice(msgspec.Struct, array_like=True, frozen=True):
    """The events of one request that belong on one partition."""

    app: str
    stream: str
    routed_by: str | None  # the stream's key field as the gateway knew it
    retry_id: bytes | None  # equal for repeats of this slice; None when the request had no Idempotency-Key
    events: bytes  # a JSON array of objects
    # For the stream `events`: each event's place in the order of arrival, across partitions. It is the gateway's clock
    # in microseconds, and only orders events of equal `eventTime` in a listing.
    places: list[int] = []
    # For the stream `activity`: a name, unique to the slice, under which `GetOutcomes` finds what came of its events.
    # Where there is a `retry_id` it is that, so that a repeat gets the first answer.
    ticket: bytes | None = None


class Claim(msgspec.Struct, array_like=True, frozen=True):
    """Another partition has stored events under ids that their sender chose, so older events with those ids must go.

    An event is older if its (`LogAppendTime`, partition) is less than the claim's. A claim is written once Kafka has
    its events, so of two events with one id, the newer always has its claim behind the older.
    """

    app: str
    channel: str
    stored_at: int
    partition: int
    ids: list[str]
    retry_id: bytes | None = None  # a repeat is dropped, as its events were


class Envelope(msgspec.Struct, array_like=True, frozen=True, tag=0):
    slices: list[Slice]
    claims: list[Claim] = []  # they come after the slices


class Tick(msgspec.Struct, array_like=True, frozen=True, tag=1):
    """Moves an idle partition's clock, and asks for its progress on behalf of (stage, partition) pairs."""

    waiting: list[tuple[int, int]] = []


class Barrier(msgspec.Struct, array_like=True, frozen=True, tag=2):
    """Marks where a proposed catalog change takes effect, if the catalog accepts it."""

    proposal: str


class Erasure(msgspec.Struct, array_like=True, frozen=True, tag=3):
    """Whoever keeps events erases those that this covers and that precede it on its partition. Later ones stay.

    The gateway writes one to every partition. If it fails half way, the request fails and its repeat writes them again.
    """

    app: str
    # "app": every stream. "channels": the event store's streams. "channel": their events of one channel.
    scope: Literal["app", "channels", "channel"]
    channel: str = DEFAULT_CHANNEL

    def touches(self, stream: str) -> bool:
        """Whether it covers any events of this stream of its app."""
        return self.scope == "app" or stream in STORE_STREAMS

    def covers(self, stream: str, event: Mapping[str, Any]) -> bool:
        return self.touches(stream) and (
            self.scope != "channel" or event.get(CHANNEL_FIELD, DEFAULT_CHANNEL) == self.channel
        )


class Archived(msgspec.Struct, array_like=True, frozen=True, gc=False):
    at: int
    number: int  # among the events of `activity` and `bids` that the app's archive has for that millisecond
    stream: str
    event: bytes


class Backfill(msgspec.Struct, array_like=True, frozen=True, tag=4):
    """Old events, in the archive's order, for some aggregates alone. Nothing else sees them, nor does the archiver.

    Each aggregate takes those that precede its cut and follow the last that it took on this partition.
    """

    app: str
    aggregates: dict[str, int]  # each with its `since`
    events: list[Archived]


Record = Envelope | Tick | Barrier | Erasure | Backfill

RECORD: msgspec.msgpack.Decoder[Record] = msgspec.msgpack.Decoder(Record)
