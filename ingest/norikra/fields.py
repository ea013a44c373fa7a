"""What a target learns of its fields from events."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from ingest.norikra.cleaning import Kinds, holders, kinds_of
from ingest.norikra.conversion import TYPE_NAMES
from schemas.events import Event
from schemas.limits import MAX_FIELD_NAME_CHARS, MAX_TARGET_FIELDS
from schemas.norikra import Field, Target, TypeName, field_path

Seen = dict[str, TypeName | None]  # fields, each with the widest type of its values

_CONTAINERS = ("hash", "array")


def widest(one: TypeName | None, other: TypeName | None) -> TypeName | None:
    if one is None or one == other or (one in _CONTAINERS and other):
        return other
    if other is None or other in _CONTAINERS:
        return one
    return "float" if {one, other} == {"integer", "float"} else "string"


def merged(sightings: Iterable[tuple[str, TypeName | None]]) -> Seen:
    seen: Seen = {}
    for name, kind in sightings:
        seen[name] = widest(seen.get(name), kind)
    return seen


def observed(events: list[Event], kinds: Kinds | None = None, awaited: Collection[str] = ()) -> Seen:
    """The top-level fields, and those nested ones that are awaited."""
    kinds = kinds_of(events) if kinds is None else kinds
    for name in awaited:
        if len(path := field_path(name)) > 1:
            kinds = kinds | {(name, type(holder[path[-1]])) for holder in holders(events, path)}
    return merged(
        (name, TYPE_NAMES.get(kind)) for name, kind in sorted(kinds, key=lambda each: (each[0], each[1].__name__))
    )


def activated(target: Target, first: Seen) -> Target:
    """The scalar fields of a lazy target's first event become its default fields."""
    if not target.lazy:
        return target
    fields = dict(target.fields)
    for name, kind in first.items():
        if name not in fields and kind not in _CONTAINERS and _has_room(fields, name):
            fields[name] = Field(kind, optional=False)
    return replace(target, fields=fields, lazy=False)


def recorded(target: Target, seen: Seen, awaited: Collection[str] = ()) -> Target:
    """Past its limits a target records only the fields that a query waits for. Events keep the others all the same."""
    fields = dict(target.fields)
    for name, kind in seen.items():
        if (known := fields.get(name)) is not None:
            if not known.declared:
                fields[name] = replace(known, type=widest(known.type, kind))
        elif name in awaited or (target.auto_field and kind not in _CONTAINERS and _has_room(fields, name)):
            fields[name] = Field(kind)
    return replace(target, fields=fields)


def listed(target: Target) -> list[dict[str, object]]:
    """A nested field shows only as its container."""
    shown: dict[str, Field] = {}
    for name, field in target.fields.items():
        top, *rest = field_path(name)
        shown.setdefault(str(top), Field("array" if isinstance(rest[0], int) else "hash") if rest else field)
    return [
        {"name": name, "type": field.type or "string", "optional": field.optional, "nullable": False}
        for name, field in shown.items()
    ]


def _has_room(fields: Mapping[str, Field], name: str) -> bool:
    return len(fields) < MAX_TARGET_FIELDS and len(name) <= MAX_FIELD_NAME_CHARS
