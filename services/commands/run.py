"""`headrace run`: the query engine over files or an archive, on their own clock."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from processors.queries.needs import Needs
from processors.queries.offline import Row, named_statements, run_steps
from processors.queries.syntax import Statement
from schemas.errors import QueryError, Refusal
from schemas.events import Event, read_event
from schemas.limits import MAX_TIME_MS
from services.failure import Failure
from services.files.events import Complaints, json_events
from services.files.json_files import Numbered, values_in
from services.files.options import Options
from services.files.ordering import in_time_order
from services.files.source import Source, open_source, write_output
from services.files.table_files import Table
from services.text_files import read_text

if TYPE_CHECKING:
    from services.archive.reading import Selection

Timed = tuple[int, str, Event]  # with its time and stream

_LINE_FIELDS = {"stream", "at", "event"}


class Line(msgspec.Struct):
    stream: Annotated[str, msgspec.Meta(min_length=1)]
    at: Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_MS)]
    event: msgspec.Raw


def require_in_order(start: int, until: int) -> None:
    if until < start:
        raise Failure(f"--until {until} is before --from {start}")


def _recorded(file: str, values: Iterable[Numbered], complain: Complaints) -> Iterator[Timed]:
    # Not strict, because exports often write 1000 as 1000.0 or "1000".
    decode = msgspec.json.Decoder(Line, strict=False).decode
    latest = 0
    for number, text in values:
        try:
            line = decode(text)
            if line.at < latest:
                raise Refusal(f"`at` goes back from {latest} to {line.at}; sort the events by time")
            event = read_event(line.event)
        except (Refusal, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            complain(f"{file}:{number}: {error}")
            continue
        latest = line.at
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


@dataclass(frozen=True)
class Request:
    queries: Path
    events: str
    start: int | None
    until: int | None
    app: str | None
    stream: str | None
    options: Options


def run_files(request: Request) -> int:
    """The exit code is 1 if a line was bad or a statement rejected an event."""
    start, until = request.start or 0, MAX_TIME_MS if request.until is None else request.until
    require_in_order(start, until)
    complain = Complaints()
    try:
        statements = named_statements(read_text(request.queries))
        if is_archive(request.events):
            from services.archive.reading import select  # fsspec is slow to import

            if request.options.time_field:
                raise Failure("--time-field does not apply to an archive, whose events have their times")
            selection = select(request.events, request.app, [request.stream] if request.stream else [])
            _print_rows(request, statements, archived(selection, start, until, complain), write_output, complain)
        else:
            with open_source(request.events, request.options.encoding, progress=True) as source:
                events = _file_events(request, Needs(statements.values()), source, complain)
                within = (event for event in events if start <= event[0] <= until)
                _print_rows(request, statements, within, source.print, complain)
    except QueryError as error:
        raise Failure(f"{request.queries}: {error}") from None
    return 1 if complain.count else 0


def _file_events(request: Request, needs: Needs, source: Source, complain: Complaints) -> Iterator[Timed]:
    options = replace(request.options, known_names=needs.names)
    if source.is_table():
        stream = _only_stream(request, needs)
        table = Table(source, options, complain)
        _point_out_absent(needs, table.names, f"{source.name} has no column")
        chunks = table.events()
    else:
        values, are_lines = _recognised(values_in(source), _LINE_FIELDS if request.stream else {"event"})
        if are_lines and not options.time_field:
            recorded = _recorded(source.name, values, complain)
            return (line for line in recorded if line[1] == request.stream) if request.stream else recorded
        stream = _only_stream(request, needs)
        chunks = json_events(source.name, values, complain)
        if first := next(chunks, []):
            present = dict.fromkeys(name for _, event in first for name in event)
            _point_out_absent(needs, list(present), f"the first events of {source.name} have no field")
        chunks = itertools.chain([first], chunks)
    if options.time_field:
        return ((at, stream, event) for at, _, event in in_time_order(source, chunks, options, complain, rewrite=False))
    if needs.clock and request.until is None:
        raise Failure("the statements depend on time; name the field that holds each event's time with --time-field")
    return ((request.start or 0, stream, event) for chunk in chunks for _, event in chunk)


def _point_out_absent(needs: Needs, present: list[str], lead: str) -> None:
    """A misspelt field would otherwise just be null."""
    if absent := sorted(needs.fields.difference(present)):
        print(f"{lead} {' or '.join(map(repr, absent))}, but: {', '.join(present[:30])}", file=sys.stderr)


def _recognised(values: Iterator[Numbered], marks: set[str]) -> tuple[Iterator[Numbered], bool]:
    """The values again, and whether they are lines of {"stream", "at", "event"} rather than plain events."""
    head, plain = [], False
    for value in itertools.islice(values, 10):
        head.append(value)
        with suppress(Refusal):
            event = read_event(value[1])
            if event.keys() >= marks and type(event["event"]) is dict:
                return itertools.chain(head, values), True
            plain = plain or not event.keys() >= _LINE_FIELDS
    return itertools.chain(head, values), not plain


def _only_stream(request: Request, needs: Needs) -> str:
    if request.stream in needs.streams or (request.stream is None and len(needs.inputs) == 1):
        return request.stream or needs.inputs[0]
    problem = f"no statement reads the stream '{request.stream}'" if request.stream else "name the file's --stream"
    raise Failure(f"{problem}; the statements read: {', '.join(needs.inputs)}")


def _print_rows(
    request: Request,
    statements: dict[str, Statement],
    events: Iterator[Timed],
    write: Callable[[bytes], None],
    complain: Complaints,
) -> None:
    run_steps(statements, [], 0, None)  # a mistake is refused before a long file is sorted
    first = list(itertools.islice(events, 1))
    start = request.start
    if start is None:
        start = first[0][0] if first else request.until or 0
    quoted = {name: msgspec.json.encode(name) for name in statements}
    for step in run_steps(statements, itertools.chain(first, events), start, request.until):
        lines = []
        for outcome in step:
            if isinstance(outcome, Row):
                query, at, row, leaving = outcome
                ending = b',"leaving":true}\n' if leaving else b"}\n"
                lines.append(b'{"query":%b,"at":%d,"row":%b%b' % (quoted[query], at, row, ending))
            else:
                complain(f"{outcome.query} at {outcome.at}: {outcome.reason}")
        if lines:
            write(b"".join(lines))
