"""Refuses a body with so many tiny values that it would take a hundred times its size in memory."""

import re
from collections.abc import Sized
from typing import TypeVar

from ingest.errors import HttpError
from schemas.limits import MAX_NORIKRA_VALUES

S = TypeVar("S", bound=Sized)

_CONTAINER = 4  # what a map or an array counts for, beside its items
# Passes over strings without marks, and captures the next one that has some.
_UP_TO_MARKED_STRING = re.compile(rb'(?:[^"]++|"[^"\\,[{]*+")*+("(?:[^"\\]++|\\.)*+"?)?', re.DOTALL)


class Tally:
    def __init__(self) -> None:
        self._values = 0

    def count(self, container: S) -> S:
        self._values += _CONTAINER + len(container)
        _check(self._values)
        return container


def check_json(body: bytes) -> None:
    if _marks(body) > MAX_NORIKRA_VALUES:
        _check(_marks(body) - sum(_marks(found[1] or b"") for found in _UP_TO_MARKED_STRING.finditer(body)))


def _marks(text: bytes) -> int:
    return text.count(b",") + _CONTAINER * (text.count(b"[") + text.count(b"{"))


def _check(values: int) -> None:
    if values > MAX_NORIKRA_VALUES:
        raise HttpError(413, f"a request may hold at most {MAX_NORIKRA_VALUES} values")
