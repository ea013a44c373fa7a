"""Checks the arguments of a call."""

import re
from typing import Any

from ingest.norikra.errors import ClientError
from schemas.limits import MAX_FIELD_NAME_CHARS, MAX_NORIKRA_NAME_CHARS, MAX_TARGET_FIELDS
from schemas.norikra import TypeName, field_name, field_path

is_target_name = re.compile("[a-zA-Z]([_a-zA-Z0-9]*[a-zA-Z0-9])?").fullmatch

_SCALARS: dict[str, TypeName] = {
    **dict.fromkeys(["string"], "string"),
    **dict.fromkeys(["boolean", "bool"], "boolean"),
    **dict.fromkeys(["integer", "int", "long"], "integer"),
    **dict.fromkeys(["float", "double"], "float"),
}
_CONTAINERS: dict[str, TypeName] = {"hash": "hash", "array": "array"}


def decoded(value: Any) -> Any:
    """Ruby sends some text as binary."""
    return value.decode(errors="replace") if type(value) is bytes else value


def text(value: object, what: str, limit: int = MAX_NORIKRA_NAME_CHARS) -> str:
    value = decoded(value)
    if value is None or value == "":
        raise ClientError(f"{what} MUST NOT be blank")
    if not isinstance(value, str):
        raise ClientError(f"{what} must be a string")
    if len(value) > limit:
        raise ClientError(f"{what} has {len(value)} characters; the limit is {limit}")
    return value


def group_name(value: object) -> str | None:
    """None is the default group, and the empty name is another."""
    return None if value is None else "" if value in ("", b"") else text(value, "Query group")


def target_name(value: object) -> str:
    name = decoded(value)
    if not isinstance(name, str) or len(name) > MAX_NORIKRA_NAME_CHARS or not is_target_name(name):
        raise ClientError("invalid target name")
    return name


def declared_name(value: object) -> str:
    name = text(value, "Field name", MAX_FIELD_NAME_CHARS)
    path = field_path(name)
    if "" in path or isinstance(path[0], int) or path[0][0].isdigit():
        raise ClientError(f"invalid field name '{name}'")
    return field_name(path)


def declared_type(value: object, *, containers: bool) -> TypeName:
    name = f"{decoded(value)!s:.100}"
    if found := _SCALARS.get(name.lower()) or (containers and _CONTAINERS.get(name.lower())):
        return found
    hint = ": declare what it holds, as in name.key or name.$0" if name.lower() in _CONTAINERS else ""
    raise ClientError(f"invalid field type '{name}'{hint}")


def declarations(value: object) -> dict[str, TypeName]:
    if not value:
        return {}
    if not isinstance(value, dict):
        raise ClientError("fields must be a map from names to types")
    if len(value) > MAX_TARGET_FIELDS:
        raise ClientError(f"a target may have at most {MAX_TARGET_FIELDS} fields")
    return {declared_name(name): declared_type(kind, containers=False) for name, kind in value.items()}
