"""What the name in a call means."""

import dataclasses
from collections.abc import Iterable
from difflib import get_close_matches

from processors.expressions import plugins
from processors.expressions.aggregates import EVER, RECIPES
from processors.expressions.java import METHODS, PARAMETERS
from processors.expressions.java_numbers import CASTS
from processors.expressions.regexes import compiled
from processors.expressions.text import text_of
from processors.expressions.tree import TRUE, Expr, literal
from schemas.errors import QueryError, Refusal

MAX_PERCENTILES = 32

_ONLY_SOME_TAKE_ALL = "only count, first, last and window take *"
FILTERED = {"fmin": "min", "fmax": "max"}
_AGGREGATES = {*RECIPES, *EVER, *FILTERED, "percentiles"}
_OTHERS = ("cast", "coalesce", "nullable", "prev", "prior", "prevtail", "prevcount", "grouping", "grouping_id")
_OF_ESPER = (
    "instanceof",
    "typeof",
    "exists",
    "istream",
    "leaving",
    "nth",
    "sorted",
    "prevwindow",
    "any",
    "some",
    "all",
)
_OF_SQL = {
    **dict.fromkeys(("len", "length", "char_length"), "x.length()"),
    **dict.fromkeys(("substr", "substring"), "x.substring(begin, end)"),
    **dict.fromkeys(("ifnull", "nvl", "isnull"), "coalesce(x, y)"),
    **dict.fromkeys(("mean", "average"), "avg(x)"),
    **{"lower": "x.toLowerCase()", "upper": "x.toUpperCase()", "concat": "x || y", "now": "current_timestamp"},
    **{name.partition(".")[2].lower(): f"{name}(...)" for name in METHODS if name[0] != "."},
    **{name: f"x.{name}(...)" for name in ("trim", "replace", "split", "contains")},
}


def bind_call(call: Expr) -> Expr:
    """Its arguments are bound already."""
    name, distinct = call.value
    args = call.args
    built_in = name in (*_AGGREGATES, *_OTHERS)
    if is_aggregate(call):
        return _aggregate(call) if built_in else _plugged_in(call, plugins.AGGREGATES)
    if args and args[0].op == "*all":
        raise args[0].mistake(_ONLY_SOME_TAKE_ALL) if name in _functions() or "." in name else _unknown(call)
    if distinct:
        raise call.mistake("only an aggregate takes distinct")
    match name:
        case ".":
            return _member(args[0], args[1:])
        case "coalesce" | "min" | "max":
            if len(args) < 2:
                raise call.mistake(f"{name} takes two or more values")
            return Expr(name, args, position=call.position)
        case "nullable":
            if len(args) != 1 or args[0].op not in ("field", "any_field"):
                raise call.mistake("nullable takes one field")
            return args[0]
        case _ if "." in name:
            return _java(call)
        case _ if built_in:
            raise call.mistake(f"{name} cannot stand here")
        case _ if name in plugins.installed(plugins.FUNCTIONS):
            return _plugged_in(call, plugins.FUNCTIONS)
    raise _unknown(call)


def is_aggregate(call: Expr) -> bool:
    name = call.value[0]
    if name in _AGGREGATES:
        return not (name in ("min", "max") and len(call.args) > 1)
    return name not in _OTHERS and name in plugins.installed(plugins.AGGREGATES)


def cast_of(value: Expr, type_name: Expr) -> Expr:
    if (name := type_name.value.lower()) not in CASTS:
        hint = _suggestion(name, CASTS) or "; there are int, long, double, float, string and boolean"
        raise type_name.mistake(f"a cast to '{type_name.value}' is not supported{hint}")
    return Expr("cast", (value,), name, value.position, type_name.value)


def check_pattern(pattern: Expr) -> None:
    if pattern.op == "string":
        try:
            compiled(pattern.value)
        except Refusal as refusal:
            raise pattern.mistake(str(refusal)) from None


