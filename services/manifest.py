"""The YAML file that `headrace apply` reads."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from schemas.catalog import Stream
from schemas.limits import NAME_PATTERN
from services.failure import Failure
from services.text_files import read_text

T = TypeVar("T")


class Manifest(msgspec.Struct, frozen=True):
    streams: dict[str, Stream]
    queries: dict[str, str]  # EPL by name, in the file's order


class _Sections(msgspec.Struct, forbid_unknown_fields=True):
    streams: dict[str, Any] | None = None
    queries: dict[str, Any] | None = None


class _StreamEntry(Stream, frozen=True, forbid_unknown_fields=True):
    """A misspelt `key` must not pass for a stream without one."""


class _QueryEntry(msgspec.Struct, forbid_unknown_fields=True):
    epl: str


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Names are text even if they read like `on` or `404`, and a repeat is an error rather than a lost entry."""
        seen: set[str] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = self.DEFAULT_SCALAR_TAG
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_manifest(file: Path) -> Manifest:
    return parse_manifest(read_text(file), str(file))


def parse_manifest(text: str, origin: str) -> Manifest:
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Failure(f"{origin}:{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Failure(f"{origin}: {error}") from None
    if not isinstance(document, dict):
        raise Failure(f"{origin}: expected a mapping with `streams` and `queries`")
    sections = _converted(document, _Sections, origin)
    streams, queries = sections.streams or {}, sections.queries or {}
    for name in (*streams, *queries):
        if not re.fullmatch(NAME_PATTERN, name):
            raise Failure(f"{origin}: the name {name!r} does not match {NAME_PATTERN}")
    return Manifest(
        {name: _stream(entry, f"{origin}: stream {name}") for name, entry in streams.items()},
        {name: _epl(entry, f"{origin}: query {name}") for name, entry in queries.items()},
    )


def _stream(entry: object, place: str) -> Stream:
    return Stream(**msgspec.structs.asdict(_converted({} if entry is None else entry, _StreamEntry, place)))


def _epl(entry: object, place: str) -> str:
    return entry if isinstance(entry, str) else _converted(entry, _QueryEntry, place).epl


def _converted(value: object, shape: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Failure(f"{place}: {error}") from None
