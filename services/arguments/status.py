"""The arguments of `headrace status`."""

from typing import Annotated

from services.arguments.common import GATEWAY_URL, Key, RetrySeconds, Url, commands, flag


@commands.command()
def status(
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: Annotated[str | None, flag("app", "List only this app's queries.")] = None,
    as_json: Annotated[bool, flag("json", "Print it all as one JSON object.")] = False,
    retry_seconds: RetrySeconds = 0,
) -> int:
    """Show workers, partitions, lag and queries. Needs the admin key. Exits with 3 unless all partitions are served."""
    from services.client import Client
    from services.commands.status import print_status

    return print_status(Client(url, key, None, retry_seconds).status(), app, as_json=as_json)
