"""EPL's operators on text, and values as text. Generated code calls these by name."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from processors.expressions.values import BadValue, number, shown
from schemas.limits import MAX_ROW_BYTES

MAX_PATTERN_CHARS = 8192
MAX_MATCH_WORK = 1 << 28  # characters that one use of a pattern may have to read, at the worst


def concatenation(*values: Any) -> str | None:
    for value in values:
        if value is not None and type(value) is not str:
            raise BadValue(f"|| joins text, but found {shown(value)}")
    if None in values:
        return None
    check_length(sum(map(len, values)), "||")
    return "".join(values)


def check_length(chars: int, maker: str) -> None:
    if chars > MAX_ROW_BYTES:
        raise BadValue(f"{maker} gives more than {MAX_ROW_BYTES} characters")


def text_of(value: Any) -> str:
    """As Java prints it. Arrays and objects become JSON."""
    if type(value) is not float:
        text = value if type(value) is str else msgspec.json.encode(value).decode()
        check_length(len(text), "turning a value into text")
        return text
    if 1e-3 <= abs(value) < 1e7 or not value:
        return repr(value)
    if not math.isfinite(value):
        return str(Decimal(value))
    digits, _, exponent = f"{Decimal(repr(value)).normalize():E}".partition("E")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"


def as_subject(value: Any) -> str:
    """What like and regexp match."""
    return value if type(value) is str else text_of(number(value))


def pattern_text(pattern: Any) -> str:
    if type(pattern) is not str:
        raise BadValue(f"a pattern is text, but found {shown(pattern)}")
    return pattern


@lru_cache(maxsize=1024)
def _like_pattern(pattern: str, escape: str) -> re.Pattern[str]:
    runs: list[list[str]] = [[]]
    chars = iter(pattern)
    for char in chars:
        if char == escape:
            runs[-1].append(re.escape(next(chars, char)))
        elif char == "%":
            runs.append([])
        else:
            runs[-1].append("." if char == "_" else re.escape(char))
    first, *rest = map("".join, runs)
    # The earliest match of an inner run is never wrong, so atomic groups rule out backtracking.
    inner = "".join(f"(?>.*?{run})" for run in rest[:-1])
    return re.compile(first + inner + (f".*{rest[-1]}" if rest else ""), re.DOTALL)


def like(value: Any, pattern: Any, escape: str = "\\") -> bool | None:
    if type(value) is not str or type(pattern) is not str:
        if value is None or pattern is None:
            return None
        value, pattern = as_subject(value), pattern_text(pattern)
    if len(pattern) > MAX_PATTERN_CHARS or len(value) * len(pattern) > MAX_MATCH_WORK:
        raise BadValue("the like pattern is too long for this text")
    return _like_pattern(pattern, escape).fullmatch(value) is not None
