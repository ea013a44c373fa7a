"""The Java methods that a statement may call. An instance method's name starts with a dot."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from processors.expressions import java_text as text
from processors.expressions import values
from processors.expressions.java_numbers import floating, parse_float, parse_integer, rounded, whole
from processors.expressions.regexes import compiled
from processors.expressions.text import text_of
from processors.expressions.values import MAX_LONG, MIN_LONG, BadValue, shown
from schemas.errors import Refusal

# The letters of a signature: the types that each admits, and its description.
PARAMETERS: dict[str, tuple[tuple[type, ...], str]] = {
    "s": ((str,), "text"),
    "r": ((str,), "a regular expression"),
    "i": ((int,), "an integer"),
    "n": ((int, float), "a number"),
    "a": ((list,), "an array"),
    "c": ((list, dict), "an array or an object"),
    "o": ((str, int, float, bool, list, dict, type(None)), "any value"),
}


@dataclass(frozen=True)
class Method:
    takes: str  # a letter for each parameter, from the object on
    gives: type | None  # None if that depends on the values
    apply: Callable[..., Any]
    optional: int = 0  # how many of the last parameters


def _get(container: Any, key: Any) -> Any:
    return values.member(container, key) if type(key) is str or (type(key) is int and key >= 0) else None


def _floating(name: str, numpy_name: str = "", takes: str = "n") -> Method:
    return Method(takes, float, floating(getattr(math, name), numpy_name or name))


def _nan_or(choose: Callable[..., Any]) -> Method:
    return Method("nn", None, lambda one, other: choose(one, other) if one == one and other == other else math.nan)


METHODS = {
    ".charAt": Method("si", str, lambda value, place: text.substring(value, place, place + 1)),
    ".compareTo": Method("ss", int, text.compare),
    ".concat": Method("ss", str, text.concat),
    ".contains": Method("ss", bool, operator.contains),
    ".countOf": Method("a", int, len),
    ".endsWith": Method("ss", bool, str.endswith),
    ".equals": Method("oo", bool, lambda one, other: type(one) is type(other) and one == other),
    ".equalsIgnoreCase": Method("so", bool, lambda one, other: type(other) is str and one.lower() == other.lower()),
    ".firstOf": Method("a", None, lambda items: items[0] if items else None),
    ".get": Method("co", None, _get),
    ".indexOf": Method("ssi", int, text.index_of, 1),
    ".isEmpty": Method("s", bool, operator.not_),
    ".lastIndexOf": Method("ssi", int, text.last_index_of, 1),
    ".lastOf": Method("a", None, lambda items: items[-1] if items else None),
    ".length": Method("s", int, text.length),
    ".matches": Method("sr", bool, lambda value, pattern: compiled(pattern).matches(value)),
    ".replace": Method("sss", str, text.replace),
    ".replaceAll": Method("srs", str, text.replace_matches),
    ".replaceFirst": Method("srs", str, lambda value, pattern, new: text.replace_matches(value, pattern, new, 1)),
    ".size": Method("c", int, len),
    ".split": Method("sri", list, text.split, 1),
    ".startsWith": Method("ssi", bool, text.starts_with, 1),
    ".substring": Method("sii", str, text.substring, 1),
    ".toLowerCase": Method("s", str, str.lower),
    ".toString": Method("o", str, text_of),
    ".toUpperCase": Method("s", str, str.upper),
    ".trim": Method("s", str, lambda value: value.strip(text.CONTROLS_AND_SPACE)),
    "Boolean.parseBoolean": Method("o", bool, lambda value: type(value) is str and value.lower() == "true"),
    "Double.parseDouble": Method("s", float, parse_float),
    "Integer.parseInt": Method("si", int, lambda value, radix=10: parse_integer(value, 32, radix), 1),
    "Long.parseLong": Method("si", int, lambda value, radix=10: parse_integer(value, 64, radix), 1),
    "Math.abs": Method("n", None, lambda value: values.wrapped(abs(value))),
    "Math.ceil": Method("n", float, whole(math.ceil)),
    "Math.floor": Method("n", float, whole(math.floor)),
    "Math.max": _nan_or(values.greatest),
    "Math.min": _nan_or(values.least),
    "Math.pow": _floating("pow", "power", "nn"),
    "Math.round": Method("n", int, rounded),
    "Math.signum": Method(
        "n", float, lambda value: math.copysign(1, value) if value > 0 or value < 0 else float(value)
    ),
    "Math.toDegrees": _floating("degrees"),
    "Math.toRadians": _floating("radians"),
    "Math.atan2": _floating("atan2", takes="nn"),
    "Math.hypot": _floating("hypot", takes="nn"),
    **{f"Math.{name}": _floating(name) for name in ("sqrt", "cbrt", "exp", "log", "log10")},
    **{f"Math.{name}": _floating(name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    "String.valueOf": Method("o", str, text_of),
}
CONSTANTS = {
    ("Math", "PI"): math.pi,
    ("Math", "E"): math.e,
    ("Integer", "MAX_VALUE"): (1 << 31) - 1,
    ("Integer", "MIN_VALUE"): -(1 << 31),
    ("Long", "MAX_VALUE"): MAX_LONG,
    ("Long", "MIN_VALUE"): MIN_LONG,
}
CLASSES = frozenset(name.partition(".")[0] for name in METHODS) - {""}


def checked(name: str) -> Callable[..., Any]:
    """The method as a statement calls it: a null or a throw gives null, and a value of another type is a fault."""
    method = METHODS[name]
    apply, admitted = method.apply, [PARAMETERS[letter][0] for letter in method.takes]
    on_object = name.startswith(".")

    def call(*args: Any) -> Any:
        for place, arg in enumerate(args):
            if type(arg) not in admitted[place]:
                if arg is None:
                    return None
                raise BadValue(f"{name.lstrip('.')} needs {PARAMETERS[method.takes[place]][1]}, but found {shown(arg)}")
        try:
            return None if on_object and args[0] is None else apply(*args)
        except (ValueError, Refusal):
            return None

    return call
