"""Makes the events of a `send` what queries expect: text for binary, plain keys, and the declared types.

A batch is surveyed by its distinct (key, type) pairs, which takes no Python step for each value.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ingest.norikra.arguments import decoded
from ingest.norikra.conversion import CONVERSIONS, TYPE_NAMES
from schemas.events import Event
from schemas.limits import MAX_EVENT_DEPTH
from schemas.norikra import Field, Path, TypeName, escaped, field_path

Kinds = set[tuple[Any, type]]

_CONTAINERS = (dict, list)


@dataclass
class Cleaned:
    events: list[Event]
    kinds: Kinds  # of their top-level fields, before conversion
    shallow: bool  # whether all of them keep within the limit on depth
    strays: list[Any]  # what was sent in place of an event
    bad_values: Counter[str] = field(default_factory=Counter)  # by field
    examples: dict[str, Any] = field(default_factory=dict)  # the first bad value of each

    def part(self, start: int, end: int) -> "Cleaned":
        return Cleaned(events := self.events[start:end], kinds_of(events), self.shallow, [])


def cleaned(sent: list[Any], fields: Mapping[str, Field]) -> Cleaned:
    """The events are changed in place."""
    events = [each for each in sent if type(each) is dict]
    strays = [each for each in sent if type(each) is not dict] if len(events) < len(sent) else []
    batch = Cleaned(events, *_clean_levels(events), strays)
    mistyped = {
        key for key, kind in batch.kinds if key in fields and TYPE_NAMES.get(kind) not in (None, fields[key].type)
    }
    for name, declared in fields.items():
        if declared.declared and declared.type and (name in mistyped or "." in name):
            _convert(batch, name, declared.type)
    return batch


def kinds_of(maps: list[Event]) -> Kinds:
    values = chain.from_iterable(map(dict.values, maps))
    return set(zip(chain.from_iterable(maps), map(type, values), strict=True))


def holders(events: Iterable[Event], path: Path) -> list[Any]:
    """The maps or lists that have the path's last step."""
    found: list[Any] = list(events)
    for depth, step in enumerate(path, 1):
        if isinstance(step, str):
            found = [each for each in found if type(each) is dict and step in each]
        else:
            found = [each for each in found if type(each) is list and step < len(each)]
        if depth < len(path):
            found = [each[step] for each in found]
    return found


def _clean_levels(events: list[Event]) -> tuple[Kinds, bool]:
    """Containers that lie too deep are emptied: their event will be refused, but must still be encoded."""
    top, inner = _clean_maps(events, top=True)
    for _ in range(MAX_EVENT_DEPTH - 1):
        if not inner:
            break
        lists = [each for each in inner if type(each) is list]
        inner = _clean_maps([each for each in inner if type(each) is dict], top=False)[1] + _clean_lists(lists)
    for container in inner:
        container.clear()
    return top, not inner


def _clean_maps(maps: list[Event], *, top: bool) -> tuple[Kinds, list[Any]]:
    """Gives their kinds, and the containers that they hold."""
    kinds = kinds_of(maps)
    names = {key: _plain_key(key, top) for key, _ in kinds}
    odd = {key for key, name in names.items() if name is None or name != key} | {
        key for key, kind in kinds if kind is bytes
    }
    if odd:
        for each in maps:
            if not odd.isdisjoint(each):
                plain = {name: decoded(value) for key, value in each.items() if (name := names[key]) is not None}
                each.clear()
                each.update(plain)
        kinds = kinds_of(maps)
    if not any(kind in _CONTAINERS for _, kind in kinds):
        return kinds, []
    return kinds, [value for each in maps for value in each.values() if type(value) in _CONTAINERS]


def _clean_lists(lists: list[list[Any]]) -> list[Any]:
    kinds = set(map(type, chain.from_iterable(lists)))
    if bytes in kinds:
        for each in lists:
            each[:] = map(decoded, each)
    return (
        [] if kinds.isdisjoint(_CONTAINERS) else [item for each in lists for item in each if type(item) in _CONTAINERS]
    )


def _plain_key(key: object, top: bool) -> str | None:
    """None for a key that no query could name."""
    key = str(key) if type(key) is int and not top else decoded(key)
    if not isinstance(key, str) or (top and (not key or key[0] in "0123456789")):
        return None
    return escaped(key)


def _convert(batch: Cleaned, name: str, wanted: TypeName) -> None:
    path, convert = field_path(name), CONVERSIONS[wanted]
    step = path[-1]
    for holder in holders(batch.events, path):
        value = holder[step]
        if value is not None and TYPE_NAMES[type(value)] != wanted:
            try:
                holder[step] = convert(value)
            except (ValueError, OverflowError, RecursionError):
                holder[step] = None
                batch.bad_values[name] += 1
                batch.examples.setdefault(name, value)
