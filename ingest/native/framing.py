"""Finds the events in a body: one JSON value, an array of them, or JSON lines. It does not judge them."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from ingest.errors import HttpError
from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.limits import MAX_BATCH_EVENTS

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_strings_and_punctuation = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[][{},]', re.DOTALL).finditer

_MALFORMED = (msgspec.DecodeError, RecursionError)
_MAX_COMMAS_AT_ONCE = 4 * MAX_BATCH_EVENTS


def split_events(body: bytes, *, declared_as_lines: bool) -> Sequence[EventText]:
    """The declared type matters only for a malformed body, which could be a broken document or lines with a bad one."""
    body = body.strip()
    texts = _array_items(body) if body.startswith(b"[") else [body] if _is_json(body) else None
    if texts is None:
        texts = list(islice(filter(None, map(bytes.strip, io.BytesIO(body))), MAX_BATCH_EVENTS + 1))
        # Some lines of a broken, indented document are objects, but they are not events.
        if texts and not declared_as_lines and (texts[0] in (b"{", b"[") or not _could_be_lines(texts)):
            raise Refusal(f"the body is neither JSON nor JSON lines: {_fault(body)}")
    if len(texts) > MAX_BATCH_EVENTS:
        raise HttpError(413, f"a request may hold at most {MAX_BATCH_EVENTS} events")
    return texts


def _could_be_lines(lines: Sequence[EventText]) -> bool:
    if bytes(lines[0]).startswith(b"["):
        return _is_json(lines[0])
    return any(map(_is_json, lines))


def _array_items(body: bytes) -> Sequence[EventText] | None:
    # Splitting at once takes memory for every item before they can be counted.
    if len(body) <= _MAX_COMMAS_AT_ONCE or body.count(b",") <= _MAX_COMMAS_AT_ONCE:
        try:
            return _split_array(body)
        except _MALFORMED:
            pass
    try:
        return list(islice(_scan_array(body), MAX_BATCH_EVENTS + 1))
    except ValueError:
        return None


def _scan_array(body: bytes) -> Iterator[bytes]:
    """Goes by brackets alone, so that an item with, say, a NaN in it does not spoil the others."""
    depth, start = 0, 1
    for token in _strings_and_punctuation(body):
        at = token.start()
        if body[at] in b"[{":
            depth += 1
        elif body[at] in b"]}":
            depth -= 1
            if not depth:
                if body[at:] != b"]":
                    break
                yield body[start:at].strip()
                return
        elif depth == 1 and body[at] in b",":
            yield body[start:at].strip()
            start = at + 1
    raise ValueError("the brackets do not make one array")


def _is_json(text: EventText) -> bool:
    return _fault(text) is None


def _fault(text: EventText) -> str | None:
    try:
        _skim(text)
    except _MALFORMED as error:
        return str(error)
    return None
