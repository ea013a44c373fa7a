"""The arguments of `headrace run`."""

from pathlib import Path
from typing import Annotated

import typer

from schemas.limits import MAX_TIME_MS
from services.arguments import files
from services.arguments.common import commands, flag
from services.files.options import Options


@commands.command()
def run(
    queries: Annotated[Path, typer.Argument(help="EPL statements, separated by semicolons.")],
    events: Annotated[
        str,
        typer.Argument(
            help='One stream as JSON, JSON lines or CSV, or lines of {"stream", "at", "event"}; '
            "maybe gzipped; - is standard input. Or an archive folder or URL."
        ),
    ],
    start: Annotated[
        int | None, flag("from", "When the statements start (else at the first event).", min=0, max=MAX_TIME_MS)
    ] = None,
    until: Annotated[
        int | None, flag("until", "When the clock stops (else at the last event).", min=0, max=MAX_TIME_MS)
    ] = None,
    app: Annotated[str | None, flag("app", "The app to read, if the archive has several.")] = None,
    stream: Annotated[str | None, flag("stream", "The file's stream, if the statements read several.")] = None,
    time_field: Annotated[str | None, flag("time-field", "The field that holds each event's time.")] = None,
    time_format: files.TimeFormat = None,
    time_zone: files.TimeZone = "UTC",
    encoding: files.Encoding = None,
    separator: files.Separator = None,
    decimal: files.Decimal = None,
    text: files.TextColumns = None,
) -> int:
    """Run queries over a file or an archive, on the events' own clock and without Kafka. Times are milliseconds."""
    from services.commands.run import Request, run_files

    options = Options(time_field, time_format, time_zone, encoding, separator, decimal, text or [])
    return run_files(Request(queries, events, start, until, app, stream, options))
