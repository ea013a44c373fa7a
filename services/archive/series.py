"""A series: the lines that one partition gave to one folder, in time order, over several files.

In a local folder a file is named by its first time, and grows. Elsewhere a name also gives the last time and the size,
which shows up a half-written file. There, files are joined by writing a new one before the old ones are deleted, so
they may overlap for a while. No block is ever split between files.
"""

import re
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from schemas.limits import MAX_TIME_MS
from services.archive.lines import last_time, place_of, union, whole_lines
from services.archive.store import Store
from services.failure import Failure

_READ_ATTEMPTS = 20


class File(NamedTuple):
    first: int
    last: int  # for one that grows, the latest that it might hold
    size: int | None  # None for one that grows
    name: str


class Listing(NamedTuple):
    groups: list[list[File]]  # of whole files that overlap, in time order
    torn: list[File]
    renamed: list[str]  # by someone else, such as gzip


class _Replaced(Exception):
    pass


class Series:
    def __init__(self, store: Store, folder: str, suffix: str = ".txt") -> None:
        self._store = store
        self._folder = folder
        self._suffix = suffix
        self._parse = re.compile(rf"(\d+)(?:-(\d+)-(\d+))?{re.escape(suffix)}(\.(?:gz|bz2|xz|zst|zip))?").fullmatch

    def chunks(self, start: int, buffer_bytes: int) -> Iterator[bytes]:
        """Whole blocks from `start` on, each once, whatever writers do meanwhile. No file is held open."""
        attempts = 0
        while attempts < _READ_ATTEMPTS:
            listing = self._list()
            if listing.renamed:
                raise Failure(f"{self._store.locate(self._folder)}/{listing.renamed[0]} is compressed; unpack it first")
            try:
                for group in listing.groups:
                    if max(file.last for file in group) < start:
                        continue
                    for chunk in self._stream(group[0], buffer_bytes) if len(group) == 1 else [self._content(group)]:
                        if chunk := chunk[place_of(chunk, start) if group[0].first < start else 0 :]:
                            yield chunk
                            start, attempts = max(start, last_time(chunk) + 1), 0
                return
            except (FileNotFoundError, _Replaced):
                attempts += 1
        raise Failure(f"{self._store.locate(self._folder)} lists files that cannot be read")

    def _list(self) -> Listing:
        listing, whole = Listing([], [], []), []
        for name, size in self._store.sizes(self._folder).items():
            if not (found := self._parse(name)):
                continue
            file = File(int(found[1]), int(found[2] or MAX_TIME_MS), int(found[3]) if found[3] else None, name)
            if found[4]:
                listing.renamed.append(name)
            elif file.size is not None and (self._store.size(self._path(file)) if size is None else size) < file.size:
                listing.torn.append(file)
            else:
                whole.append(file)
        whole.sort(key=lambda file: (file.first, file.name))
        reach = -1
        for place, file in enumerate(whole, 1):
            if file.size is None and place < len(whole):
                file = file._replace(last=max(file.first, whole[place].first - 1))
            if file.first > reach:
                listing.groups.append([])
            listing.groups[-1].append(file)
            reach = max(reach, file.last)
        return listing

    def _path(self, file: File) -> str:
        return f"{self._folder}/{file.name}"

    def _content(self, files: list[File]) -> bytes:
        return reduce(union, (whole_lines(self._store.read(self._path(file))) for file in files), b"")

    def _stream(self, file: File, buffer_bytes: int) -> Iterator[bytes]:
        path = self._path(file)
        size, done, seam = file.size or self._store.size(path), 0, b""
        while done < size:
            # The last line is read again, to show that no erasure has moved what follows it.
            start, end = done - len(seam), min(done + buffer_bytes, size)
            content = self._store.read(path, start, end)
            if len(content) < end - start or not content.startswith(seam):
                raise _Replaced
            chunk = content[len(seam) : content.rfind(b"\n") + 1]
            if end == size:
                yield chunk  # any rest is being written
                return
            if chunk := chunk[: place_of(chunk, last_time(chunk))]:
                done, seam = done + len(chunk), chunk[chunk.rfind(b"\n", 0, -1) + 1 :]
                yield chunk
            else:
                buffer_bytes *= 2
