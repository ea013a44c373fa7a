"""The records of the events topic. A record's time is its `LogAppendTime`."""

import msgspec


class Slice(msgspec.Struct, array_like=True, frozen=True):
    """The events of one request that belong on one partition."""

    app: str
    stream: str
    routed_by: str | None  # the stream's key field as the gateway knew it
    retry_id: bytes | None  # equal for repeats of this slice; None when the request had no Idempotency-Key
    events: bytes  # a JSON array of objects


class Envelope(msgspec.Struct, array_like=True, frozen=True, tag=0):
    slices: list[Slice]


class Tick(msgspec.Struct, array_like=True, frozen=True, tag=1):
    """Moves an idle partition's clock, and asks for its progress on behalf of (stage, partition) pairs."""

    waiting: list[tuple[int, int]] = []


class Barrier(msgspec.Struct, array_like=True, frozen=True, tag=2):
    """Marks where a proposed catalog change takes effect, if the catalog accepts it."""

    proposal: str


Record = Envelope | Tick | Barrier

RECORD: msgspec.msgpack.Decoder[Record] = msgspec.msgpack.Decoder(Record)
