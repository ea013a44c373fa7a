"""Whole lines in time order, handled without decoding any event. A *block* is the lines of one millisecond.

A damaged line counts as having the time of the line before it, so that it stays where it is.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

import msgspec

_START = rb'\{(?:"stream":"[^"\n]*+",)?"at":(\d{1,13}),'
_BOM = rb"(?:\xef\xbb\xbf)?"
_start = re.compile(_BOM + _START).match
_runs = re.compile(_BOM + rb"(%b).*+\n(?:\1.*+\n)*+|.*+\n" % _START).finditer
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


def event_lines(stream: str, at: int, array: bytes) -> tuple[bytes, int]:
    """The events as they were sent, one on each line, and their number. In JSON, a bare line break is white space."""
    events = _split_array(array.replace(b"\n", b" ").replace(b"\r", b" "))
    start = b'{"stream":"%b","at":%d,"event":' % (stream.encode(), at)
    return (b"%b%b}\n" % (start, (b"}\n" + start).join(events)) if events else b""), len(events)


def whole_lines(content: bytes) -> bytes:
    return content[: content.rfind(b"\n") + 1]


def first_time(lines: bytes) -> int:
    return next((int(run[2]) for run in _runs(lines) if run[2]), 0)


def last_time(lines: bytes) -> int:
    return _time_at(lines, len(lines) - 1)


def place_of(lines: bytes, at: int) -> int:
    """Where the first line of that time or later begins."""
    return bisect_left(range(len(lines)), at, key=partial(_time_at, lines))


def blocks(lines: bytes) -> Iterator[tuple[int, bytes]]:
    at, start = first_time(lines), 0
    for run in _runs(lines):
        if run[2] and (found := int(run[2])) > at:
            yield at, lines[start : run.start()]
            at, start = found, run.start()
    if lines:
        yield at, lines[start:]


def union(held: bytes, new: bytes) -> bytes:
    """Of two versions of a block, one is the beginning of the other, unless an erasure has thinned the held one."""
    shared = place_of(held, first_time(new))
    if shared == len(held):
        return held + new
    merged = dict(blocks(held[shared:]))
    merged |= {at: block for at, block in blocks(new) if block.startswith(merged.get(at, b""))}
    return held[:shared] + b"".join([merged[at] for at in sorted(merged)])


def _time_at(lines: bytes, place: int) -> int:
    while place >= 0:
        start = lines.rfind(b"\n", 0, place) + 1
        if found := _start(lines, start):
            return int(found[1])
        place = start - 1
    return 0
