"""Backup and restore, which both copy one archive to another place while archivers go on."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from schemas.limits import MIB
from services.archive.journal import Checkpoint, Journal, journalled_sources
from services.archive.label import read_label, require_archive, write_label
from services.archive.layout import all_shelves
from services.archive.series import Series
from services.archive.series_editor import SeriesEditor
from services.archive.store import Store
from services.failure import Failure

_CHUNK_BYTES = 8 * MIB


class Copied(NamedTuple):
    events: int
    size: int


def is_occupied(store: Store) -> bool:
    """What an interrupted copy left does not count."""
    label = read_label(store)
    return any(all_shelves(store)) if label is None else label.complete


def copy_archive(origin: Store, target: Store) -> Copied:
    """Replaces whatever archive the target holds. Checkpoints are read first, so the files hold all that they cover."""
    require_archive(origin)
    if origin.holds(target) or target.holds(origin):
        raise Failure(f"{origin.root} and {target.root} must be apart, with neither inside the other")
    checkpoints = {source: Journal(origin, source).latest() for source in journalled_sources(origin)}
    write_label(target, complete=False)  # the target's archivers wait from here on
    _empty(target)
    for source in checkpoints:
        journal = Journal(origin, source)
        for day in journal.retry_days():
            _copy(journal.retry_series(day), Journal(target, source).retry_series(day))
    copies = [_copy(Series(origin, shelf.folder), SeriesEditor(target, shelf.folder)) for shelf in all_shelves(origin)]
    require_archive(origin)
    for source in {*checkpoints, *journalled_sources(target)}:
        journal = Journal(target, source)
        # Above any number that an archiver of the replaced archive may still be about to write.
        number = max(time.time_ns() // 1000, journal.latest().number + 2)
        journal.write(replace(checkpoints.get(source, Checkpoint()), number=number))
    write_label(target, complete=True)
    return Copied(sum(each.events for each in copies), sum(each.size for each in copies))


def _empty(store: Store) -> None:
    """Deletes only files that an archiver would have written."""
    for source in journalled_sources(store):
        journal = Journal(store, source)
        with journal.locked():  # waits for a save that is under way
            journal.forget_retry_ids()
    for shelf in all_shelves(store):
        SeriesEditor(store, shelf.folder).remove()


def _copy(origin: Series, target: SeriesEditor) -> Copied:
    lines = size = 0
    for chunk in origin.chunks(0, _CHUNK_BYTES):
        target.add(chunk)
        lines, size = lines + chunk.count(b"\n"), size + len(chunk)
    return Copied(lines, size)
