"""`headrace backfill`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from schemas.activity import SCORING_STREAMS
from schemas.backfill import Batch, Line
from schemas.limits import MAX_EVENT_BYTES, MIB
from services.archive.journal import Journal, journalled_sources
from services.archive.label import require_archive
from services.archive.reading import Moment, Selection
from services.archive.store import Store, open_store
from services.client import Client
from services.failure import Failure
from services.files.events import Complaints

_BATCH_EVENTS = 2000
_BATCH_BYTES = MIB
_POLL_S = 0.2
_PROGRESS_SECONDS = 10


def backfill_aggregates(client: Client, archive: str, names: list[str], wait_seconds: float) -> int:
    """The exit code is 1 if a line was damaged or an event could not be routed."""
    require_archive(store := open_store(archive))
    start = client.start_backfill(names)
    cut = max(start.aggregates.values())
    _await_archive(store, cut, start.partitions, wait_seconds)
    complain, sent = Complaints(), 0
    report_at = time.monotonic() + _PROGRESS_SECONDS
    moments = Selection(store, start.app, list(SCORING_STREAMS)).moments(0, cut - 1, complain)
    for lines in backfill_batches(moments, complain):
        receipt = client.backfill(Batch(start.aggregates, lines))
        sent += receipt.accepted
        for rejected in receipt.rejected:
            complain(f"{lines[rejected.index].stream}, an event of time {lines[rejected.index].at}: {rejected.error}")
        if time.monotonic() > report_at:
            print(f"{sent} events sent, up to time {lines[-1].at}", file=sys.stderr)
            report_at = time.monotonic() + _PROGRESS_SECONDS
    print(f"Backfilled {', '.join(start.aggregates)} from {sent} events; {complain.count} were damaged or rejected")
    return 1 if complain.count else 0


def _await_archive(store: Store, cut: int, partitions: int, seconds: float) -> None:
    """An archive may also hold earlier events topics, which never get there."""
    deadline = time.monotonic() + seconds
    while True:
        logs = Counter(each.log for each in journalled_sources(store) if Journal(store, each).latest().at >= cut)
        if (ready := max(logs.values(), default=0)) >= partitions:
            return
        if time.monotonic() >= deadline:
            raise Failure(
                f"{store.root} has reached the cut at {cut} on only {ready} of {partitions} partitions, so a backfill "
                "would miss events. Check that an archiver is writing to it, and try again"
            )
        time.sleep(_POLL_S)


def backfill_batches(moments: Iterable[Moment], complain: Callable[[str], None]) -> Iterator[list[Line]]:
    lines, size = list[Line](), 0
    for at, together in groupby(moments, attrgetter("at")):
        for number, (stream, event) in enumerate((each.stream, event) for each in together for event in each.events):
            if len(event) > MAX_EVENT_BYTES:
                complain(f"{stream}, an event of time {at}: it has more than {MAX_EVENT_BYTES} bytes")
                continue
            lines.append(Line(at, number, stream, event))
            size += len(event)
            if size >= _BATCH_BYTES or len(lines) >= _BATCH_EVENTS:
                yield lines
                lines, size = [], 0
    if lines:
        yield lines
