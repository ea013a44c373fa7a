"""Opens a file of events as text, and shows how far the work on a large one has come."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from schemas.limits import MIB
from services.failure import Failure

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_LARGE_BYTES = MIB
_GZIP = b"\x1f\x8b"
_JSON_SOON = re.compile(r"\s*(?:\S.*\s+){0,4}?[{\[]")


def display_name(file: str) -> str:
    return "<stdin>" if file == "-" else file


class Source:
    """A byte that is no text reads as a lone surrogate, so that it spoils only the event that holds it."""

    def __init__(self, name: str, raw: Any, encoding: str | None, bar: "Progress | None") -> None:
        self.name = name
        self._bar = bar
        if bar:
            self._task = bar.add_task("Reading", total=os.fstat(raw.fileno()).st_size)
            raw = bar.wrap_file(raw, task_id=self._task)
        content: Any = io.BufferedReader(raw, 1 << 16)
        if content.peek(2).startswith(_GZIP):
            content = io.BufferedReader(gzip.open(content), 1 << 16)  # noqa: SIM115
        head = content.peek(4)
        try:
            self.text = io.TextIOWrapper(content, encoding or json.detect_encoding(head), "surrogateescape")
        except LookupError:
            raise Failure(f"--encoding names no text encoding: {encoding}") from None
        self._head = head[:4096].decode(self.text.encoding, "ignore")
        if "\0" in self._head[:16]:
            raise Failure(f"{name} is not text; save it as CSV or JSON")

    def is_table(self) -> bool:
        suffix = self.name.lower().removesuffix(".gz").rpartition(".")[2]
        if suffix in ("json", "jsonl", "ndjson") or not self._head.strip():
            return False
        return suffix in ("csv", "tsv") or not _JSON_SOON.match(self._head)

    def shown(self, chunks: Iterable[T], count: int, label: str) -> Iterator[T]:
        """A later pass over what was read, for which the bar starts again."""
        if self._bar:
            self._bar.reset(self._task, total=count, description=label)
        for chunk in chunks:
            yield chunk
            if self._bar:
                self._bar.advance(self._task)

    def print(self, output: bytes) -> None:
        """To standard output, above the bar if they share a terminal."""
        bar = self._bar if sys.stdout.isatty() else None
        if bar:
            bar.stop()
        write_output(output)
        if bar:
            bar.start()


def write_output(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


@contextmanager
def open_source(file: str, encoding: str | None = None, *, progress: bool = False) -> Iterator[Source]:
    with ExitStack() as stack:
        raw = stack.enter_context(io.FileIO(sys.stdin.fileno(), closefd=False) if file == "-" else io.FileIO(file))
        shows = progress and sys.stderr.isatty() and os.fstat(raw.fileno()).st_size >= _LARGE_BYTES
        try:
            yield Source(display_name(file), raw, encoding, stack.enter_context(_bar()) if shows else None)
        except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
            raise Failure(f"{display_name(file)}: {error}") from None


def _bar() -> "Progress":
    from rich.console import Console  # slow to import
    from rich.progress import Progress

    return Progress(console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False)
