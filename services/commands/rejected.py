"""`headrace rejected`: pages through an app's `rejected` topic."""

import sys
from collections import Counter

import msgspec

from schemas.rejected import Resend, Status
from services.client import Client

Filters = dict[str, str | None]

_WHY_SKIPPED: dict[Status, str] = {
    "resent": "resent earlier",
    "counted": "held back, as other queries or windows may have counted them; --again sends them all the same",
    "returned": "held back, as they were resent and rejected again; give their ids with --again to try once more",
    "no event": "held back, as their stream is not known; `headrace rejected list` shows them",
}


def print_rejected(client: Client, filters: Filters) -> None:
    cursor, more = None, True
    while more:
        page = client.rejected(filters | {"after": cursor})
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(page.rejected))
        cursor, more = page.cursor, page.more


def resend_rejected(client: Client, wanted: Resend, filters: Filters) -> int:
    """Gives 1 if an event was refused, or one that was named was not found."""
    resent: set[str] = set()
    skipped: dict[str, Status] = {}
    failed: dict[str, str] = {}
    cursor, more = None, True
    while more:
        page = client.resend(wanted, filters | {"after": cursor})
        resent.update(page.resent)
        skipped |= page.skipped
        failed |= {each.id: each.error for each in page.refused}
        cursor, more = page.cursor, page.more
    failed |= dict.fromkeys(set(wanted.ids or ()).difference(resent, skipped, failed), "no rejected event has this id")
    print(f"{len(resent)} resent")
    for status, count in Counter(status for name, status in skipped.items() if name not in resent).items():
        print(f"{count} {_WHY_SKIPPED[status]}")
    for name, error in failed.items():
        print(f"{name}: {error}", file=sys.stderr)
    return 1 if failed else 0
