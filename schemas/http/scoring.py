"""Scoring entries as replies show them, and the scores of events."""

from typing import Any

import msgspec

from schemas.activity import Priced
from schemas.scoring import KINDS


class OnnxFile(msgspec.Struct):
    bytes: int
    sha256: str


def _with_name(entry: type[msgspec.Struct]) -> type[msgspec.Struct]:
    """Has every setting, defaults included."""
    settings = [
        (field.name, OnnxFile | None if field.name == "onnx" else field.type) for field in msgspec.structs.fields(entry)
    ]
    return msgspec.defstruct(f"{entry.__name__}Info", [("name", str), *settings], module=__name__)


# By kind.
ENTRY_INFO: dict[str, Any] = {kind: _with_name(entry) for kind, entry in KINDS.items()}
ENTRY_LIST = {
    kind: msgspec.defstruct(f"{KINDS[kind].__name__}List", [(kind, list[info])], module=__name__)  # type: ignore[valid-type]
    for kind, info in ENTRY_INFO.items()
}

EntryCounts = msgspec.defstruct("EntryCounts", [(kind, int) for kind in KINDS], module=__name__)
EngineModel = msgspec.defstruct("EngineModel", [("modelId", int | str)], bases=(ENTRY_INFO["models"],), module=__name__)


class PathTrial(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    document: msgspec.Raw


class PathValue(msgspec.Struct):
    value: Any


class TrialPrices(Priced):
    """One impression, with every input of the models that priced it."""

    features: dict[str, Any]


class EventScore(msgspec.Struct, rename="camel", gc=False):
    model_id: int | str
    score: float


class EventAnswer(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Has `userId` and `scores`, or `index` and `error`. A degraded event counts, but its scores could not be read."""

    user_id: Any = None
    scores: list[EventScore] | None = None
    degraded: bool = False
    index: int | None = None
    error: str | None = None
