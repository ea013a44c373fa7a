"""The arguments of `headrace query`."""

import typer

from services.arguments.common import GATEWAY_URL, App, Key, RetrySeconds, Url, commands

query = typer.Typer(help="See which queries are suspended, and suspend and resume them.")
commands.add_typer(query, name="query")


@query.command("list")
def list_queries(url: Url = GATEWAY_URL, key: Key = None, app: App = None, retry_seconds: RetrySeconds = 10) -> None:
    """Print each query, with whether it runs and why not."""
    from services.client import Client
    from services.commands.queries import print_status

    for listing in Client(url, key, app, retry_seconds).query_listings():
        print_status(listing)


@query.command()
def suspend(
    name: str, url: Url = GATEWAY_URL, key: Key = None, app: App = None, retry_seconds: RetrySeconds = 10
) -> None:
    """Stop a query's rows. It keeps its state, and its windows go on filling."""
    from services.client import Client
    from services.commands.queries import print_status

    print_status(Client(url, key, app, retry_seconds).switch_query(name, "suspend"))


@query.command()
def resume(
    name: str, url: Url = GATEWAY_URL, key: Key = None, app: App = None, retry_seconds: RetrySeconds = 10
) -> None:
    """Let a suspended query go on from its state."""
    from services.client import Client
    from services.commands.queries import print_status

    print_status(Client(url, key, app, retry_seconds).switch_query(name, "resume"))
