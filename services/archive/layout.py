"""Where things are in an archive: APP/STREAM/DAY/LOG-PARTITION/. Names of our own hold a dot, which no app's can."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from schemas.limits import NAME_PATTERN
from services.archive.store import Store

DAY_MS = 24 * 3600 * 1000

is_name = re.compile(NAME_PATTERN).fullmatch
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SOURCE = re.compile(r"([0-9a-f]{12})-(\d{3})")


class Source(NamedTuple):
    """A partition of one events topic. `log` tells topics apart, since a new one uses the same offsets again."""

    log: str
    partition: int

    @property
    def folder(self) -> str:
        return f"{self.log}-{self.partition:03}"


class Shelf(NamedTuple):
    """The events of one stream, day and source."""

    app: str
    stream: str
    day: str
    source: Source

    @property
    def folder(self) -> str:
        return f"{folder_name(self.app)}/{folder_name(self.stream)}/{self.day}/{self.source.folder}"


@lru_cache(4096)
def folder_name(name: str) -> str:
    """A name with capitals is followed by their places as a bit mask, so it differs where case does not count."""
    capitals = sum(1 << place for place, letter in enumerate(name) if letter.isupper())
    return f"{name}~{capitals:x}" if capitals else name


def name_of(folder: str) -> str | None:
    name = folder.partition("~")[0]
    return name if is_name(name) and folder_name(name) == folder else None


def day_of(at_ms: int) -> str:
    return datetime.fromtimestamp(at_ms // 1000, UTC).date().isoformat()


def apps_in(store: Store) -> list[str]:
    return list(filter(None, map(name_of, store.names(""))))


def streams_of(store: Store, app: str) -> list[str]:
    return list(filter(None, map(name_of, store.names(folder_name(app)))))


def days_in(store: Store, folder: str) -> list[str]:
    return list(filter(_DAY.fullmatch, store.names(folder)))


def sources_in(store: Store, folder: str) -> list[Source]:
    return [Source(found[1], int(found[2])) for found in map(_SOURCE.fullmatch, store.names(folder)) if found]


def shelves_by_day(
    store: Store, app: str, streams: Iterable[str], first_day: str = "0", last_day: str = "9"
) -> Iterator[list[Shelf]]:
    folders = {stream: f"{folder_name(app)}/{folder_name(stream)}" for stream in streams}
    streams_by_day = defaultdict(list)
    for stream, folder in folders.items():
        for day in days_in(store, folder):
            if first_day <= day <= last_day:
                streams_by_day[day].append(stream)
    for day, present in sorted(streams_by_day.items()):
        yield [
            Shelf(app, stream, day, source)
            for stream in present
            for source in sources_in(store, f"{folders[stream]}/{day}")
        ]


def all_shelves(store: Store) -> Iterator[Shelf]:
    for app in apps_in(store):
        for shelves in shelves_by_day(store, app, streams_of(store, app)):
            yield from shelves
