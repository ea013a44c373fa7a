"""What the catalog keeps for Norikra's clients. Workers read none of it but a running query's `Dialect`."""

import hashlib
import re
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from schemas.activity import SCORING_STREAMS
from schemas.event_store import STORE_STREAMS
from schemas.limits import NAME_PATTERN
from schemas.scoring import difference, patched

RPC_PORT = 26571
HTTP_PORT = 26578

TypeName = Literal["string", "boolean", "integer", "float", "hash", "array"]
Path = tuple[str | int, ...]

_ODD_CHARACTER = re.compile(r"\W")


class Field(msgspec.Struct, frozen=True, array_like=True):
    type: TypeName | None  # None while no value has shown one
    optional: bool = True
    declared: bool = False  # values are converted to its type


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    fields: dict[str, Field] = {}  # by `field_name`
    lazy: bool = True  # its first event will give its default fields
    auto_field: bool = True


class Need(msgspec.Struct, frozen=True, array_like=True):
    """A field that a query names. An unqualified name in a join may be any of several targets'."""

    targets: tuple[str, ...]
    field: str
    nullable: bool


class Survey(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a query reads and writes."""

    targets: list[str]
    needs: list[Need]
    writes: str | None = None
    columns: list[str] = []  # the named ones
    wildcard: bool = False


class Subscription(msgspec.Struct, frozen=True, omit_defaults=True):
    """A query as it was registered. It runs if the app has a query under its `entry_name`, and otherwise waits."""

    name: str
    group: str | None
    expression: str
    survey: Survey
    suspended: bool = False
    failure: str | None = None  # why it was suspended instead of started


class Dialect(msgspec.Struct, frozen=True, omit_defaults=True):
    """Has a query read by Norikra's rules."""

    fields: dict[str, dict[str, bool]] = {}  # by target: the known fields that it names, and whether each is optional
    loopback: str | None = None


class Norikra(msgspec.Struct, frozen=True, omit_defaults=True):
    targets: dict[str, Target] = {}
    subscriptions: dict[str, Subscription] = {}  # by `entry_name`


class NorikraPatch(msgspec.Struct, frozen=True, omit_defaults=True):
    """A target that is put has only its changed fields, and keeps the others."""

    targets: dict[str, Target | None] = {}
    subscriptions: dict[str, Subscription | None] = {}

    @classmethod
    def between(cls, before: Norikra, after: Norikra) -> Self:
        targets = difference(before.targets, after.targets)
        for name, target in targets.items():
            if target and (old := before.targets.get(name)):
                changed = {key: field for key, field in target.fields.items() if old.fields.get(key) != field}
                targets[name] = replace(target, fields=changed)
        return cls(targets, difference(before.subscriptions, after.subscriptions))

    def applied_to(self, before: Norikra) -> Norikra:
        targets = {
            name: target and replace(target, fields=before.targets.get(name, Target()).fields | target.fields)
            for name, target in self.targets.items()
        }
        return Norikra(patched(before.targets, targets), patched(before.subscriptions, self.subscriptions))


class StatsField(msgspec.Struct, frozen=True):
    type: str
    optional: bool | None = False


class StatsTarget(msgspec.Struct, frozen=True):
    name: str
    fields: dict[str, StatsField] | None = None
    auto_field: bool | None = None


class StatsQuery(msgspec.Struct, frozen=True):
    name: str
    expression: str
    group: str | None = None
    suspended: bool = False


class Stats(msgspec.Struct, frozen=True):
    """The file of Norikra's --stats, or of `norikra-client admin stats`."""

    targets: list[StatsTarget] = []
    queries: list[StatsQuery] = []


class Outcome(msgspec.Struct, frozen=True):
    subject: str
    action: str | None  # create, change, delete or unchanged; None for an entry that the file lacks and that is left


def escaped(key: str) -> str:
    """A key as queries spell it."""
    return _ODD_CHARACTER.sub("_", key)


def field_name(path: Path) -> str:
    return ".".join(f"${step}" if isinstance(step, int) else f"$${step}" if step.isdigit() else step for step in path)


def field_path(name: str) -> Path:
    steps = name.split(".")
    return tuple(
        int(step[1:]) if re.fullmatch(r"\$[0-9]{1,9}", step) else escaped(step.removeprefix("$$")) for step in steps
    )


def entry_name(text: str) -> str:
    """The catalog's name for a query, which becomes part of a topic's."""
    return text if re.fullmatch(NAME_PATTERN, text) else _stand_in(text)


def stream_name(target: str) -> str:
    """A target keeps clear of the streams that every app has."""
    return _stand_in(target) if target in STORE_STREAMS or target in SCORING_STREAMS else entry_name(target)


def _stand_in(text: str) -> str:
    legal = re.sub("[^A-Za-z0-9]", "_", text[:60])
    return f"{legal}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
