"""The arguments of `headrace explain`."""

from pathlib import Path
from typing import Annotated

import typer

from services.arguments.common import GATEWAY_URL, App, Key, RetrySeconds, Url, commands, flag


@commands.command()
def explain(
    what: Annotated[
        str, typer.Argument(help="EPL text, a file of EPL, a YAML file for `apply`, or a registered query's name.")
    ],
    stream_key: Annotated[
        list[str] | None, flag("stream-key", "A stream's key. May be repeated.", metavar="STREAM=FIELD")
    ] = None,
    stream_time: Annotated[
        list[str] | None, flag("stream-time", "A stream's time field. May be repeated.", metavar="STREAM=FIELD")
    ] = None,
    manifest: Annotated[Path | None, flag("manifest", "A YAML file whose streams and queries stand beside it.")] = None,
    as_json: Annotated[bool, flag("json", "Print a line of JSON for each statement.")] = False,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Show the stages, shuffles and state of statements. Only a registered query needs a server."""
    from services.client import Client
    from services.commands.explain import explain_here, is_query_name, print_explanations

    if not is_query_name(what):
        explanations = explain_here(what, manifest, stream_key or [], stream_time or [])
    elif manifest or stream_key or stream_time:
        raise typer.BadParameter(f"there is no file '{what}', and a registered query's streams are the server's")
    else:
        explanations = [Client(url, key, app, retry_seconds).explanation(what)]
    print_explanations(explanations, as_json=as_json)
