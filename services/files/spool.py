"""Keeps on disk what has to be read twice."""

import marshal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from schemas.limits import MIB

T = TypeVar("T")

_CHUNK_SIZE = MIB // 8


def chunked(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    chunk: list[T] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if size >= _CHUNK_SIZE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


@contextmanager
def spooled(chunks: Iterable[Any]) -> Iterator[tuple[Iterator[Any], int]]:
    """Takes all the chunks first. Then it gives them again, and their number."""
    with tempfile.SpooledTemporaryFile(4 * MIB) as file:
        sizes = [file.write(marshal.dumps(chunk)) for chunk in chunks]
        file.seek(0)
        yield (marshal.loads(file.read(size)) for size in sizes), len(sizes)
