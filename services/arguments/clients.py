"""The arguments of `headrace apply`, `send` and `tail`."""

from pathlib import Path
from typing import Annotated

import typer

from services.arguments.common import (
    GATEWAY_URL,
    App,
    EventFile,
    Key,
    RetrySeconds,
    Url,
    commands,
    flag,
)


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(help="YAML with streams, queries, variables, models and so on.")],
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
    from services.commands.apply import apply_manifest
    from services.manifest import read_manifest

    manifest = read_manifest(file)
    client = Client(url, key, app, retry_seconds)
    for step in apply_manifest(client, manifest, dry_run=dry_run, prune=prune, reset=reset):
        print(step, flush=True)


@commands.command()
def send(
    stream: str,
    file: EventFile,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Send a file's events to a stream."""
    from services.client import Client
    from services.commands.send import send_file

    return send_file(Client(url, key, app, retry_seconds), stream, file)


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
