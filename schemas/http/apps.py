"""Apps, their channels and their keys."""

from typing import Annotated

import msgspec

from schemas.catalog import Retention, Right
from schemas.http.common import Rejection
from schemas.limits import MAX_TIME_MS
from schemas.values import Name

_EventName = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
_Carried = Annotated[str | None, msgspec.Meta(description="A key that is in use already, to carry over.")]


class NewApp(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    id: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] | None = None
    description: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    key: _Carried = None


class NewChannel(msgspec.Struct, forbid_unknown_fields=True):
    name: str


class NewRetention(msgspec.Struct, forbid_unknown_fields=True):
    """An empty object keeps all events."""

    duration_ms: Annotated[int, msgspec.Meta(ge=1, le=MAX_TIME_MS)] | None = None
    compress_properties: bool = False
    remove_duplicates: bool = False


class AppInfo(msgspec.Struct):
    """An app gets its id when it is created, or with its first event."""

    name: str
    id: int | None
    description: str
    channels: list[str]
    retention: Retention | None


class CreatedApp(AppInfo):
    """The key is shown only this once."""

    key: str


class AppList(msgspec.Struct):
    apps: list[AppInfo]


class Imported(msgspec.Struct):
    """An event is skipped if the store holds it already."""

    imported: int
    skipped: int
    rejected: list[Rejection]


class NewKey(msgspec.Struct, forbid_unknown_fields=True):
    """With `events`, the key may send those events and do nothing else."""

    apps: Annotated[list[Name], msgspec.Meta(min_length=1, max_length=1000)]
    rights: Annotated[list[Right], msgspec.Meta(min_length=1)]
    events: Annotated[list[_EventName], msgspec.Meta(max_length=1000)] = []
    key: _Carried = None


class KeyInfo(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str
    apps: list[str]
    rights: list[Right]
    events: list[str] = []


class CreatedKey(KeyInfo):
    """The key is shown only this once."""

    key: str


class KeyRights(msgspec.Struct):
    """`events` are the only events that it may send, unless there are none."""

    admin: bool
    rights: list[Right]
    events: list[str]


class KeyList(msgspec.Struct):
    keys: list[KeyInfo]
