"""Reads a window's arguments."""

from decimal import Decimal
from typing import Any

from lark import Token

from processors.expressions.tree import Expr
from processors.periods import Period, period_of
from processors.queries.parsing.base import at
from processors.queries.syntax import SortKey, Window
from schemas.errors import QueryError

Argument = Period | SortKey

# By kind: its namespace, its parameters, and an example of them. Those after a ? are optional.
_KINDS = {
    "time": ("win", "period", "30 sec"),
    "length": ("win", "size", "100"),
    "time_batch": ("win", "period ?origin ?flags", "1 min"),
    "length_batch": ("win", "size", "100"),
    "time_length_batch": ("win", "period size ?flags", "1 min, 100"),
    "ext_timed": ("win", "timestamp period", "timestamp, 30 sec"),
    "ext_timed_batch": ("win", "timestamp period ?origin", "timestamp, 1 min"),
    "time_accum": ("win", "period", "30 sec"),
    "firstlength": ("win", "size", "100"),
    "firsttime": ("win", "period", "30 sec"),
    "keepall": ("win", "", ""),
    "unique": ("std", "keys", "id"),
    "firstunique": ("std", "keys", "id"),
    "groupwin": ("std", "keys", "id"),
    "lastevent": ("std", "", ""),
    "firstevent": ("std", "", ""),
    "sort": ("ext", "size order", "10, price desc"),
}
_FLAGS = {"FORCE_UPDATE", "START_EAGER"}


def read_window(namespace: Token | None, name: Token, arguments: tuple[Argument, ...]) -> Window:
    kind = name.lower()
    if kind not in _KINDS:
        raise QueryError(f"the window {name} is not supported; there are {', '.join(sorted(_KINDS))}", *at(name))
    home, parameters, example = _KINDS[kind]
    if namespace and namespace.lower() != home:
        raise QueryError(f"write {home}:{kind}({example}) or #{kind}({example})", *at(namespace))
    found: dict[str, Any] = {}
    rest = list(arguments)
    for parameter in parameters.split():
        taken = _take(parameter.lstrip("?"), rest) if rest else None
        if taken is None and not parameter.startswith("?"):
            break
        found |= taken or {}
    else:
        if not rest:
            return Window(kind, **found, position=at(name))
    wanted = ", ".join(parameters.replace("?", "optional-").split()).replace("-", " ") or "nothing"
    raise QueryError(f"the window {kind} takes {wanted}, as in {kind}({example})", *at(name))


def as_period(argument: Period | Expr) -> Period | None:
    """A bare number is seconds."""
    if isinstance(argument, Period):
        return argument
    if argument.op in ("integer", "float"):
        return period_of(Decimal(0), Decimal(argument.value) * 1000, argument.position)
    return None


def _take(parameter: str, rest: list[Argument]) -> dict[str, Any] | None:
    """The window's fields that the next arguments give, if they fit. Those arguments are then removed."""
    first = rest[0]
    keys = tuple(each for each in rest if isinstance(each, SortKey) and (parameter == "order" or not each.descending))
    value = first.expr if isinstance(first, SortKey) and not first.descending else None
    found: dict[str, Any] | None = None
    if parameter in ("keys", "order") and len(keys) == len(rest):
        rest.clear()
        return {"keys": keys}
    if parameter == "period":
        period = as_period(first if isinstance(first, Period) else first.expr)
        found = {"period": period} if period else None
    elif value is None:
        return None
    elif parameter == "timestamp":
        found = {"keys": (first,)}
    elif parameter == "size" and value.op == "integer" and value.value > 0:
        found = {"size": value.value}
    elif parameter == "origin" and value.op == "integer":
        found = {"origin_ms": value.value}
    elif parameter == "flags" and value.op == "string":
        flags = {flag.strip().upper() for flag in value.value.split(",")} - {""}
        if flags - _FLAGS:
            raise value.mistake("a batch window's flags are FORCE_UPDATE and START_EAGER")
        found = {"forced": bool(flags), "eager": "START_EAGER" in flags}
    if found:
        del rest[0]
    return found
