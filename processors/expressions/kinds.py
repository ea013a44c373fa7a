"""What literals and declared fields prove about a bound expression. All else is checked on each event."""

import dataclasses
from collections.abc import Mapping, Sequence

from processors.expressions.aggregates import EVER, RECIPES
from processors.expressions.java import METHODS, PARAMETERS
from processors.expressions.java_numbers import CASTS
from processors.expressions.tree import NULL, Expr

Kind = type | None  # None if it is not known
Declared = Sequence[Mapping[str, str]]  # for each side, the types of its declared fields

_NAMED = {"string": str, "integer": int, "float": float, "boolean": bool, "array": list, "object": dict}
_WORDS = {str: "text", int: "an integer", float: "a float", bool: "a boolean", list: "an array", dict: "an object"}
_NUMBERS = (int, float)
_ORDERED = (int, float, str)
_CONVERSIONS = {
    (str, "a number"): "; convert it with cast(x, double)",
    (int, "text"): "; convert it with cast(x, string)",
    (float, "text"): "; convert it with cast(x, string)",
    (float, "an integer"): "; convert it with cast(x, long)",
}


def check_types(expr: Expr, declared: Declared) -> Expr:
    """Refuses what would fail on every event. In the copy, integers become floats where branches have both."""
    return _typed(expr, declared)[0]


def check_condition(expr: Expr, declared: Declared, clause: str) -> None:
    _require(expr, _typed(expr, declared)[1], (bool,), f"{clause} needs", "a condition")


def _typed(expr: Expr, declared: Declared) -> tuple[Expr, Kind]:
    if expr.op == "field":
        side, path = expr.value
        return expr, _NAMED.get(declared[side].get(path[0], "")) if len(path) == 1 else None
    if expr.op == "event" and expr.spelling == "*" and len(declared) > 1:
        raise expr.mistake("in a join, say whose event is meant, as in last(alias.*)")
    typed = [_typed(arg, declared) for arg in expr.args]
    args, kinds = [arg for arg, _ in typed], [kind for _, kind in typed]
    kind = _result(expr, kinds)
    if branches := _branches(expr):
        found = {kinds[place] for place in branches if args[place] != NULL}
        if float in found and found <= {None, int, float}:
            for place in branches:
                if kinds[place] is not float and args[place] != NULL:
                    args[place] = Expr("widened", (args[place],), position=args[place].position)
            found -= {int}
        kind = kind or (found.pop() if len(found) == 1 else None)
    return dataclasses.replace(expr, args=tuple(args)), kind


def _branches(expr: Expr) -> Sequence[int]:
    """The places of the arguments that it gives as they are."""
    count = len(expr.args)
    if expr.op in ("case", "case of"):
        return [*range(1 + (expr.op == "case of"), count - 1, 2), count - 1]
    return range(count if expr.op in ("coalesce", "array") else 0)


def _result(expr: Expr, kinds: list[Kind]) -> Kind:
    def need(admitted: tuple[type, ...], wanted: str, places: Sequence[int] = range(len(kinds))) -> None:
        for place in places:
            _require(expr.args[place], kinds[place], admitted, f"{expr.op.replace('negative', '-')} needs", wanted)

    match expr.op:
        case "+" if str in kinds:
            raise expr.args[kinds.index(str)].mistake("+ adds numbers, but this is text; || joins text")
        case "+" | "-" | "*" | "/" | "%" | "negative" | "min" | "max":
            need(_NUMBERS, "a number")
            return float if float in kinds or expr.op == "/" else None if None in kinds else int
        case "||":
            need((str,), "text")
            return str
        case "and" | "or" | "not":
            need((bool,), "a condition")
        case "=" | "!=" | "is":
            _comparable(expr, kinds, [1])
        case "in":
            _comparable(expr, kinds, [place for place, kind in enumerate(kinds) if kind is not list])
        case "<" | "<=" | ">" | ">=" | "between" | "not between" | "range":
            need(_ORDERED, "a number or text", range(min(len(kinds), 3)))
            _comparable(expr, kinds, range(min(len(kinds), 3)))
        case "like" | "regexp":
            need(_ORDERED, "a number or text", [0])
            need((str,), "text", [1])
        case _:
            return _result_of_call(expr, kinds)
    return bool


def _result_of_call(expr: Expr, kinds: list[Kind]) -> Kind:
    match expr.op:
        case "case":
            for place in range(0, len(kinds) - 1, 2):
                _require(expr.args[place], kinds[place], (bool,), "when needs", "a condition")
        case "case of":
            _comparable(expr, kinds, range(1, len(kinds) - 1, 2))
        case "cast":
            return CASTS[expr.value][0]
        case "java":
            method = METHODS[expr.value]
            for arg, kind, letter in zip(expr.args, kinds, method.takes, strict=False):
                _require(arg, kind, PARAMETERS[letter][0], f"{expr.value.lstrip('.')} needs", PARAMETERS[letter][1])
            if method.gives or expr.value == ".get":
                return method.gives
            return float if float in kinds else None if None in kinds else int
        case "aggregate":
            return _result_of_aggregate(expr, kinds)
        case "now":
            return int
        case "event" | "row":
            return dict
    return _NAMED.get(expr.op)


def _result_of_aggregate(expr: Expr, kinds: list[Kind]) -> Kind:
    name = EVER.get(expr.value[0], expr.value[0])
    _require(expr.args[-1], kinds[-1], (bool,), f"the filter of {name} needs", "a condition")
    if name not in RECIPES:
        return None
    if RECIPES[name].takes == "number":
        _require(expr.args[0], kinds[0], _NUMBERS, f"{name} needs", "a number")
    elif RECIPES[name].takes in ("ordered", "pair"):
        _require(expr.args[0], kinds[0], _ORDERED, f"{name} needs", "a number or text")
    if name in ("sum", "min", "max", "first", "last", "minby", "maxby"):
        return kinds[-2]
    return {"count": int, "window": list}.get(name, float)


def _require(expr: Expr, kind: Kind, admitted: tuple[type, ...], who_needs: str, wanted: str) -> None:
    if kind and kind not in admitted:
        raise expr.mistake(f"{who_needs} {wanted}, but this is {_WORDS[kind]}{_CONVERSIONS.get((kind, wanted), '')}")


def _comparable(expr: Expr, kinds: list[Kind], places: Sequence[int]) -> None:
    """Of its first argument with those at the places."""
    for place in places:
        left, right = kinds[0], kinds[place]
        if left and right and left is not right and not (left in _NUMBERS and right in _NUMBERS):
            raise expr.args[place].mistake(f"cannot compare {_WORDS[left]} with {_WORDS[right]}; use cast on one")
