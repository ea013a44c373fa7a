"""`headrace run`: the query engine over files or an archive, on their own clock."""

import functools
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from processors.queries.offline import Row, run_statements
from schemas.errors import QueryError, Refusal
from schemas.events import Event, read_event
from schemas.limits import MAX_TIME_MS
from services.failure import Failure
from services.json_files import display_name, json_values
from services.text_files import read_text

if TYPE_CHECKING:
    from services.archive.reading import Selection

Timed = tuple[int, str, Event]  # with its time and stream


class Line(msgspec.Struct):
    stream: Annotated[str, msgspec.Meta(min_length=1)]
    at: Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_MS)]
    event: msgspec.Raw


class Complaints:
    """Reports what is passed over, and counts it for the exit code."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, message: str) -> None:
        self.count += 1
        print(message, file=sys.stderr)


def require_in_order(start: int, until: int) -> None:
    if until < start:
        raise Failure(f"--until {until} is before --from {start}")


def _recorded(file: str, start: int, until: int, complain: Complaints) -> Iterator[Timed]:
    # Not strict, because exports often write 1000 as 1000.0 or "1000".
    decode = msgspec.json.Decoder(Line, strict=False).decode
    latest = 0
    for number, text in json_values(file):
        try:
            line = decode(text)
            if line.at < latest:
                raise Refusal(f"`at` goes back from {latest} to {line.at}; sort the events by time")
            event = read_event(line.event)
        except (Refusal, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            complain(f"{display_name(file)}:{number}: {error}")
            continue
        latest = line.at
        if start <= latest <= until:
            yield latest, line.stream, event


def is_archive(source: str) -> bool:
    return "://" in source or os.path.isdir(source)


def archived(selection: "Selection", start: int, until: int, complain: Complaints) -> Iterator[Timed]:
    for at, stream, texts in selection.moments(start, until, complain):
        for text in texts:
            try:
                yield at, stream, read_event(text)
            except Refusal as refusal:
                complain(f"{stream} at {at}: {refusal}")


def run_files(queries: Path, source: str, start: int | None, until: int | None, app: str | None) -> int:
    """The exit code is 1 if a line was bad or a statement rejected an event."""
    span = (start or 0, MAX_TIME_MS if until is None else until)
    require_in_order(*span)
    script = read_text(queries)
    complain = Complaints()
    if is_archive(source):
        from services.archive.reading import select  # fsspec is slow to import

        events = archived(select(source, app, []), *span, complain)
    else:
        events = _recorded(source, *span, complain)
    first = list(itertools.islice(events, 1))
    if start is None:
        start = first[0][0] if first else until or 0

    write = sys.stdout.buffer.write
    quoted = functools.cache(msgspec.json.encode)
    try:
        for outcome in run_statements(script, itertools.chain(first, events), start, until):
            if isinstance(outcome, Row):
                ending = b',"leaving":true}\n' if outcome.leaving else b"}\n"
                write(b'{"query":%b,"at":%d,"row":%b%b' % (quoted(outcome.query), outcome.at, outcome.row, ending))
            else:
                complain(f"{outcome.query} at {outcome.at}: {outcome.reason}")
    except QueryError as error:
        raise Failure(f"{queries}: {error}") from None
    return 1 if complain.count else 0
