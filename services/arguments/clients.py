"""The arguments of `headrace apply`, `send` and `tail`."""

from pathlib import Path
from typing import Annotated

import typer

from services.arguments import files
from services.arguments.common import (
    GATEWAY_URL,
    App,
    Key,
    RetrySeconds,
    Url,
    commands,
    flag,
)
from services.files.options import Options


@commands.command()
def apply(
    file: Annotated[
        Path, typer.Argument(help="YAML with streams, queries, models and so on, or a Norikra stats file.")
    ],
    dry_run: Annotated[bool, flag("dry-run", "Only say what would be done.")] = False,
    prune: Annotated[bool, flag("prune", "Delete whatever the file lacks.")] = False,
    reset: Annotated[bool, flag("reset", "Allow changes that drop state.")] = False,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Make an app's streams, queries and scoring match a file."""
    from services.client import Client
    from services.commands.apply import apply_manifest, apply_stats
    from services.manifest import Manifest, read_manifest_or_stats

    manifest = read_manifest_or_stats(file)
    client = Client(url, key, app, retry_seconds)
    switches = {"dry_run": dry_run, "prune": prune, "reset": reset}
    for step in (
        apply_manifest(client, manifest, **switches)
        if isinstance(manifest, Manifest)
        else apply_stats(client, manifest, **switches)
    ):
        print(step, flush=True)


@commands.command()
def send(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="STREAM FILE", help="FILE is JSON, JSON lines or CSV, maybe gzipped; - is standard input."
        ),
    ],
    stream: Annotated[str | None, flag("stream", "In place of STREAM.")] = None,
    time_field: Annotated[
        str | None, flag("time-field", "Send in the order of this field, rewritten as milliseconds since 1970.")
    ] = None,
    time_format: files.TimeFormat = None,
    time_zone: files.TimeZone = "UTC",
    encoding: files.Encoding = None,
    separator: files.Separator = None,
    decimal: files.Decimal = None,
    text: files.TextColumns = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Send a file's events to a stream."""
    from services.client import Client
    from services.commands.send import send_file

    if len(names) == 1 and stream:
        names = [stream, *names]
    if len(names) != 2:
        raise typer.BadParameter("give a stream and a file")
    options = Options(time_field, time_format, time_zone, encoding, separator, decimal, text or [])
    return send_file(Client(url, key, app, retry_seconds), names[0], names[1], options)


@commands.command()
def tail(
    query: str,
    from_start: Annotated[bool, flag("from-start", "Begin with the oldest row that is kept.")] = False,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Print a query's results as they come, until Ctrl-C."""
    from services.client import Client
    from services.commands.tail import print_results

    print_results(Client(url, key, app, retry_seconds), query, from_start=from_start)
