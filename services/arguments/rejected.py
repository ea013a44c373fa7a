"""The arguments of `headrace rejected`."""

from typing import Annotated

import typer

from services.arguments.common import GATEWAY_URL, App, Key, RetrySeconds, Url, commands, flag

rejected = typer.Typer(help="Show and recover what workers have set aside.")
commands.add_typer(rejected, name="rejected")

OfQuery = Annotated[str | None, flag("query", "Only what this query rejected.")]
OfStream = Annotated[str | None, flag("stream", "Only events of this stream.")]


@rejected.command("list")
def list_rejected(
    query: OfQuery = None,
    stream: OfStream = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Print a line of JSON for each record, oldest first."""
    from services.client import Client
    from services.commands.rejected import print_rejected

    print_rejected(Client(url, key, app, retry_seconds), {"query": query, "stream": stream})


@rejected.command()
def resend(
    ids: Annotated[list[str] | None, typer.Argument(help="Only these, as `list` shows them.")] = None,
    again: Annotated[bool, flag("again", "Also events that other queries or windows may count twice.")] = False,
    query: OfQuery = None,
    stream: OfStream = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Send rejected events to their streams again, each at most once."""
    from schemas.rejected import Resend
    from services.client import Client
    from services.commands.rejected import resend_rejected

    client = Client(url, key, app, retry_seconds)
    return resend_rejected(client, Resend(ids or None, again), {"query": query, "stream": stream})
