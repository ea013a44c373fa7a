"""The arguments of `headrace run`."""

from pathlib import Path
from typing import Annotated

import typer

from schemas.limits import MAX_TIME_MS
from services.arguments.common import (
    commands,
    flag,
)


@commands.command()
def run(
    queries: Annotated[Path, typer.Argument(help="EPL statements, separated by semicolons.")],
    events: Annotated[
        str,
        typer.Argument(
            help='Lines of {"stream", "at", "event"} (may be .gz; - is standard input), or an archive folder or URL.'
        ),
    ],
    start: Annotated[
        int | None, flag("from", "When the statements start (else at the first event).", min=0, max=MAX_TIME_MS)
    ] = None,
    until: Annotated[
        int | None, flag("until", "When the clock stops (else at the last event).", min=0, max=MAX_TIME_MS)
    ] = None,
    app: Annotated[str | None, flag("app", "The app to read, if the archive has several.")] = None,
) -> int:
    """Run queries over a file or an archive, on the events' own clock and without Kafka. Times are milliseconds."""
    from services.commands.run import run_files

    return run_files(queries, events, start, until, app)
