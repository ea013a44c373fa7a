"""An app's scoring entries, as users write them in HTTP and YAML, and as the catalog keeps them.

Decode users' text with `msgspec.convert` or `msgspec.json.decode`, put it in a `ScoringPatch`, and give that to
`Planner.put_scoring`, which makes every check that the types do not. Times are epoch milliseconds.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import msgspec

Scalar = str | int | float | bool
Name = str | int  # of a model, an event type or a category: 5 and "5" are the same

T = TypeVar("T")


class _Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Fields(_Entry, frozen=True, kw_only=True):
    """The top-level fields of an ordinary event."""

    user: str = "user_id"
    time: str = "arrival_ts"
    type: str = "event_id"
    client: str = "client_id"


class Variable(_Entry, frozen=True, kw_only=True):
    """Has a `path`, or is transformed: an `expression` in EPL over one variable that has a path."""

    path: str | None = None
    expression: str | None = None
    type: Literal["numerical", "categorical"] = "numerical"
    event_type: Name | None = None  # None for every type
    default: Scalar | None = None
    category: Scalar | None = None  # the variable exists only if the path's list holds this


class Label(_Entry, frozen=True, kw_only=True):
    """Covers exact `values`, or an interval, which a missing end leaves unbounded."""

    label: Scalar
    values: list[Scalar] = []
    min: float | None = None
    max: float | None = None
    min_open: bool = False
    max_open: bool = False


class Dictionary(_Entry, frozen=True, kw_only=True):
    labels: list[Label]  # the first that covers a value is its label


class Window(_Entry, frozen=True, kw_only=True):
    """`size` and `shift` are milliseconds or events. Only the training table fills a `target` window."""

    type: Literal["target", "global", "time", "sliding_time", "count", "sliding_count"] = "global"
    size: int | None = None
    shift: int | None = None


class Aggregate(_Entry, frozen=True, kw_only=True):
    """`derived` has an `expression` over other aggregates. `external` looks the user's id up in its `dictionary`."""

    type: Literal["count", "sum", "last", "exists", "min", "max", "current", "derived", "external"]
    variable: str | None = None  # `count` and `exists` need none
    event_type: Name | None = None  # None for every type
    window: Window = Window()
    dictionary: str | None = None  # with a `label` only its values count; without, labels stand for the values
    label: Scalar | None = None
    expression: str | None = None
    default: Scalar | None = None  # in place of null
    since: int = 0  # set by the planner: the cut from which this definition has counted

    @property
    def keeps_state(self) -> bool:
        return self.type not in ("current", "derived", "external") and self.window.type != "target"


class Trigger(_Entry, frozen=True, kw_only=True):
    expression: str  # over aggregates and variables
    needs_change: bool = False
    since: int = 0  # set by the planner


class Logistic(_Entry, frozen=True, kw_only=True):
    intercept: float = 0.0
    coefficients: list[float]


class Target(_Entry, frozen=True, kw_only=True):
    """The window opens `start` ms after the trigger. Unless `length_exact`, it runs to the end of the data."""

    aggregate: str
    start: int = 0
    length: int
    length_exact: bool = True
    type: Literal["GENERAL"] = "GENERAL"


class Model(_Entry, frozen=True, kw_only=True):
    """Has `logistic` or `onnx`, or neither while it is not `used`."""

    inputs: list[str]  # aggregates and variables. A null or absent one is given to the model as 0
    logistic: Logistic | None = None
    onnx: bytes | None = None  # base64 in JSON
    value: float | None = None  # the cost per click. Without one the model prices no bids
    weight: float = 1000.0
    active: bool = True  # False: neither trained nor scored
    used: bool = True  # False: trained, but not scored
    end_date: int | str | None = None  # or ISO 8601, which the planner turns into the first millisecond without it
    # Groups of triggers, each of which needs one that fires. Without any, it prices every bid and scores nothing else.
    triggers: list[list[str]] = []
    target: Target | None = None
    version: int = 0  # set by the planner: the cut at which it last changed


class Scoring(msgspec.Struct, frozen=True, omit_defaults=True):
    fields: Fields = Fields()
    variables: dict[str, Variable] = {}
    dictionaries: dict[str, Dictionary] = {}
    aggregates: dict[str, Aggregate] = {}
    triggers: dict[str, Trigger] = {}
    models: dict[str, Model] = {}

    @property
    def scores_events(self) -> bool:
        """Whether an ordinary event can get a score."""
        return any(model.triggers and model.active and model.used for model in self.models.values())


class ScoringPatch(msgspec.Struct, frozen=True, omit_defaults=True):
    """Entries to put, or with None to delete."""

    fields: Fields | None = None  # None leaves them
    variables: dict[str, Variable | None] = {}
    dictionaries: dict[str, Dictionary | None] = {}
    aggregates: dict[str, Aggregate | None] = {}
    triggers: dict[str, Trigger | None] = {}
    models: dict[str, Model | None] = {}

    def applied_to(self, scoring: Scoring) -> Scoring:
        entries: dict[str, Any] = {kind: patched(getattr(scoring, kind), getattr(self, kind)) for kind in KINDS}
        return Scoring(self.fields or scoring.fields, **entries)

    @classmethod
    def between(cls, before: Scoring, after: Scoring) -> "ScoringPatch":
        entries: dict[str, Any] = {kind: difference(getattr(before, kind), getattr(after, kind)) for kind in KINDS}
        return cls(None if before.fields == after.fields else after.fields, **entries)


KINDS: dict[str, type[_Entry]] = {
    "variables": Variable,
    "dictionaries": Dictionary,
    "aggregates": Aggregate,
    "triggers": Trigger,
    "models": Model,
}
SINGULAR = {kind: shape.__name__.lower() for kind, shape in KINDS.items()}


def patched(entries: dict[str, T], patch: Mapping[str, T | None]) -> dict[str, T]:
    if not patch:
        return entries
    return {name: entry for name, entry in {**entries, **patch}.items() if entry is not None}


def difference(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T | None]:
    return {name: after.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}
