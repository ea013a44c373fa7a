"""Reads an app's history."""

import codecs
import heapq
import io
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from schemas.activity import SCORING_STREAMS
from schemas.limits import MAX_TIME_MS, MIB
from services.archive.label import LABEL_FILE, read_label, require_archive
from services.archive.layout import Shelf, apps_in, day_of, name_of, shelves_by_day, streams_of
from services.archive.lines import blocks
from services.archive.series import Series
from services.archive.store import Store, open_store
from services.failure import Failure

_BUFFER_BYTES = 16 * MIB  # for all of a day's shelves together
_LEAST_BUFFER_BYTES = 1024


class Moment(NamedTuple):
    """The events that one partition gave to one stream in one millisecond."""

    at: int
    stream: str
    events: list[msgspec.Raw]


class _Line(msgspec.Struct, gc=False):
    at: int
    event: msgspec.Raw


_decoder = msgspec.json.Decoder(_Line)


@dataclass(frozen=True)
class Selection:
    store: Store
    app: str
    streams: list[str]
    within: str = ""  # a folder of the archive
    logs: Collection[str] | None = None  # only the files of these events topics

    def moments(self, start: int, until: int, damaged: Callable[[str], None]) -> Iterator[Moment]:
        """From `start` to `until`, inclusive, by time, stream and partition. An archiver may be writing meanwhile."""
        for day in shelves_by_day(self.store, self.app, self.streams, day_of(start), day_of(until)):
            shelves = [shelf for shelf in sorted(day) if self._includes(shelf)]
            share = min(max(_BUFFER_BYTES // max(len(shelves), 1), _LEAST_BUFFER_BYTES), MIB)
            readers = [self._blocks(place, shelf, start, share) for place, shelf in enumerate(shelves)]
            for at, place, lines in heapq.merge(*readers):
                if at > until:
                    return
                yield Moment(at, shelves[place].stream, self._events(shelves[place], at, lines, damaged))
        require_archive(self.store)  # a restore that began meanwhile has taken files away

    def _includes(self, shelf: Shelf) -> bool:
        return f"{shelf.folder}/".startswith(self.within) and (self.logs is None or shelf.source.log in self.logs)

    def _blocks(self, place: int, shelf: Shelf, start: int, buffer_bytes: int) -> Iterator[tuple[int, int, bytes]]:
        for chunk in Series(self.store, shelf.folder).chunks(start, buffer_bytes):
            for at, lines in blocks(chunk):
                yield min(at, MAX_TIME_MS), place, lines

    def _events(self, shelf: Shelf, at: int, lines: bytes, damaged: Callable[[str], None]) -> list[msgspec.Raw]:
        events = []
        for text in io.BytesIO(lines.removeprefix(codecs.BOM_UTF8)):
            try:
                line = _decoder.decode(text)
                if line.at != at:
                    raise ValueError(f"`at` is {line.at}, which is out of order")
                events.append(line.event)
            except (ValueError, RecursionError) as error:
                if not text.isspace():
                    damaged(f"{self.store.locate(shelf.folder)}: a line near time {at} is damaged: {error}")
        return events


def select(address: str, app: str | None, streams: list[str]) -> Selection:
    """The address is an archive's root or any folder below it. With no streams, it means all."""
    store, parts = _find_root(open_store(address))
    require_archive(store)
    if parts and not (name_of(parts[0]) and store.names("/".join(parts))):
        raise Failure(f"{store.locate('/'.join(parts))} is not a folder of archived events")
    apps = [name_of(parts[0]) or ""] if parts else apps_in(store)
    if app is None and len(apps) == 1:
        app = apps[0]
    if app is None or app not in apps:
        problem = "name an app with --app" if app is None else f"there are no events of app '{app}'"
        raise Failure(f"{problem}; {store.locate('/'.join(parts))} holds: {', '.join(apps) or 'nothing'}")
    present = [name_of(parts[1]) or ""] if len(parts) > 1 else streams_of(store, app)
    for stream in streams:
        if stream not in present:
            raise Failure(f"there are no events of stream '{stream}'; the streams are: {', '.join(present)}")
    return Selection(store, app, streams or present, "".join(f"{part}/" for part in parts))


def select_scoring(address: str, app: str | None) -> Selection:
    """The streams that feed profiles."""
    found = select(address, app, [])
    if not (streams := [stream for stream in found.streams if stream in SCORING_STREAMS]):
        raise Failure(f"app '{found.app}' has archived no `activity` or `bids`, but only: {', '.join(found.streams)}")
    return replace(found, streams=streams)


def _find_root(folder: Store) -> tuple[Store, list[str]]:
    store, parts = folder, list[str]()
    while read_label(store) is None:
        if len(parts) == len(Shelf._fields) or "/" not in store.root:
            raise Failure(f"{folder.root} is not in an archive: neither it nor a folder above it has {LABEL_FILE}")
        parts.insert(0, store.root.rpartition("/")[2])
        store = store.parent()
    return store, parts
