"""What EPL's operators do to values: Java's arithmetic, SQL's nulls, and checks in place of declared types.

Generated code calls these by name.
"""

import math
import operator
from collections.abc import Callable, Hashable
from typing import Any

import msgspec

from schemas.limits import MAX_KEY_BYTES
from schemas.partitioner import key_bytes

MIN_LONG = -(1 << 63)
MAX_LONG = (1 << 63) - 1
MAX_RANKED_CHARS = 1024
SHORT_KEY_CHARS = MAX_KEY_BYTES // 4  # text this short fits a key in any script
ORDERED_TYPES = (int, str, float)

KINDS = {int: "a number", float: "a number", str: "text", bool: "a boolean", list: "an array", dict: "an object"}
_NUMBERS = (int, float)
_sorted_json = msgspec.json.Encoder(order="sorted").encode

Binary = Callable[[Any, Any], Any]


class BadValue(Exception):
    """A statement cannot be applied to an event. That row is lost, and reported."""


def shown(value: Any) -> str:
    return f"{KINDS[type(value)]} ({msgspec.json.encode(value)[:60].decode(errors='ignore')})"


def number(value: Any) -> Any:
    if type(value) is int or type(value) is float or value is None:
        return value
    raise BadValue(f"expected a number, but found {shown(value)}")


def ordered(value: Any) -> Any:
    """A value that min and max can keep."""
    if type(value) is not str:
        return number(value)
    if len(value) > MAX_RANKED_CHARS:
        raise BadValue(f"min and max take text of up to {MAX_RANKED_CHARS} characters")
    return value


def wrapped(value: Any) -> Any:
    """Integers overflow as Java's longs do."""
    return (value - MIN_LONG) % (1 << 64) + MIN_LONG if type(value) is int else value


def _arithmetic(apply: Binary) -> Binary:
    def checked(left: Any, right: Any) -> Any:
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            result = apply(left, right)
            return result if MIN_LONG <= result <= MAX_LONG else wrapped(result)
        number(left)
        number(right)
        return None

    return checked


def _quotient(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: Any, right: Any) -> Any:
    if type(left) is float or type(right) is float:
        return math.fmod(left, right) if right and math.isfinite(left) else math.nan
    if not right:
        raise BadValue("an integer % 0")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _comparison(apply: Binary, kinds: tuple[type, ...]) -> Binary:
    def checked(left: Any, right: Any) -> Any:
        kind = type(left)
        if (kind is type(right) and kind in kinds) or (kind in _NUMBERS and type(right) in _NUMBERS):
            return apply(left, right)
        if left is None or right is None:
            return None
        raise BadValue(f"cannot compare {shown(left)} with {shown(right)}")

    return checked


add = _arithmetic(operator.add)
subtract = _arithmetic(operator.sub)
multiply = _arithmetic(operator.mul)
divide = _arithmetic(_quotient)
modulo = _arithmetic(_remainder)
equal = _comparison(operator.eq, (str, int, float, bool, list, dict))
unequal = _comparison(operator.ne, (str, int, float, bool, list, dict))
less = _comparison(operator.lt, ORDERED_TYPES)
at_most = _comparison(operator.le, ORDERED_TYPES)
greater = _comparison(operator.gt, ORDERED_TYPES)
at_least = _comparison(operator.ge, ORDERED_TYPES)


def negative(value: Any) -> Any:
    return multiply(value, -1)


def boolean(value: Any) -> Any:
    if value is None or type(value) is bool:
        return value
    raise BadValue(f"expected a boolean, but found {shown(value)}")


def negation(value: Any) -> bool | None:
    return None if boolean(value) is None else not value


def conjunction(*values: Any) -> bool | None:
    checked = [boolean(value) for value in values]
    return False if False in checked else None if None in checked else True


def disjunction(*values: Any) -> bool | None:
    return negation(conjunction(*map(negation, values)))


def same(left: Any, right: Any) -> bool:
    return left is right or equal(left, right) is True


def among(value: Any, *options: Any) -> bool | None:
    """An array among the options stands for its elements."""
    found: bool | None = False
    for option in options:
        is_it = among(value, *option) if type(option) is list and type(value) is not list else equal(value, option)
        if is_it:
            return True
        if is_it is None:
            found = None
    return None if value is None else found


def between(value: Any, one: Any, other: Any) -> bool:
    if value is None or one is None or other is None:
        return False
    low, high = (one, other) if at_most(one, other) else (other, one)
    return bool(at_most(low, value) and at_most(value, high))


def in_range(value: Any, one: Any, other: Any, with_low: bool, with_high: bool, wanted: bool) -> bool:
    if not between(value, one, other):
        return not wanted and value is not None
    return (with_low if value == min(one, other) else with_high or value != max(one, other)) == wanted


def outside(value: Any, one: Any, other: Any) -> bool:
    """`not between`, which is false for a null value but true for a null bound."""
    return value is not None and not between(value, one, other)


def widened(value: Any) -> Any:
    return float(value) if type(value) is int else value


def coalesce(*values: Any) -> Any:
    for value in values:
        if value is not None:
            return value
    return None


def _chosen(choose: Callable[[list[Any]], Any], values: tuple[Any, ...]) -> Any:
    if None in values:
        return None
    found = choose([number(value) for value in values])
    return float(found) if float in map(type, values) else found


def least(*values: Any) -> Any:
    return _chosen(min, values)


def greatest(*values: Any) -> Any:
    return _chosen(max, values)


def member(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if type(value) is dict else None
        else:
            value = value[step] if type(value) is list and step < len(value) else None
    return value


def carries(value: Any, *path: str | int) -> bool:
    """Whether the path leads anywhere, if only to null."""
    holder, last = member(value, *path[:-1]), path[-1]
    if isinstance(last, str):
        return type(holder) is dict and last in holder
    return type(holder) is list and last < len(holder)


def fields_of(value: Any) -> Any:
    """What `name.*` selects."""
    if value is not None and type(value) is not dict:
        raise BadValue(f"expected an object, but found {shown(value)}")
    return value or {}


def only_one(name: str, *values: Any) -> Any:
    """An unqualified name in a join: the value of the stream whose event has it."""
    found = None
    for value in values:
        if value is not None:
            if found is not None and found != value:
                raise BadValue(f"'{name}' is ambiguous, as several of the joined events have it; qualify it")
            found = value
    return found


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() and MIN_LONG <= value <= MAX_LONG else value


def to_key(value: Any) -> Hashable:
    """A value as a key for dictionaries and disk. Booleans and containers become their JSON, in bytes."""
    kind = type(value)
    if kind is int or value is None or (kind is float and value == value):
        return _whole(value)  # type: ignore[no-any-return]
    if kind is str:
        if len(value) <= SHORT_KEY_CHARS or len(value.encode()) <= MAX_KEY_BYTES:
            return value  # type: ignore[no-any-return]
    elif len(key := _sorted_json(value)) <= MAX_KEY_BYTES:
        return key
    raise BadValue(f"a key may have up to {MAX_KEY_BYTES} bytes")


def from_key(key: Any) -> Any:
    return msgspec.json.decode(key) if type(key) is bytes else key


def group_key(*values: Any) -> Hashable:
    return to_key([_whole(value) for value in values])


def join_key(*values: Any) -> Hashable:
    return None if None in values else group_key(*values)


def record_key(key: Any) -> bytes:
    return key if type(key) is bytes else key_bytes(key)