def _suggestion(name: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    close = get_close_matches(name.lower()[:100], sorted(by_lower), 1, 0.7)
    return f"; did you mean {by_lower[close[0]].lstrip('.')}?" if close else ""


def _functions() -> list[str]:
    return [*_AGGREGATES, *_OTHERS, *plugins.installed(plugins.FUNCTIONS), *plugins.installed(plugins.AGGREGATES)]


def _unknown(call: Expr) -> QueryError:
    name = call.value[0]
    if name in _OF_ESPER:
        return call.mistake(f"the function {name} is not supported")
    hint = f"; did you mean {_OF_SQL[name]}?" if name in _OF_SQL else _suggestion(name, _functions())
    return call.mistake(f"the function '{name}' is neither built in nor installed here{hint}")


def _java(call: Expr) -> Expr:
    name = call.value[0].removeprefix("java.lang.")
    if name not in METHODS:
        hint = _suggestion(name, (each for each in METHODS if (each[0] == ".") == (name[0] == ".")))
        raise call.mistake(f"the method {name.lstrip('.')} is not supported{hint}")
    method = METHODS[name]
    if not len(method.takes) - method.optional <= len(call.args) <= len(method.takes):
        words = [PARAMETERS[letter][1] for letter in method.takes[name[0] == "." :]]
        if method.optional:
            words[-1] = f"optionally {words[-1]}"
        raise call.mistake(f"{name.lstrip('.')} takes {', '.join(words) or 'no arguments'}")
    if "r" in method.takes:
        check_pattern(call.args[1])
    return Expr("java", call.args, name, call.position)


def _member(owner: Expr, steps: tuple[Expr, ...]) -> Expr:
    path = tuple(step.value for step in steps)
    if owner.op == "aggregate" and EVER.get(owner.value[0], owner.value[0]) in ("first", "last", "minby", "maxby"):
        # It then keeps the one field, and not the whole event.
        *ranked, kept, condition = owner.args
        return dataclasses.replace(owner, args=(*ranked, _member(kept, steps), condition))
    if owner.op == "event" and isinstance(path[0], str):
        return Expr("field", value=(owner.value, path), position=owner.position)
    return Expr("member", (owner, *steps), position=owner.position)


def _plugged_in(call: Expr, group: str) -> Expr:
    try:
        plugins.check_arguments(group, call.value[0], len(call.args))
    except Refusal as refusal:
        raise call.mistake(str(refusal)) from None
    if group == plugins.FUNCTIONS:
        return Expr("plugin", call.args, call.value[0], call.position)
    _check_not_nested(call)
    return Expr("aggregate", (*call.args, TRUE), call.value, call.position)


def _check_not_nested(call: Expr) -> None:
    if any(arg.has_aggregate() for arg in call.args):
        raise call.mistake("an aggregate cannot stand inside another")


def _aggregate(call: Expr) -> Expr:
    _check_not_nested(call)
    name, distinct = FILTERED.get(call.value[0], call.value[0]), call.value[1]
    kind = EVER.get(name, name)
    takes_event = kind in ("first", "last", "window")
    value, *rest = call.args or (Expr("*all", position=call.position),)
    if value.op == "*all":
        if not call.args and not takes_event:
            raise call.mistake(f"{name} takes a value")
        if not takes_event and (kind != "count" or distinct):
            raise value.mistake("count(distinct ...) takes a value" if kind == "count" else _ONLY_SOME_TAKE_ALL)
        value = Expr("event", value=0, position=value.position, spelling="*") if takes_event else literal(1)
    values: tuple[Expr, ...] = (value,)
    settings: tuple[float, ...] = ()
    percents: dict[str, float] = {}
    match kind:
        case "first" | "last":
            settings = (rest.pop(0).value if rest and rest[0].op == "integer" else 0,)
        case "minby" | "maxby":
            if len(sides := value.sides() or {0}) > 1:
                raise value.mistake(f"{name} takes a value of one stream; qualify its fields")
            values += (Expr("event", value=sides.pop()),)
        case "rate":
            if value.op not in ("integer", "float") or not 0.001 <= value.value <= 1e9:
                raise value.mistake("rate takes a period, or a number of seconds")
            values, settings = (literal(1),), (round(value.value * 1000),)
        case "percentile" | "percentiles":
            percents = _percents(call, rest.pop(0) if rest else call)
    if len(rest) > 1:
        raise rest[1].mistake(f"{name} takes nothing after its condition")
    args = (*values, rest[0] if rest else TRUE)
    if not percents:
        return Expr("aggregate", args, (name, distinct, *settings), call.position)
    each = tuple(Expr("aggregate", args, ("percentile", distinct, at), call.position) for at in percents.values())
    return each[0] if kind == "percentile" else Expr("row", each, tuple(percents), call.position)


def _percents(call: Expr, given: Expr) -> dict[str, float]:
    several = call.value[0] == "percentiles"
    numbers = (given.args if given.op == "array" else ()) if several else (given,)
    if not numbers or not all(each.op in ("integer", "float") and 0 <= each.value <= 100 for each in numbers):
        example = "percentiles(x, {50, 90})" if several else "percentile(x, 90)"
        raise given.mistake(f"a percentile is a number from 0 to 100, as in {example}")
    if len(numbers) > MAX_PERCENTILES:
        raise given.mistake(f"percentiles takes up to {MAX_PERCENTILES} numbers")
    return {text_of(each.value): each.value for each in numbers}
