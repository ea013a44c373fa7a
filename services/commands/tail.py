"""`headrace tail`: a query's results as JSON lines."""

import sys
from contextlib import suppress

from services.client import Client


def print_results(client: Client, query: str, *, from_start: bool) -> None:
    with suppress(KeyboardInterrupt):  # the usual way to end it
        for result in client.follow(query, from_start=from_start):
            sys.stdout.buffer.write(result + b"\n")
            sys.stdout.buffer.flush()
