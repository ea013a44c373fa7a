"""Carries out an `Erasure`. Doing so again changes nothing, which is all that a crash needs."""

import io
from contextlib import nullcontext
from functools import partial
from typing import Any

import msgspec

from schemas.envelope import Erasure
from services.archive.journal import Journal
from services.archive.layout import Source, day_of, shelves_by_day, streams_of
from services.archive.series_editor import SeriesEditor
from services.archive.store import Store


class _Line(msgspec.Struct, gc=False):
    event: dict[str, Any]


_decode = msgspec.json.Decoder(_Line).decode


def erase(store: Store, source: Source, erasure: Erasure, until: int) -> None:
    """The caller holds the source's lock. Partition 0 also answers for earlier topics, which have no archiver now."""
    streams = filter(erasure.touches, streams_of(store, erasure.app))
    for shelves in shelves_by_day(store, erasure.app, streams, last_day=day_of(until)):
        for shelf in shelves:
            inherited = shelf.source.log != source.log and source.partition == 0
            if inherited or shelf.source == source:
                survivors = partial(_survivors, erasure, shelf.stream) if erasure.scope == "channel" else None
                with Journal(store, shelf.source).locked() if inherited else nullcontext():
                    SeriesEditor(store, shelf.folder).remove(until, survivors)


def _survivors(erasure: Erasure, stream: str, lines: bytes) -> bytes:
    return b"".join([line for line in io.BytesIO(lines) if not _covers(erasure, stream, line)])


def _covers(erasure: Erasure, stream: str, line: bytes) -> bool:
    try:
        return erasure.covers(stream, _decode(line).event)
    except (ValueError, RecursionError):
        return True  # a damaged line is of no use, and may hold what has to go
