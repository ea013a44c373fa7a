"""The arguments of `headrace openapi` and `asyncapi`."""

from services.arguments.common import commands


@commands.command("openapi")
def print_openapi() -> None:
    """Print the OpenAPI description of the HTTP API. Needs no server."""
    from ingest.contracts.openapi import openapi
    from services.commands.contracts import gateway_router, print_document

    print_document(openapi(gateway_router()))
