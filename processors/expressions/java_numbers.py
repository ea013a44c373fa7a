"""Java's numbers: parsing, casts and Math. Where Java throws, these raise `ValueError`."""

import math
import re
from collections.abc import Callable
from typing import Any

from processors.expressions.java_text import CONTROLS_AND_SPACE
from processors.expressions.text import text_of
from processors.expressions.values import BadValue, shown

_INTEGER = re.compile(r"[-+]?(?!0[xX])[^\W_]{1,100}")
_FLOAT = re.compile(r"([-+]?(?:NaN|Infinity))|([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)[dDfF]?", re.ASCII)


def parse_integer(text: str, bits: int, radix: int = 10) -> int:
    if not 2 <= radix <= 36 or not _INTEGER.fullmatch(text):
        raise ValueError
    if (value := int(text, radix)) != _narrowed(value, bits):
        raise ValueError
    return value


def parse_float(text: str) -> float:
    if not (found := _FLOAT.fullmatch(text.strip(CONTROLS_AND_SPACE))):
        raise ValueError
    return float(found[1] or found[2])


def _narrowed(value: float, bits: int) -> int:
    """A float saturates, and an integer loses its high bits."""
    half = 1 << (bits - 1)
    if isinstance(value, float):
        return int(min(max(value, -half), half - 1)) if value == value else 0
    return (value + half) % (2 * half) - half


def rounded(value: float) -> int:
    if isinstance(value, float) and math.isfinite(value):
        value = float(math.floor(value) + (value - math.floor(value) >= 0.5))
    return _narrowed(value, 64)


def floating(exact: Callable[..., float], numpy_name: str) -> Callable[..., float]:
    """Python raises where Java gives NaN or an infinity, as NumPy does."""

    def apply(*values: float) -> float:
        try:
            return float(exact(*values))
        except (ValueError, OverflowError):
            import numpy  # which would add a tenth of a second to every start

            with numpy.errstate(all="ignore"):
                return float(getattr(numpy, numpy_name)(*map(float, values)))

    return apply


def whole(choose: Callable[[float], int]) -> Callable[[float], float]:
    """Java keeps NaN, the infinities and the sign of zero."""
    return lambda value: math.copysign(choose(value), value) if math.isfinite(value) else value


def _single(value: float) -> float:
    """The nearest 32-bit float, as the number that Java prints for it."""
    import numpy

    with numpy.errstate(all="ignore"):
        return float(str(numpy.float32(value)))


def _cast(name: str, parse: Callable[[str], Any], convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def cast(value: Any) -> Any:
        if type(value) is not str:
            return convert(value) if type(value) is int or type(value) is float else None
        try:
            return parse(value.strip(CONTROLS_AND_SPACE))
        except ValueError:
            raise BadValue(f"cannot cast {shown(value)} to {name}") from None

    return cast


def _parse_long(text: str) -> int:
    return parse_integer(text[:-1] if text.endswith(("L", "l")) else text, 64)


_text_to_boolean = _cast("boolean", lambda text: bool(("false", "true").index(text.lower())), lambda _: None)
_to_int = _cast("int", lambda text: parse_integer(text, 32), lambda value: _narrowed(value, 32))

# By the name of a type: what the cast gives, and how.
CASTS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "int": (int, _to_int),
    "integer": (int, _to_int),
    "long": (int, _cast("long", _parse_long, lambda value: _narrowed(value, 64))),
    "double": (float, _cast("double", parse_float, float)),
    "float": (float, _cast("float", lambda text: _single(parse_float(text)), _single)),
    "string": (str, lambda value: None if value is None else text_of(value)),
    "boolean": (bool, lambda value: value if type(value) is bool else _text_to_boolean(value)),
}
CASTS["bool"] = CASTS["boolean"]
