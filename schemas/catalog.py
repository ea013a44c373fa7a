"""The catalog's entries, the records of its log, and the fold from one to the other."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from schemas.activity import ACTIVITY_STREAM, BIDS_KEY, BIDS_STREAM
from schemas.backfill import Start
from schemas.event_store import STORE_KEY, STORE_STREAMS
from schemas.limits import DEFAULT_GAUGES, KEPT_SUSPENSIONS, MAX_GAUGES
from schemas.norikra import Dialect, Norikra, NorikraPatch
from schemas.scoring import Scoring, ScoringPatch, patched
from schemas.suspension import Suspension

FieldType = Literal["string", "integer", "float", "boolean", "object", "array"]
Right = Literal["write", "read", "manage"]
Gauges = bool | Annotated[int, msgspec.Meta(ge=0, le=MAX_GAUGES)]  # as users write the option

DEFAULT_APP = "default"  # the admin key's own


def series_allowed(gauges: Gauges) -> int:
    return DEFAULT_GAUGES if gauges is True else int(gauges)


class Stream(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str | None = None  # a top-level field
    fields: dict[str, FieldType] = {}  # optional, and events may have others
    time: str | None = None  # the top-level field that gives an event its time, in place of its arrival
    # With `time`. Each is milliseconds, or a period such as "5 sec".
    lateness: int | str | None = None
    idle: int | str | None = None  # the silence after which the stream's clock runs on by itself


class Query(msgspec.Struct, frozen=True):
    """Times are engine milliseconds."""

    epl: str
    created: int  # since when the name has been in use
    started: int  # its registration or last reset: the origin of its output grid
    since: list[int]  # for each stream of its from clause, the earliest arrival that it sees
    dialect: Dialect | None = None
    gauges: int = 0  # how many series of its numbers Prometheus may get
    suspension: Suspension | None = None
    skipped: list[Suspension] = []  # the latest that have ended, oldest first

    @property
    def faulted(self) -> bool:
        return self.suspension is not None and self.suspension.is_fault

    def suspended(self, suspension: Suspension) -> "Query":
        """A fault takes the place of a request, and nothing takes the place of a fault."""
        if self.suspension is None:
            return replace(self, suspension=suspension)
        if suspension.is_fault and not self.faulted:
            return replace(self, suspension=replace(suspension, since=min(suspension.since, self.suspension.since)))
        return self

    def resumed(self, at: int) -> "Query":
        if self.suspension is None:
            return self
        skipped = [*self.skipped, replace(self.suspension, until=at)]
        return replace(self, suspension=None, skipped=skipped[-KEPT_SUSPENSIONS:])


class App(msgspec.Struct, frozen=True):
    streams: dict[str, Stream] = {}
    queries: dict[str, Query] = {}
    scoring: Scoring = Scoring()
    norikra: Norikra = Norikra()

    def stream(self, name: str) -> Stream:
        """Every app has the streams of the event store and of scoring. Any other is keyless until it is declared."""
        if name in (ACTIVITY_STREAM, BIDS_STREAM):
            return Stream(BIDS_KEY if name == BIDS_STREAM else self.scoring.fields.user)
        return Stream(STORE_KEY) if name in STORE_STREAMS else self.streams.get(name, Stream())

    def with_query(self, name: str, query: Query) -> "App":
        return replace(self, queries=self.queries | {name: query})


class Retention(msgspec.Struct, frozen=True, omit_defaults=True):
    """How an app's event store cleans itself."""

    duration_ms: int | None = None
    compress_properties: bool = False
    remove_duplicates: bool = False


class Registration(msgspec.Struct, frozen=True, omit_defaults=True):
    """What PredictionIO keeps about an app. Workers follow `retention`, so a change to that has an app and a cut."""

    id: int
    description: str = ""
    channels: list[str] = []
    retention: Retention | None = None
    life: int = 0  # the catalog version that made it, which tells it from a deleted app of the same name
    emptied: dict[str, int] = {}  # by channel: how often its events were deleted
    closing_channels: list[str] = []  # shut, but not yet erased


class AccessKey(msgspec.Struct, frozen=True):
    prefix: str  # the first characters, to recognise it by
    apps: list[str]
    rights: list[Right]
    events: list[str] = []  # the only events that it may send, unless this is empty


class Catalog(msgspec.Struct, frozen=True):
    version: int = 0
    cut: int = 0  # the latest change's that had one
    apps: dict[str, App] = {}
    keys: dict[str, AccessKey] = {}  # by the key's SHA-256, in hex
    registrations: dict[str, Registration] = {}  # by app
    worker_secret: str | None = None  # what a gateway shows to a worker

    def app(self, name: str) -> App:
        return self.apps.get(name) or App()

    def channels(self, app: str) -> list[str]:
        return self.registrations[app].channels if app in self.registrations else []


class Change(msgspec.Struct, frozen=True, omit_defaults=True, tag="change"):
    """Entries to put, or with None to delete. It counts only if the catalog is still at the expected version.

    A change that workers must follow has a cut: the engine time at which it takes effect on every partition.
    Its barriers are written first, and the cut is later than each of them and than every earlier cut.
    """

    proposal: str
    expected: int
    cut: int | None = None
    app: str | None = None
    streams: dict[str, Stream | None] = {}
    queries: dict[str, Query | None] = {}
    keys: dict[str, AccessKey | None] = {}
    registrations: dict[str, Registration | None] = {}
    worker_secret: str | None = None
    scoring: ScoringPatch | None = None
    norikra: NorikraPatch | None = None
    backfill: Start | None = None  # one that was begun, which the archive does not tell a rebuild


class Abandon(msgspec.Struct, frozen=True, tag="abandon"):
    """Voids a proposal whose barriers were written but whose change has not followed."""

    proposal: str


ENTRY: msgspec.msgpack.Decoder[Change | Abandon] = msgspec.msgpack.Decoder(Change | Abandon)


class History:
    """The catalog's log, folded. The first record that names a proposal decides it."""

    def __init__(self) -> None:
        self.current = Catalog()
        self.outcomes: dict[str, Change | None] = {}  # None for a proposal that lost or was abandoned
        self._accepted: list[Change] = []

    def append(self, entry: Change | Abandon) -> None:
        if entry.proposal in self.outcomes:
            return
        if isinstance(entry, Change) and entry.expected == self.current.version:
            self._accepted.append(entry)
            self.current = applied(self.current, entry)
            self.outcomes[entry.proposal] = entry
        else:
            self.outcomes[entry.proposal] = None

    def at(self, version: int, start: Catalog | None = None) -> Catalog:
        """The catalog as it was, folded on from an earlier one if that is at hand."""
        catalog = start or Catalog()
        for change in self._accepted[catalog.version : version]:
            catalog = applied(catalog, change)
        return catalog


def applied(catalog: Catalog, change: Change) -> Catalog:
    apps = catalog.apps
    if change.app is not None:
        app = catalog.app(change.app)
        streams, queries = patched(app.streams, change.streams), patched(app.queries, change.queries)
        scoring = change.scoring.applied_to(app.scoring) if change.scoring else app.scoring
        norikra = change.norikra.applied_to(app.norikra) if change.norikra else app.norikra
        apps = apps | {change.app: App(streams, queries, scoring, norikra)}
    cut = catalog.cut if change.cut is None else change.cut
    keys, registrations = patched(catalog.keys, change.keys), patched(catalog.registrations, change.registrations)
    return Catalog(catalog.version + 1, cut, apps, keys, registrations, change.worker_secret or catalog.worker_secret)
