"""Reads the values of a JSON file one by one, each with the line that it starts on."""

import codecs
import gzip
import itertools
import json
import re
import sys
import zlib
from collections.abc import Iterator
from io import BufferedIOBase

import msgspec

from services.failure import Failure

Numbered = tuple[int, bytes]

_ARRAY_START = re.compile(rb"\s*\[\s*(?:[{\]]|$)")
_OBJECT_START = re.compile(rb"\s*\{")
_OBJECT_GOES_ON = re.compile(rb'\s*["},]|\s+\{')
_SPACE = re.compile(r"[ \t\r\n]*")
# Only finds where a value ends. Numbers stay text, so that none is too long for it.
_scan = json.JSONDecoder(parse_int=str).raw_decode


def display_name(file: str) -> str:
    return "<stdin>" if file == "-" else file


def json_values(file: str) -> Iterator[Numbered]:
    """JSON lines are streamed, and unchecked, so one bad line spoils no other.

    An array, or objects that span lines, are read whole, and a syntax error in them is a `Failure`.
    """
    name = display_name(file)
    try:
        with _open(file) as source:
            lines = _lines(source, name)
            head = list(itertools.islice(lines, 1))
            if head and not _is_object(head[0][1]):
                head += itertools.islice(lines, 1)
                if _begins_document([line for _, line in head]):
                    yield from list(_document_values(_rejoined(head) + source.read(), name))
                    return
            yield from head
            yield from lines
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Failure(f"{name}: {error}") from None


def _open(file: str) -> BufferedIOBase:
    if file == "-":
        return open(sys.stdin.fileno(), "rb", closefd=False)
    return gzip.open(file) if file.lower().endswith(".gz") else open(file, "rb")


def _lines(source: BufferedIOBase, name: str) -> Iterator[Numbered]:
    first = source.readline().removeprefix(codecs.BOM_UTF8)
    if b"\0" in first:
        raise Failure(f"{name} is not UTF-8 text; save it as UTF-8, or if it is gzip, name it .gz")
    for number, line in enumerate(itertools.chain([first], source), 1):
        if line and not line.isspace():
            yield number, line


def _is_object(line: bytes) -> bool:
    return bool(_OBJECT_START.match(line)) and _is_complete(line)


def _is_complete(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _begins_document(head: list[bytes]) -> bool:
    """Tells a value that spans lines from JSON lines whose first is bad."""
    if _ARRAY_START.match(head[0]):
        return True
    if len(head) == 1:
        return head[0].lstrip().startswith(b"[")
    return bool(_OBJECT_START.match(head[0]) and _OBJECT_GOES_ON.match(head[1])) and not _is_object(head[1])


def _rejoined(head: list[Numbered]) -> bytes:
    lines = dict(head)
    return b"".join(lines.get(number, b"\n") for number in range(1, max(lines) + 1))


def _document_values(content: bytes, name: str) -> Iterator[Numbered]:
    # A stray byte survives the round trip, to be refused with the one value that holds it.
    text = content.decode(errors="surrogateescape")
    line, counted = 1, 0
    try:
        for start, end in _spans(text):
            line += text.count("\n", counted, start)
            counted = start
            yield line, text[start:end].encode(errors="surrogateescape")
    except json.JSONDecodeError as error:
        raise Failure(f"{name}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}") from None
    except RecursionError:
        raise Failure(f"{name}:{line}: the JSON after this line is nested too deeply") from None


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each top-level value lies, or for an array each of its items."""
    position = _skip_space(text, 0)
    while position < len(text):
        if text[position] == "[":
            position = _skip_space(text, position + 1)
            while not text.startswith("]", position):
                end = _scan(text, position)[1]
                yield position, end
                position = _skip_space(text, end)
                if text.startswith(",", position):
                    position = _skip_space(text, position + 1)
                elif not text.startswith("]", position):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
            end = position + 1
        else:
            end = _scan(text, position)[1]
            yield position, end
        position = _skip_space(text, end)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
