"""What compiled rules call.

Nested descents and filters can ask for work that grows much faster than the event. So a run has an allowance of steps,
kept in a list of one number, which every loop draws on before it starts. It counts work and not time, so that a replay
gives the same outcome.
"""

from typing import Any

from processors.expressions.linear_patterns import Pattern
from schemas.errors import Refusal

MAX_RUN_STEPS = 1_000_000
NOTHING = object()  # what a path gives where there is no value, as distinct from null
NUMBERS = (int, float)

_CHARS_PER_STEP = 256
_PATTERN_WORK_PER_STEP = 16  # characters times instructions

Allowance = list[int]


class TooCostly(Refusal):
    def __init__(self) -> None:
        super().__init__(f"the rule takes more than {MAX_RUN_STEPS:,} steps on this event")


def spend(allowance: Allowance, steps: int) -> None:
    allowance[0] -= steps
    if allowance[0] < 0:
        raise TooCostly


def containers(values: list[Any], allowance: Allowance, listed_objects: bool = True) -> list[Any]:
    """The arrays and objects among the values and within them, each before its contents.

    A filter reaches an object in an array through that array, so it asks for those to be left out.
    """
    found: list[Any] = []
    for value in values:
        if type(value) is dict or type(value) is list:
            _visit(value, True, found, allowance, listed_objects)
    return found


def _visit(value: Any, wanted: bool, found: list[Any], allowance: Allowance, listed_objects: bool) -> None:
    allowance[0] -= len(value) + 2
    if allowance[0] < 0:
        raise TooCostly
    if wanted:
        found.append(value)
    is_object = type(value) is dict
    for member in value.values() if is_object else value:
        if type(member) is dict:
            _visit(member, is_object or listed_objects, found, allowance, listed_objects)
        elif type(member) is list:
            _visit(member, True, found, allowance, listed_objects)


def equal(left: Any, right: Any, allowance: Allowance) -> bool:
    """As RFC 9535 has it: 30 is 30.0, but true is not 1."""
    kind = type(left)
    if kind is not type(right):
        return kind in NUMBERS and type(right) in NUMBERS and left == right
    if kind is str and len(left) > _CHARS_PER_STEP:
        spend(allowance, len(left) // _CHARS_PER_STEP)
    if kind is not list and kind is not dict:
        return left == right  # type: ignore[no-any-return]
    if len(left) != len(right):
        return False
    spend(allowance, 4 * len(left))
    if kind is list:
        return all(equal(one, other, allowance) for one, other in zip(left, right, strict=True))
    return all(equal(member, right.get(name, NOTHING), allowance) for name, member in left.items())


def less(left: Any, right: Any, allowance: Allowance) -> bool:
    if type(left) is str and type(right) is str:
        spend(allowance, len(left) // _CHARS_PER_STEP)
        return left < right
    return type(left) in NUMBERS and type(right) in NUMBERS and left < right


def matches(text: str, pattern: Pattern, allowance: Allowance) -> bool:
    allowance[0] -= len(text) * pattern.size // _PATTERN_WORK_PER_STEP
    if allowance[0] < 0:
        raise TooCostly
    return pattern.matches(text)
