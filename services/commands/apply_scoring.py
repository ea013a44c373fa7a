"""The part of `headrace apply` that concerns scoring entries, which change together at one cut."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from schemas.limits import MAX_CHANGE_BYTES
from schemas.scoring import KINDS, SINGULAR, Fields, Scoring, ScoringPatch
from schemas.wire import pack


def wanted_patch(listed: ScoringPatch, present: Scoring, *, prune: bool) -> ScoringPatch:
    if not prune:
        return listed
    entries: dict[str, Any] = {kind: dict.fromkeys(getattr(present, kind)) | getattr(listed, kind) for kind in KINDS}
    return ScoringPatch(listed.fields or Fields(), **entries)


def actions(listed: ScoringPatch, before: Scoring, after: Scoring, unlisted: str) -> Iterator[tuple[str, str]]:
    """Each entry's description, and what becomes of it."""
    if listed.fields or before.fields != after.fields:
        yield "fields", "unchanged" if before.fields == after.fields else "change"
    for kind in KINDS:
        old, new, wanted = getattr(before, kind), getattr(after, kind), getattr(listed, kind)
        for name in {**wanted, **old}:
            action = "create" if name not in old else "unchanged" if old[name] == new.get(name) else "change"
            yield f"{SINGULAR[kind]} {name}", action if name in wanted else unlisted


def instalments(patch: ScoringPatch) -> list[ScoringPatch]:
    """One, unless ONNX models make it too large. Then each of them comes alone, and deletions come last."""
    if len(pack(patch)) <= MAX_CHANGE_BYTES // 2:
        return [] if patch == ScoringPatch() else [patch]
    puts: dict[str, Any] = {kind: {} for kind in KINDS}
    deletions: dict[str, Any] = {kind: {} for kind in KINDS}
    large = []
    for kind in KINDS:
        for name, entry in getattr(patch, kind).items():
            if getattr(entry, "onnx", None):
                large.append(ScoringPatch(models={name: entry}))
            else:
                (deletions if entry is None else puts)[kind][name] = entry
    parts = [replace(patch, **puts), *large, ScoringPatch(**deletions)]
    return [part for part in parts if part != ScoringPatch()]
