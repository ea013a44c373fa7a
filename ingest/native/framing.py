"""Finds the events in a body: one JSON value, an array, JSON lines or a run of objects. It does not judge them."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from ingest.errors import HttpError
from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.limits import MAX_BATCH_EVENTS, MAX_EVENT_BYTES

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_tokens = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"(?=\s*+[]}:,])|[][{},"]', re.DOTALL).finditer

_GZIP_MAGIC = b"\x1f\x8b"
_MALFORMED = (msgspec.DecodeError, RecursionError)
_MAX_COMMAS_AT_ONCE = 4 * MAX_BATCH_EVENTS


def split_events(body: bytes, *, declared_as_lines: bool) -> Sequence[EventText]:
    """The declared type matters only for a malformed body, which could be a broken document or lines with a bad one."""
    if body.startswith(_GZIP_MAGIC):
        raise Refusal("the body is compressed; send it with `Content-Encoding: gzip`")
    body = body.strip()
    texts = _array_items(body) if body.startswith(b"[") else [body] if _is_json(body) else None
    if texts is None:
        texts = _several_texts(body, declared_as_lines)
    if len(texts) > MAX_BATCH_EVENTS:
        raise HttpError(413, f"a request may hold at most {MAX_BATCH_EVENTS} events")
    return texts


def _several_texts(body: bytes, declared_as_lines: bool) -> list[bytes]:
    lines = list(islice(filter(None, map(bytes.strip, io.BytesIO(body))), MAX_BATCH_EVENTS + 1))
    if len(lines) > 1 and all(line[0] == ord("{") and line[-1] == ord("}") for line in lines):
        return lines
    # jq indents its objects, and `curl -d @file` takes the line ends away.
    objects = _scanned(_scan_objects(body)) or []
    if len(objects) > 1 and (not declared_as_lines or all(map(_is_json, objects))):
        return objects
    if lines and not declared_as_lines and (objects or not _could_be_lines(lines)):
        raise Refusal(f"the body is neither JSON nor JSON lines in UTF-8: {_fault(body)}")
    return lines


def _could_be_lines(lines: list[bytes]) -> bool:
    # Some lines of a broken, indented document are objects, but they are not events.
    if lines[0] == b"{" or lines[0].endswith(b"["):
        return False
    if lines[0].startswith(b"["):
        return _is_json(lines[0])
    return any(map(_is_json, lines))


def _array_items(body: bytes) -> Sequence[EventText] | None:
    # Splitting at once takes memory for every item before they can be counted.
    if len(body) <= _MAX_COMMAS_AT_ONCE or body.count(b",") <= _MAX_COMMAS_AT_ONCE:
        try:
            return _split_array(body)
        except _MALFORMED:
            pass
    return _scanned(_scan_array(body))


def _scanned(texts: Iterator[bytes]) -> list[bytes] | None:
    try:
        return list(islice(texts, MAX_BATCH_EVENTS + 1))
    except ValueError:
        return None


def _scan_array(body: bytes) -> Iterator[bytes]:
    start = 1
    for at, depth in _outer_punctuation(body, 1):
        if not depth and body[at:] != b"]":
            break
        if not depth or body[at] == ord(","):
            yield body[start:at].strip()
            start = at + 1
        if not depth:
            return
    raise ValueError("the brackets do not make one array")


def _scan_objects(body: bytes) -> Iterator[bytes]:
    start = 0
    for at, _ in _outer_punctuation(body, 0):
        text = body[start : at + 1].strip()
        if not text.startswith(b"{"):
            break
        yield text
        start = at + 1
    if start < len(body):
        raise ValueError("there is more than objects")


def _outer_punctuation(body: bytes, deepest: int) -> Iterator[tuple[int, int]]:
    """The place of each comma and closing bracket, with the depth after it.

    It goes by brackets alone, so that an item with, say, a NaN in it does not spoil the others.
    """
    depth = 0
    for token in _tokens(body):
        mark = token[0]
        if mark == b'"':
            raise ValueError("after a stray quote, there is no telling where an event ends")
        if mark in b"[{":
            depth += 1
            if depth > MAX_EVENT_BYTES // 2:
                raise ValueError("no event could close so many brackets")
        elif mark in b"]},":
            depth -= mark != b","
            if depth <= deepest:
                yield token.start(), depth


def _is_json(text: EventText) -> bool:
    return _fault(text) is None


def _fault(text: EventText) -> str | None:
    try:
        _skim(text)
    except _MALFORMED as error:
        return str(error)
    return None
