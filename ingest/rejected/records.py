"""Reads a record of a `rejected` topic, and judges whether its event can be sent again."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from ingest.rejected.resends import Resends
from ingest.results.merge import Row
from schemas.published import RejectedEvent
from schemas.rejected import SetAside, Status


class Judged(NamedTuple):
    record: SetAside
    digest: bytes  # equal for equal events of one stream


def judged(app: str, row: Row, streams: Mapping[str, str], resends: Resends) -> Judged | None:
    """`streams` has the stream of each query that reads only one. A record that is not ours gives None."""
    try:
        stored = msgspec.json.decode(row.json, type=RejectedEvent)
    except msgspec.DecodeError:
        return None
    stream = stored.stream or streams.get(stored.query or "")
    digest = _digest(app, stream, stored.event)
    # It must not depend on the catalog, or an event would get a new id when its query changes.
    name = _digest(app, stored.arrival or (row.partition, row.offset), stored.event).hex()
    status: Status = "ready" if stored.uncounted else "counted"
    if name in resends.ids:
        status = "resent"
    elif stream is None or not isinstance(stored.event, dict):
        status = "no event"
    elif resends.follows_resend(digest, row.partition, row.offset):
        status = "returned"
    record = SetAside(
        id=name,
        status=status,
        at=stored.at,
        query=stored.query,
        stream=stream,
        error=stored.error,
        event=stored.event,
        suspension=stored.suspension,
    )
    return Judged(record, digest)


def _digest(*parts: object) -> bytes:
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=10).digest()
