"""The files that `headrace apply` reads: YAML, or a Norikra stats file."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from schemas.catalog import Gauges, Stream, series_allowed
from schemas.limits import MAX_ONNX_BYTES, NAME_PATTERN
from schemas.norikra import Stats
from schemas.scoring import KINDS, SINGULAR, Fields, ScoringPatch
from services.failure import Failure
from services.text_files import read_text

T = TypeVar("T")


class Manifest(msgspec.Struct, frozen=True):
    streams: dict[str, Stream]
    queries: dict[str, str]  # EPL by name, in the file's order
    scoring: ScoringPatch
    gauges: dict[str, int]  # by query


class _Sections(msgspec.Struct, forbid_unknown_fields=True):
    streams: dict[str, Any] | None = None
    queries: dict[str, Any] | None = None
    fields: Fields | None = None
    variables: dict[str, Any] | None = None
    dictionaries: dict[str, Any] | None = None
    aggregates: dict[str, Any] | None = None
    triggers: dict[str, Any] | None = None
    models: dict[str, Any] | None = None


class _StreamEntry(Stream, frozen=True, forbid_unknown_fields=True):
    """A misspelt `key` must not pass for a stream without one."""


class _QueryEntry(msgspec.Struct, forbid_unknown_fields=True):
    epl: str
    gauges: Gauges = False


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


def _truth(loader: _Loader, node: yaml.Node) -> object:
    return {"true": True, "false": False}.get(node.value.lower(), node.value)


# As in YAML 1.2, the country NO is text and the coefficient 1e-05 is a number. Dates are left to whoever reads them.
_Loader.add_constructor("tag:yaml.org,2002:bool", _truth)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_manifest(file: Path) -> Manifest:
    return parse_manifest(read_text(file), str(file))


def read_manifest_or_stats(file: Path) -> Manifest | Stats:
    text = read_text(file)
    try:
        document = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        document = {}
    # A manifest may be JSON too, but its sections are mappings.
    if any(isinstance(document.get(section), list) for section in ("targets", "queries")):
        return _converted(document, Stats, str(file))
    return parse_manifest(text, str(file))


def parse_manifest(text: str, origin: str) -> Manifest:
    """`origin` is the file's path, beside which its ONNX models lie."""
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Failure(f"{origin}:{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise Failure(f"{origin}: {error}") from None
    if not isinstance(document, dict):
        raise Failure(f"{origin}: expected a mapping of sections, such as `streams` and `queries`")
    sections = _converted(document, _Sections, origin)
    streams, queries = sections.streams or {}, sections.queries or {}
    for name in (*streams, *queries):
        if not re.fullmatch(NAME_PATTERN, name):
            raise Failure(f"{origin}: the name {name!r} does not match {NAME_PATTERN}")
    entries = {name: _query(entry, f"{origin}: query {name}") for name, entry in queries.items()}
    return Manifest(
        {name: _stream(entry, f"{origin}: stream {name}") for name, entry in streams.items()},
        {name: entry.epl for name, entry in entries.items()},
        _scoring(sections, origin),
        {name: series_allowed(entry.gauges) for name, entry in entries.items()},
    )


def _scoring(sections: _Sections, origin: str) -> ScoringPatch:
    entries: dict[str, Any] = {kind: {} for kind in KINDS}
    for kind, shape in KINDS.items():
        for name, entry in (getattr(sections, kind) or {}).items():
            place = f"{origin}: {SINGULAR[kind]} {name}"
            if kind == "models" and isinstance(entry, dict) and isinstance(entry.get("onnx"), str):
                entry = entry | {"onnx": _onnx(Path(origin).parent / entry["onnx"], place)}
            entries[kind][name] = _converted(entry, shape, place)
    return ScoringPatch(sections.fields, **entries)


def _onnx(file: Path, place: str) -> bytes:
    try:
        with file.open("rb") as model:
            return model.read(MAX_ONNX_BYTES + 1)  # enough for the planner to refuse one that is too large
    except (OSError, ValueError) as error:
        raise Failure(f"{place}: its ONNX file cannot be read: {error}") from None


def _stream(entry: object, place: str) -> Stream:
    return Stream(**msgspec.structs.asdict(_converted({} if entry is None else entry, _StreamEntry, place)))


def _query(entry: object, place: str) -> _QueryEntry:
    return _QueryEntry(entry) if isinstance(entry, str) else _converted(entry, _QueryEntry, place)


def _converted(value: object, shape: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Failure(f"{place}: {error}") from None
