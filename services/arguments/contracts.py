"""The arguments of `headrace openapi` and `asyncapi`."""

from services.arguments.common import PREFIX, Prefix, commands


@commands.command("openapi")
def print_openapi() -> None:
    """Print the OpenAPI description of the HTTP API. Needs no server."""
    from ingest.contracts.openapi import openapi
    from services.commands.contracts import gateway_router, print_document

    print_document(openapi(gateway_router()))


@commands.command("asyncapi")
def print_asyncapi(prefix: Prefix = PREFIX) -> None:
    """Print the AsyncAPI description of the public topics. Needs no server."""
    from ingest.contracts.asyncapi import asyncapi
    from schemas.topics import Topics
    from services.commands.contracts import print_document

    print_document(asyncapi(Topics(prefix)))
