"""Reads the arguments of timer:at."""

from typing import Any
from zoneinfo import available_timezones

from lark import Token

from processors.expressions.tree import Expr, Position
from processors.queries.parsing.base import at, whole
from processors.queries.patterns.cron import Schedule
from schemas.errors import QueryError

Part = tuple[Token, ...]

_FIELDS = {
    "minutes": range(60),
    "hours": range(24),
    "days": range(1, 32),
    "months": range(1, 13),
    "weekdays": range(7),
    "seconds": range(60),
}
# By field, word, and whether a number comes first.
_SPECIAL = {
    ("days", "last", False): "last",
    ("days", "lastweekday", False): "lastweekday",
    ("days", "weekday", True): "weekday",
    ("weekdays", "last", True): "last of",
}


def read_schedule(arguments: tuple[list[Part] | Expr, ...], position: Position) -> Schedule:
    found: dict[str, Any] = {}
    if len(arguments) == len(_FIELDS) + 1 and isinstance(zone := arguments[-1], Expr):
        if zone.value not in available_timezones():
            raise zone.mistake(f"there is no time zone '{zone.value}'; write one as in 'Europe/Paris'")
        found["zone"], arguments = zone.value, arguments[:-1]
    fields = [parts for parts in arguments if isinstance(parts, list)]
    if len(fields) != len(arguments) or len(fields) not in (5, 6):
        wanted = "minutes, hours, days of the month, months, days of the week, and optionally seconds and a time zone"
        raise QueryError(f"timer:at takes {wanted}", *position)
    for name, parts in zip(_FIELDS, fields, strict=False):
        *number, word = parts[0]
        if len(parts) == 1 and (special := _SPECIAL.get((name, word.lower(), bool(number)))):
            found["special"] = special
            found[name] = tuple(_values(name, tuple(number))) if number else ()
        elif name in ("days", "weekdays") and parts == [("*",)]:
            found[name] = None
        else:
            found[name] = tuple(sorted({value for part in parts for value in _values(name, part)}))
    schedule = Schedule(**found)
    if schedule.special and schedule.days is not None and schedule.weekdays is not None:
        raise QueryError("with last, lastweekday or weekday, the other field for days must be *", *position)
    if schedule.after(0) is None:
        raise QueryError("the time that timer:at names never comes", *position)
    return schedule


def _values(name: str, part: Part) -> list[int]:
    allowed = _FIELDS[name]
    if (name, part[0].lower()) == ("weekdays", "last"):
        return [allowed[-1]]
    if part[-1].type == "NAME":
        raise QueryError(f"'{part[-1]}' cannot stand in the {name} of timer:at", *at(part[-1]))
    if part[0] == "*":
        step = whole(part[-1]) if len(part) > 1 else 1
        return [value for value in allowed if step and value % step == 0]
    low, high = whole(part[0]), whole(part[-1])
    if not allowed[0] <= low <= high <= allowed[-1]:
        raise QueryError(f"the {name} of timer:at run from {allowed[0]} to {allowed[-1]}", *at(part[0]))
    return list(range(low, high + 1))
