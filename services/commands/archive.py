"""`headrace archive backup`, `restore` and `replay`."""

import sys
import time
from collections import Counter

from schemas.limits import MIB
from services.archive.copying import copy_archive, is_occupied
from services.archive.reading import Selection
from services.archive.replay import Ticket, batches
from services.archive.store import open_store
from services.client import Client
from services.failure import Failure
from services.files.events import Complaints

_PROGRESS_SECONDS = 10


def back_up(archive: str, backup: str) -> None:
    target = open_store(backup)
    if is_occupied(target):
        raise Failure(f"{target.root} holds an archive already; give each backup a place of its own")
    copied = copy_archive(open_store(archive), target)
    print(f"Backed up {copied.events} events ({copied.size / MIB:.1f} MiB) to {target.root}")


def restore_backup(backup: str, archive: str, *, replace: bool) -> None:
    target = open_store(archive)
    if is_occupied(target) and not replace:
        raise Failure(
            f"{target.root} holds an archive; --replace overwrites it, "
            "and loses the events that neither the backup nor Kafka has"
        )
    copied = copy_archive(open_store(backup), target)
    print(f"Restored {copied.events} events ({copied.size / MIB:.1f} MiB) to {target.root}")


def replay_events(
    client: Client, selection: Selection, start: int, until: int, slack_ms: int, resume: str | None
) -> int:
    """The exit code is 1 if a line was damaged or an event rejected."""
    ticket = Ticket.issue(selection.store) if resume is None else Ticket.parse(resume)
    print(
        f"If this replay is interrupted, run the same command within 24 hours with --resume {ticket}", file=sys.stderr
    )
    complain = Complaints()
    accepted = Counter[str]()
    report_at = time.monotonic() + _PROGRESS_SECONDS
    for batch in batches(selection.moments(start, min(until, ticket.until), complain), slack_ms):
        receipt = client.send(batch.stream, batch.events, f"replay-{ticket}-{batch.at}-{batch.number}")
        accepted[batch.stream] += receipt.accepted
        for rejected in receipt.rejected:
            complain(f"{batch.stream}, event {rejected.index} from time {batch.at}: {rejected.error}")
        if time.monotonic() > report_at:
            print(f"{accepted.total()} events replayed, up to time {batch.at}", file=sys.stderr)
            report_at = time.monotonic() + _PROGRESS_SECONDS
    for stream, count in sorted(accepted.items()):
        print(f"{stream}: {count} accepted")
    print(f"Replayed {accepted.total()} events; {complain.count} were damaged or rejected")
    return 1 if complain.count else 0
