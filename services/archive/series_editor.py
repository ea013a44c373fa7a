"""Changes a series.

A block depends on nothing but Kafka's log, so any writer may add it at any time, and it is kept once. That makes
crashes, stale owners and restores harmless, with no transaction.
"""

from collections.abc import Callable
from contextlib import suppress

from schemas.limits import MAX_EVENT_BYTES, MAX_TIME_MS, MIB
from services.archive.lines import first_time, last_time, place_of, union, whole_lines
from services.archive.series import File, Series
from services.archive.store import Folder

FULL_FILE_BYTES = 32 * MIB
FULL_OBJECT_BYTES = 4 * MIB
SMALL_OBJECT_BYTES = MIB // 16  # worth uploading again with any addition
_TAIL_BYTES = (4096, 2 * MAX_EVENT_BYTES)  # enough for most lines, and for any


class SeriesEditor(Series):
    def add(self, lines: bytes) -> None:
        """Each of their blocks must start with its first line."""
        if isinstance(self._store, Folder):
            self._add_in_place(self._store, lines)
        else:
            self._add_as_object(lines)

    def remove(self, until: int = MAX_TIME_MS, survivors: Callable[[bytes], bytes] | None = None) -> None:
        """Remove the lines up to a time, inclusive, but for those that `survivors` gives back."""
        listing = self._list()
        self._replace([file for file in listing.torn if file.first <= until], b"")
        for group in listing.groups:
            if group[0].first > until:
                break
            if survivors is None and all(file.last <= until for file in group):
                self._replace(group, b"")
                continue
            held = self._content(group)
            end = place_of(held, until + 1)
            kept = (survivors(held[:end]) if survivors else b"") + held[end:]
            if len(group) > 1 or not kept or len(kept) < self._store.size(self._path(group[0])):
                self._replace(group, kept)
        self._store.tidy(self._folder)

    def _add_in_place(self, folder: Folder, lines: bytes) -> None:
        for group in reversed(self._list().groups):
            start = place_of(lines, group[0].first)
            if later := lines[start:]:
                if len(group) == 1 and group[0].size is None:
                    self._grow(folder, group[0], later)
                else:  # copied here from an object store
                    self._replace(group, union(self._content(group), later))
            if not (lines := lines[:start]):
                return
        self._replace([], lines)

    def _grow(self, folder: Folder, file: File, lines: bytes) -> None:
        path = self._path(file)
        size = folder.size(path)
        if self._ends_before(path, size, first_time(lines)):
            if size < FULL_FILE_BYTES:
                folder.append(path, lines)
            else:
                self._replace([], lines)
            return
        held = folder.read(path)
        merged = union(whole_lines(held), lines)
        if merged.startswith(held):
            folder.append(path, merged[len(held) :])
        else:
            self._replace([file], merged)

    def _ends_before(self, path: str, size: int, at: int) -> bool:
        for length in _TAIL_BYTES:
            tail = self._store.read(path, max(size - length, 0), size)
            if size > length:
                tail = tail.partition(b"\n")[2]
            if tail:
                return tail.endswith(b"\n") and 0 < last_time(tail) < at
        return False

    def _add_as_object(self, lines: bytes) -> None:
        """Takes in the files before it while they are not much larger, so a line is uploaded O(log size) times."""
        groups, torn, _ = self._list()
        last = last_time(lines)
        # What an interrupted join left behind is joined again.
        first = min([first_time(lines), *(file.first for file in torn), *(g[0].first for g in groups if len(g) > 1)])
        taken: list[File] = []
        size = len(lines)
        for group in reversed([group for group in groups if group[0].first <= last]):
            held = sum(file.size or FULL_OBJECT_BYTES for file in group)
            small = held < FULL_OBJECT_BYTES and held <= max(2 * size, SMALL_OBJECT_BYTES)
            if not small and all(file.last < first for file in group):
                break
            taken, size = group + taken, size + held
        merged = union(self._content(taken), lines)
        start, end = first_time(merged), (last_time(merged), len(merged))
        self._replace(
            taken + [file for file in torn if start <= file.first and (file.last, file.size or 0) <= end], merged
        )

    def _replace(self, files: list[File], lines: bytes) -> None:
        written = self._write(lines, files) if lines else None
        for file in files:
            if file.name != written:
                self._store.delete(self._path(file))

    def _write(self, lines: bytes, replaced: list[File]) -> str:
        first = first_time(lines)
        if isinstance(self._store, Folder):
            name = f"{min([first, *(file.first for file in replaced)]):013}{self._suffix}"
        else:
            name = f"{first:013}-{last_time(lines):013}-{len(lines)}{self._suffix}"
            # Writing over a whole file would put it at risk, and its name says that it has this content.
            with suppress(FileNotFoundError):
                if any(file.name == name for file in replaced) and self._store.size(f"{self._folder}/{name}") == len(
                    lines
                ):
                    return name
        self._store.write(f"{self._folder}/{name}", lines)
        return name
