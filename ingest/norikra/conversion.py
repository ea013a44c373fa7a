"""Reads a value as its field's declared type. Each function raises `ValueError` for what is no such value."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec

from schemas.norikra import TypeName

TYPE_NAMES: dict[type, TypeName] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "float",
    dict: "hash",
    list: "array",
}

_LONGS = range(-(1 << 63), 1 << 63)
_is_number = re.compile(r"\s*+[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d{1,3})?\s*", re.ASCII).fullmatch


def _string(value: Any) -> str:
    if type(value) in (dict, list):
        raise ValueError
    return msgspec.json.encode(value).decode()


def _boolean(value: Any) -> bool:
    if type(value) is not str or (word := value.strip().lower()) not in ("true", "false"):
        raise ValueError
    return word == "true"


def _float(value: Any) -> float:
    if not (type(value) in (int, float) or (type(value) is str and _is_number(value))):
        raise ValueError
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _integer(value: Any) -> int:
    _float(value)
    # A float would lose the last digits of a long number.
    number = int(value if type(value) is float or value.isdigit() else Decimal(value))
    if number not in _LONGS:
        raise ValueError
    return number


def _container(value: Any) -> Any:
    raise ValueError


# For values that are neither null nor of the type already.
CONVERSIONS: dict[TypeName, Callable[[Any], Any]] = {
    "string": _string,
    "boolean": _boolean,
    "integer": _integer,
    "float": _float,
    "hash": _container,
    "array": _container,
}
