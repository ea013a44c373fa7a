"""Targets as streams of an app. Each change gives the app as it would be."""

from collections.abc import Mapping

from msgspec.structs import replace

from ingest.norikra.arguments import is_target_name
from ingest.norikra.errors import ClientError, UnknownTarget
from schemas.catalog import App, FieldType, Stream
from schemas.limits import MAX_TARGET_FIELDS
from schemas.norikra import Field, Target, TypeName, escaped, stream_name
from schemas.scoring import patched

_TYPE_NAMES: dict[FieldType, TypeName] = {
    "string": "string",
    "integer": "integer",
    "float": "float",
    "boolean": "boolean",
    "object": "hash",
    "array": "array",
}


def target_names(app: App) -> list[str]:
    renamed = {stream_name(name): name for name in app.norikra.targets}
    return [name for stream in app.streams if is_target_name(name := renamed.get(stream, stream))]


def target_of(app: App, name: str) -> Target | None:
    """A stream that was made through the native API is a target too, and the types declared there hold."""
    stream = app.streams.get(stream_name(name))
    if stream is None:
        return None
    types = {key: _TYPE_NAMES[kind] for key, kind in stream.fields.items() if key == escaped(key)}
    target = app.norikra.targets.get(name)
    return declared(target or Target(), types, defaults=target is None)


def existing_target(app: App, name: str) -> Target:
    if (target := target_of(app, name)) is None:
        raise UnknownTarget(name)
    return target


def declared(target: Target, types: Mapping[str, TypeName], *, defaults: bool) -> Target:
    """With `defaults`, the new top-level fields are default fields, and the target is no longer lazy."""
    if not types:
        return target
    fields = {
        name: replace(
            target.fields.get(name) or Field(kind, optional=not defaults or "." in name), type=kind, declared=True
        )
        for name, kind in types.items()
    }
    return replace(target, fields=target.fields | fields, lazy=target.lazy and not defaults)


def with_target(app: App, name: str, target: Target) -> App:
    stream = stream_name(name)
    streams = app.streams if stream in app.streams else app.streams | {stream: Stream()}
    return replace(app, streams=streams, norikra=replace(app.norikra, targets=app.norikra.targets | {name: target}))


def without_target(app: App, stream: str) -> App:
    """For a stream that is being deleted."""
    gone = {name: None for name in app.norikra.targets if stream_name(name) == stream}
    return replace(app, norikra=replace(app.norikra, targets=patched(app.norikra.targets, gone)))


def opened(app: App, name: str, types: Mapping[str, TypeName] = {}, *, auto_field: bool = True) -> App:
    """A stream that was only given a key can still be given its fields."""
    target = target_of(app, name)
    if target and (name in app.norikra.targets or not target.lazy):
        return app
    return with_target(app, name, declared(Target(auto_field=auto_field), types, defaults=True))


def reserved(app: App, name: str, field: str, kind: TypeName) -> App:
    target = existing_target(app, name)
    if field in target.fields:
        return app
    if sum(each.declared for each in target.fields.values()) >= MAX_TARGET_FIELDS:
        raise ClientError(f"a target may have at most {MAX_TARGET_FIELDS} declared fields")
    return with_target(app, name, declared(target, {field: kind}, defaults=False))


def modified(app: App, name: str, *, auto_field: bool) -> App:
    if (target := target_of(app, name)) is None:
        raise ClientError(str(UnknownTarget(name)))
    return with_target(app, name, replace(target, auto_field=auto_field))
