"""Functions that users add in Python, through the entry points of installed distributions."""

import inspect
import logging
from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import msgspec

from processors.state.packing import decode, encode
from processors.state.table import Record
from schemas.errors import Refusal
from schemas.limits import MAX_ROW_BYTES

FUNCTIONS = "headrace.functions"
AGGREGATES = "headrace.aggregates"
MAX_STATE_BYTES = 64 * 1024

_log = logging.getLogger(__name__)
_reported: set[str] = set()


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name.lower(): entry for entry in entry_points(group=group)}


@cache
def loaded(group: str, name: str) -> Any:
    """A function, or an instance of an aggregate's class."""
    entry = installed(group)[name]
    try:
        if group == FUNCTIONS:
            return entry.load()
        aggregate = entry.load()()
        for method in ("start", "enter", "value"):
            getattr(aggregate, method)
        return aggregate
    except Exception as error:
        raise Refusal(f"the function '{name}' cannot be loaded from {entry.value}: {error!r}") from None


def check_arguments(group: str, name: str, count: int) -> None:
    function = loaded(group, name) if group == FUNCTIONS else loaded(group, name).enter
    try:
        inspect.signature(function).bind(*range(count + (group == AGGREGATES)))
    except TypeError as error:
        raise Refusal(f"the function '{name}' does not take these arguments: {error}") from None
    except ValueError:  # some functions in C have no signature
        pass


def call(name: str, *args: Any) -> Any:
    try:
        return _as_value(loaded(FUNCTIONS, name)(*map(_copied, args)))
    except Exception:
        _report(name)
        return None


def apply(record: Record, name: str, args: list[Any], change: int) -> None:
    """The record is `[count, packed state, whether it has failed]`. An empty group starts afresh.

    The state is unpacked for each call, so a function sees the same whether or not the worker has restarted.
    """
    record[0] += change
    if record[0] <= 0:
        record[:] = 0, None, False
    elif not record[2]:
        aggregate = loaded(AGGREGATES, name)
        try:
            step: Callable[..., Any] = aggregate.enter if change > 0 else aggregate.leave
            record[1] = encode(step(_state(record, aggregate), *map(_copied, args)))
            if len(record[1]) > MAX_STATE_BYTES:
                raise ValueError(f"its state has more than {MAX_STATE_BYTES} bytes")
        except Exception:
            _report(name)
            record[1:] = None, True


def result(record: Record, name: str) -> Any:
    aggregate = loaded(AGGREGATES, name)
    try:
        return None if record[2] else _as_value(aggregate.value(_state(record, aggregate)))
    except Exception:
        _report(name)
        return None


def _state(record: Record, aggregate: Any) -> Any:
    return decode(record[1] or encode(aggregate.start()))


def _copied(value: Any) -> Any:
    """Other statements read the same event."""
    return decode(encode(value)) if type(value) in (list, dict) else value


def _as_value(result: Any) -> Any:
    text = msgspec.json.encode(result)
    if len(text) > MAX_ROW_BYTES:
        raise ValueError(f"its result has more than {MAX_ROW_BYTES} bytes")
    value = msgspec.json.decode(text)
    encode(value)  # which raises for an integer beyond 64 bits
    return value


def _report(name: str) -> None:
    if name not in _reported:
        _reported.add(name)
        _log.exception("the function '%s' failed, and gives null; its later failures are not logged", name)
