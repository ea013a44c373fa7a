"""Runs the partitions' logic over the archive, and leaves their state where workers will restore it from."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from processors.effects import Effects
from schemas.catalog import Change
from schemas.cluster import Cluster
from schemas.limits import MAX_TIME_MS
from services.archive.journal import Journal, journalled_sources
from services.archive.label import require_archive
from services.archive.store import Store
from services.failure import Failure
from services.files.events import Complaints
from services.moving.export import Export
from services.moving.outputs import Outputs
from services.moving.partitions import Partitions
from services.moving.published import Published
from services.moving.replaying import Replay
from services.moving.scratch import scratch_disks
from services.moving.target import Target

_PROGRESS_SECONDS = 10


class Summary(NamedTuple):
    events: int
    faults: int
    until: int  # the time that the state has reached
    published: int


def archive_ends(store: Store, export: Export) -> dict[str, int]:
    """How far each events topic that counts is archived: those of the export, and any that came after them."""
    require_archive(store)
    ends: dict[str, int] = {}
    for source in journalled_sources(store):
        ends[source.log] = max(ends.get(source.log, 0), Journal(store, source).latest().at)
    # The present topic may have had no record yet, unless it is the only one and has had barriers.
    required = export.logs[:-1] or (export.logs if any(change.cut for change in export.changes) else [])
    if missing := [log for log in required if log not in ends]:
        raise Failure(f"{store.root} is not this installation's archive: it has no files of the topic {missing[0]}")
    latest = max(ends.get(log, 0) for log in export.logs) or MAX_TIME_MS
    return {log: end for log, end in ends.items() if log in export.logs or end > latest}


@contextmanager
def rebuilding(
    cluster: Cluster,
    partitions: int,
    export: Export,
    store: Store,
    *,
    quiet_until: int = 0,
    old: Published | None = None,
) -> Iterator[Summary]:
    """The new installation is complete only once the block has ended without an error.

    With `old`, it runs up to the present, and publishes what that lacks. Without, it takes all output up to the
    archive's end, or up to `quiet_until`, as published.
    """
    export = replace(export, changes=list(map(_with_new_cursors, export.changes)))
    ends, history = archive_ends(store, export), export.history()
    outputs, complain = Outputs(history.current, store), Complaints()
    published = old or Published(cluster.topics, MAX_TIME_MS)
    feeds, owed_rows = outputs.feeds(published.topics), 0
    report_at = time.monotonic() + _PROGRESS_SECONDS

    def emit(number: int, effects: Effects) -> None:
        nonlocal owed_rows
        target.note_entities(number, effects)
        target.publish(number, owed := published.remainder(effects, feeds))
        owed_rows += owed.rows

    def progress() -> None:
        nonlocal report_at
        if time.monotonic() > report_at:
            print(f"{replay.events} events done, up to time {replay.now_ms} of {max(ends.values())}", file=sys.stderr)
            report_at = time.monotonic() + _PROGRESS_SECONDS

    with scratch_disks() as new_disk:
        target = Target(cluster, partitions, outputs, new_disk())
        present_ms = target.begin()
        if quiet_until > present_ms:
            raise Failure(f"--quiet-until is in the future: the broker's time is {present_ms}")
        disks = [new_disk() for _ in range(partitions)]
        machines = Partitions(disks, history, emit)
        replay = Replay(machines, store, ends.keys(), new_disk(), complain)
        replay.run(export.changes, progress)
        until = max(*ends.values(), replay.now_ms, history.current.cut, present_ms if old else quiet_until)
        published.until = min(published.until, until + 1)
        machines.settle(until + 1)  # a shuffle releases a millisecond's rows in the next
        for (app, query), halt in machines.halts().items():
            complain(f"app {app}: query '{query}' will be suspended: {halt.suspension.reason}")
        for number, disk in enumerate(disks):
            target.store(number, disk)
        yield Summary(replay.events, complain.count, until, owed_rows)
        target.finish(export.changes, list(ends))


def _with_new_cursors(change: Change) -> Change:
    """A cursor names its query's `created`. With another, its reader starts at the first row, not at an old offset."""
    queries = {name: query and replace(query, created=query.created - 1) for name, query in change.queries.items()}
    return replace(change, queries=queries)
