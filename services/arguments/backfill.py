"""The arguments of `headrace backfill`."""

from typing import Annotated

import typer

from services.arguments.archive import ARCHIVE, Archive
from services.arguments.common import GATEWAY_URL, App, Key, RetrySeconds, Url, commands, flag


@commands.command()
def backfill(
    aggregates: Annotated[list[str] | None, typer.Argument(help="The aggregates; all, if none is named.")] = None,
    archive: Archive = ARCHIVE,
    app: App = None,
    wait_seconds: Annotated[int, flag("wait-seconds", "How long to wait for the archive to catch up.", min=0)] = 15,
    url: Url = GATEWAY_URL,
    key: Key = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Count the archived events that came before an aggregate did. Running it again counts nothing twice."""
    from services.client import Client
    from services.commands.backfill import backfill_aggregates

    return backfill_aggregates(Client(url, key, app, retry_seconds), archive, aggregates or [], wait_seconds)
