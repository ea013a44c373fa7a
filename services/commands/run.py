"""`headrace run`: the query engine over files, on their own clock."""

import functools
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from processors.queries.offline import Row, run_statements
from schemas.errors import QueryError, Refusal
from schemas.events import Event, read_event
from schemas.limits import MAX_TIME_MS
from services.failure import Failure
from services.json_files import display_name, json_values
from services.text_files import read_text


class Line(msgspec.Struct):
    stream: Annotated[str, msgspec.Meta(min_length=1)]
    at: Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_MS)]
    event: msgspec.Raw


class Recording:
    """A file's events from `start` to `until`. Bad lines are reported and passed over."""

    def __init__(self, file: str, start: int, until: int) -> None:
        self.bad_lines = 0
        self._file = file
        self._start = start
        self._until = until

    def __iter__(self) -> Iterator[tuple[int, str, Event]]:
        # Not strict, because exports often write 1000 as 1000.0 or "1000".
        decode = msgspec.json.Decoder(Line, strict=False).decode
        latest = 0
        for number, text in json_values(self._file):
            try:
                line = decode(text)
                if line.at < latest:
                    raise Refusal(f"`at` goes back from {latest} to {line.at}; sort the events by time")
                event = read_event(line.event)
            except (Refusal, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                self.bad_lines += 1
                print(f"{display_name(self._file)}:{number}: {error}", file=sys.stderr)
                continue
            latest = line.at
            if self._start <= latest <= self._until:
                yield latest, line.stream, event


def run_files(queries: Path, events_file: str, start: int | None, until: int | None) -> int:
    """The exit code is 1 if a line was bad or a statement rejected an event."""
    if start is not None and until is not None and until < start:
        raise Failure(f"--until {until} is before --from {start}")
    script = read_text(queries)
    recording = Recording(events_file, start or 0, MAX_TIME_MS if until is None else until)
    events = iter(recording)
    first = list(itertools.islice(events, 1))
    if start is None:
        start = first[0][0] if first else until or 0

    write = sys.stdout.buffer.write
    quoted = functools.cache(msgspec.json.encode)
    rejections = 0
    try:
        for outcome in run_statements(script, itertools.chain(first, events), start, until):
            if isinstance(outcome, Row):
                ending = b',"leaving":true}\n' if outcome.leaving else b"}\n"
                write(b'{"query":%b,"at":%d,"row":%b%b' % (quoted(outcome.query), outcome.at, outcome.row, ending))
            else:
                rejections += 1
                print(f"{outcome.query} at {outcome.at}: {outcome.reason}", file=sys.stderr)
    except QueryError as error:
        raise Failure(f"{queries}: {error}") from None
    return 1 if recording.bad_lines or rejections else 0
