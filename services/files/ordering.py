"""Puts a file's events in the order of a time field, on disk."""

import itertools
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import msgspec

from processors.queries.event_time.dating import spelled_time
from schemas.errors import Refusal
from schemas.events import Event
from services.failure import Failure
from services.files.options import Complain, Options, spelled_like
from services.files.source import Source
from services.files.times import Times, Undecided

Chunks = Iterator[list[tuple[int, Event]]]  # events with their lines

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder().decode


class TimeField:
    """A field's name, or a path with dots into nested objects."""

    def __init__(self, name: str, sample: list[Event], file: str) -> None:
        fields = dict.fromkeys(field for event in sample for field in event)
        found = spelled_like(name, fields)
        *self._parents, self._last = [found] if found else name.split(".")
        self.name = found or name
        if not found and all(self.of(event) is None for event in sample):
            raise Failure(f"--time-field: {file} has no field '{name}', but: {', '.join(list(fields)[:30])}")

    def of(self, event: Event) -> Any:
        return self._holder(event).get(self._last)

    def set(self, event: Event, value: int | str) -> None:
        self._holder(event)[self._last] = value

    def _holder(self, event: Any) -> Event:
        for parent in self._parents:
            event = event.get(parent) if type(event) is dict else None
        return event if type(event) is dict else {}


def in_time_order(
    source: Source, chunks: Chunks, options: Options, complain: Complain, *, rewrite: bool
) -> Iterator[tuple[int, int, Event]]:
    """(time, line, event). Equal times keep the file's order.

    With `rewrite`, the field becomes what a stream reads: milliseconds, or ISO 8601 if it is declared a string.
    """
    if not (first := next(filter(None, chunks), None)):
        return
    sample = [event for _, event in first]
    field = TimeField(options.time_field or "", sample, source.name)
    times = Times(field.name, [value for value in map(field.of, sample) if value is not None], options)

    def time_of(line: int, event: Event) -> int | None:
        """None while it is undecided, and -1 if there is none."""
        try:
            return times.read(field.of(event))
        except Refusal as refusal:
            complain(f"{source.name}:{line}: the time field '{field.name}' {refusal}")
            return -1
        except Undecided:
            return None

    def decided(line: int, event: Event) -> int:
        if (at := time_of(line, event)) is None:
            raise Failure(
                f"{source.name}:{line}: '{field.of(event)}' may have the day or the month first; "
                "give --time-format day-first or --time-format month-first"
            )
        return at

    try:
        # An unnamed database is a temporary file, and sorts in bounded memory.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("create table events (at, line, event)")
            count = 0
            for chunk in itertools.chain([first], chunks):
                rows = [(time_of(line, event), line, _pack(event)) for line, event in chunk]
                database.executemany("insert into events values (?, ?, ?)", rows)
                count += len(rows)
            _decide(database, decided)
            ordered = database.execute("select * from events where at >= 0 order by at, rowid")
            size = min(len(first), 64)  # small, as later events may be far larger
            for fetched in source.shown(iter(lambda: ordered.fetchmany(size), []), -(-count // size), "In time order"):
                for at, line, packed in fetched:
                    event = _unpack(packed)
                    if rewrite:
                        field.set(event, spelled_time(at) if field.name in options.known_texts else at)
                    yield at, line, event
    except sqlite3.OperationalError as error:
        raise Failure(f"cannot sort {source.name} in the temporary folder (TMPDIR): {error}") from None


def _decide(database: sqlite3.Connection, decided: Callable[[int, Event], int]) -> None:
    waiting = database.execute("select rowid, line, event from events where at is null")
    updates = ((decided(line, _unpack(packed)), rowid) for rowid, line, packed in waiting)
    database.executemany("update events set at = ? where rowid = ?", updates)
