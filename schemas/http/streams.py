"""Streams, queries, and pages of results and entities."""

from typing import Annotated

import msgspec

from schemas.catalog import FieldType, Gauges, Stream
from schemas.errors import Refusal
from schemas.event_store import StoredEvent
from schemas.explanation import Explanation
from schemas.limits import MAX_STREAM_FIELDS
from schemas.protocols import QueryOutline
from schemas.published import Entity
from schemas.suspension import Suspension
from schemas.values import EpochMs, RawObject

_FieldName = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]
_Length = int | Annotated[str, msgspec.Meta(max_length=128)]


class StreamDefinition(msgspec.Struct, forbid_unknown_fields=True):
    """`key` and `time` name top-level fields. `lateness` and `idle` are milliseconds, or a period such as "5 sec"."""

    key: _FieldName | None = None
    fields: Annotated[dict[_FieldName, FieldType], msgspec.Meta(max_length=MAX_STREAM_FIELDS)] | None = None
    time: _FieldName | None = None
    lateness: _Length | None = None
    idle: _Length | None = None

    def stream(self) -> Stream:
        fields = self.fields or {}
        if self.key is not None and fields.get(self.key) in ("object", "array"):
            raise Refusal(f"the key '{self.key}' cannot be an {fields[self.key]}")
        return Stream(self.key, fields, self.time, self.lateness, self.idle)


class StreamInfo(msgspec.Struct, omit_defaults=True):
    name: str
    key: str | None
    fields: dict[str, FieldType]
    time: str | None = None
    lateness: int | str | None = None
    idle: int | str | None = None


class StreamList(msgspec.Struct):
    streams: list[StreamInfo]


class Arrival(msgspec.Struct, gc=False):
    at: EpochMs
    event: RawObject


class RecentEvents(msgspec.Struct):
    """The newest first. `cut_short` means that the search ended at its limit, and so may have missed some."""

    events: list[Arrival]
    cut_short: bool


class QueryDefinition(msgspec.Struct, forbid_unknown_fields=True):
    epl: Annotated[str, msgspec.Meta(examples=["select * from Orders where amount > 100"])]
    gauges: Gauges = False


class QueryInfo(QueryOutline, frozen=True):
    """`spread` says whether every step runs in all partitions, and `notes` why not. `topic` has the results."""

    name: str
    epl: str
    topic: str
    gauges: int
    suspension: Suspension | None
    skipped: Annotated[list[Suspension], msgspec.Meta(description="The latest suspensions that have ended.")]


class QueryCheck(msgspec.Struct):
    """`drops_state` says why a PUT would need `reset=true`."""

    plan: Explanation
    drops_state: str | None


class QueryList(msgspec.Struct):
    queries: list[QueryInfo]


class ResultRow(msgspec.Struct, omit_defaults=True, gc=False):
    at: EpochMs
    row: RawObject
    leaving: bool = False


class ResultPage(msgspec.Struct):
    """No rows means that the reader has caught up. Give `cursor` as `after` for the next page."""

    rows: list[ResultRow]
    cursor: str


class EntityHistory(msgspec.Struct):
    """Its `$set`, `$unset` and `$delete` events, the latest `eventTime` first. The last page's `cursor` is null."""

    changes: list[StoredEvent]
    cursor: str | None


class EntityPage(msgspec.Struct):
    """In order of id. The last page's `cursor` is null."""

    entities: list[Entity]
    cursor: str | None
