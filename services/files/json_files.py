"""Reads the values of a JSON file one by one, each with the line that it starts on."""

import itertools
import json
import re
from collections.abc import Iterator

import msgspec

from schemas.limits import MAX_BODY_BYTES, MIB
from services.failure import Failure
from services.files.source import Source, open_source
from services.files.spool import chunked, spooled

Numbered = tuple[int, bytes]

_READ_CHARS = MIB // 4
_ARRAY_START = re.compile(r"\s*\[\s*(?:[{\]]|$)")
_OBJECT_START = re.compile(r"\s*\{")
_OBJECT_GOES_ON = re.compile(r'\s*["},]|\s+\{')
_TOKEN = re.compile(r"[^ \t\r\n]")
# Only finds where a value ends. Numbers stay text, so that none is too long for it.
_scan = json.JSONDecoder(parse_int=str).raw_decode


def json_values(file: str) -> Iterator[Numbered]:
    with open_source(file) as source:
        yield from values_in(source)


def values_in(source: Source) -> Iterator[Numbered]:
    """JSON lines are streamed, and unchecked, so one bad line spoils no other.

    In an array, or in objects that span lines, a syntax error is a `Failure` before the first value.
    """
    head: list[str] = []
    if _is_document(source, head):
        values = _Document(source, "".join(head)).values()
        with spooled(chunked(values, lambda value: len(value[1]))) as again:
            yield from itertools.chain.from_iterable(source.shown(*again, "Processing"))
        return
    for number, line in enumerate(itertools.chain(head, source.text), 1):
        if not line.isspace():
            yield number, line.encode("utf-8", "surrogateescape")


def _is_document(source: Source, head: list[str]) -> bool:
    """Tells a value that spans lines from JSON lines, whose first may be bad. The lines read go to `head`."""

    def filled_line(*, may_be_array: bool) -> str:
        while line := source.text.readline(_READ_CHARS):
            # An array may be one endless line.
            if not (line.endswith("\n") or (may_be_array and _ARRAY_START.match(line))):
                line += source.text.readline()
            head.append(line)
            if not line.isspace():
                break
        return line

    first = filled_line(may_be_array=True)
    if _ARRAY_START.match(first):
        return True
    if _is_object(first):
        return False
    if not (second := filled_line(may_be_array=False)):
        return first.lstrip().startswith("[")
    return bool(_OBJECT_START.match(first) and _OBJECT_GOES_ON.match(second)) and not _is_object(second)


def _is_object(line: str) -> bool:
    try:
        msgspec.json.decode(line.encode(errors="replace"), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return bool(_OBJECT_START.match(line))


class _Document:
    """Holds only the part of the text that it is reading."""

    def __init__(self, source: Source, head: str) -> None:
        self._source = source
        self._text = head
        self._position = 0
        self._line = 1  # of the position
        self._column = 0  # the characters of the text's first line that were dropped

    def values(self) -> Iterator[Numbered]:
        """Each top-level value, or for an array each of its items."""
        while token := self._next_token():
            if token != "[":
                yield self._value()
                continue
            self._position += 1
            while self._next_token() != "]":
                yield self._value()
                if (token := self._next_token()) == ",":
                    self._position += 1
                elif token != "]":
                    raise self._invalid("Expecting ',' or ']'", self._position)
            self._position += 1

    def _next_token(self) -> str:
        while not (token := _TOKEN.search(self._text, self._position)):
            self._move(len(self._text))
            if not self._read_more():
                return ""
        self._move(token.start())
        return token[0]

    def _value(self) -> Numbered:
        while True:
            try:
                end = _scan(self._text, self._position)[1]
            except json.JSONDecodeError as error:
                if len(self._text) - self._position > MAX_BODY_BYTES:
                    raise self._invalid("the value is broken, or longer than 16 MiB", self._position) from None
                if not self._read_more():
                    raise self._invalid(error.msg, error.pos) from None
            except RecursionError:
                raise Failure(f"{self._source.name}:{self._line}: the JSON is nested too deeply") from None
            else:
                if end < len(self._text) or not self._read_more():  # a number may go on
                    break
        value = self._line, self._text[self._position : end].encode("utf-8", "surrogateescape")
        self._move(end)
        return value

    def _move(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        if more := self._source.text.read(max(_READ_CHARS, len(self._text) - self._position)):
            self._column = self._column_at(self._position)
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _column_at(self, position: int) -> int:
        line_start = self._text.rfind("\n", 0, position) + 1
        return position - line_start if line_start else self._column + position

    def _invalid(self, reason: str, position: int) -> Failure:
        self._move(position)
        place = f"{self._source.name}:{self._line}"
        return Failure(f"{place}: not valid JSON at column {self._column_at(position) + 1}: {reason}")
