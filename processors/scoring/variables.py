"""From an event to the values of an app's variables."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from processors.expressions.code import Code, Function
from processors.expressions.values import MAX_LONG, MIN_LONG, BadValue
from processors.scoring.formulas import names_in, read_formula
from processors.scoring.paths import Rule, TooCostly, compile_path, parse_path
from processors.scoring.paths.running import MAX_RUN_STEPS, Allowance, spend
from schemas.activity import as_text
from schemas.errors import Refusal
from schemas.events import Event
from schemas.scoring import Variable

Extractor = Callable[[Event, str], dict[str, Any]]
Conversion = Callable[[Any], Any]  # gives None for a value that the type cannot take

_DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,30}(\.[0-9]{0,30})?|(\.[0-9]{1,30}))([eE][-+]?[0-9]{1,3})?")
_SAMPLES = {"numerical": (7.5,), "categorical": ("text", 7.5, True)}
_CHARS_PER_STEP = 16


def _numerical(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if kind is int or kind is bool:
        return int(value) if MIN_LONG <= value <= MAX_LONG else float(value)
    if kind is str and (decimal := _DECIMAL.fullmatch(value)):
        return _numerical(float(value) if any(decimal.groups()) else int(value))
    return None


def _categorical(value: Any) -> Any:
    kind = type(value)
    return value if kind is str or kind is int or kind is bool or (kind is float and math.isfinite(value)) else None


_CONVERSIONS: dict[str, Conversion] = {"numerical": _numerical, "categorical": _categorical}


class _Plain(NamedTuple):
    name: str
    rule: Rule
    definite: bool
    convert: Conversion
    default: Any


class _Member(NamedTuple):
    name: str
    rule: Rule
    definite: bool
    category: str
    value: Any


class _Transformed(NamedTuple):
    name: str
    source: str
    needs_source: bool  # a category that the event lacks does not exist, while a missing value is null
    formula: Function
    convert: Conversion
    default: Any


class _Rules(NamedTuple):
    """Those of one event type."""

    plain: list[_Plain]
    members: list[_Member]
    transformed: list[_Transformed]


def compile_variables(variables: Mapping[str, Variable]) -> Extractor:
    """The result takes an event and its type, and leaves out the variables that have no value there.

    It raises a `Refusal` if the rules together take too many steps on that event.
    """
    compiled = {}
    for name, variable in sorted(variables.items(), key=lambda entry: entry[1].path is None):
        with _naming(name):
            compiled[name] = _compiled(name, variable, variables)

    def rules_of(event_type: str | None) -> _Rules:
        applying = [rule for name, rule in compiled.items() if types[name] in (None, event_type)]
        return _Rules(
            [rule for rule in applying if isinstance(rule, _Plain)],
            [rule for rule in applying if isinstance(rule, _Member)],
            [rule for rule in applying if isinstance(rule, _Transformed) and types[rule.source] in (None, event_type)],
        )

    types = {name: _event_type(variable) for name, variable in variables.items()}
    by_type = {event_type: rules_of(event_type) for event_type in {None, *types.values()}}
    of_any_type = by_type[None]

    def extract(event: Event, event_type: str) -> dict[str, Any]:
        plain, members, transformed = by_type.get(as_text(event_type), of_any_type)
        values: dict[str, Any] = {}
        allowance = [MAX_RUN_STEPS]
        try:
            for name, rule, definite, convert, default in plain:
                found = rule(event) if definite else next(iter(rule(event, allowance)), None)
                if (value := convert(found)) is not None or (value := default) is not None:
                    values[name] = value
            lists: dict[Rule, set[str]] = {}
            for name, rule, definite, category, value in members:
                if rule not in lists:
                    lists[rule] = _categories(rule(event) if definite else rule(event, allowance), allowance)
                if category in lists[rule]:
                    values[name] = value
            for name, source, needs_source, formula, convert, default in transformed:
                if needs_source and source not in values:
                    continue
                if (value := convert(_applied(formula, values, source, allowance))) is not None:
                    values[name] = value
                elif default is not None:
                    values[name] = default
        except TooCostly:
            raise Refusal(f"variable '{name}': the rules take more than {MAX_RUN_STEPS:,} steps on the event") from None
        return values

    return extract


def _categories(found: Any, allowance: Allowance) -> set[str]:
    listed = found if type(found) is list else [found]
    spend(allowance, 4 * len(listed))
    return {as_text(value) for value in listed if _categorical(value) is not None}


def _applied(formula: Function, values: dict[str, Any], source: str, allowance: Allowance) -> Any:
    if type(text := values.get(source)) is str:
        spend(allowance, len(text) // _CHARS_PER_STEP)
    try:
        return formula(values)
    except BadValue:
        return None


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"variable '{name}': {refusal}") from None


def _event_type(variable: Variable) -> str | None:
    return None if variable.event_type is None else as_text(variable.event_type)


def _compiled(name: str, variable: Variable, variables: Mapping[str, Variable]) -> _Plain | _Member | _Transformed:
    if (variable.path is None) == (variable.expression is None):
        raise Refusal("it takes either a `path` or an `expression`")
    convert = _CONVERSIONS[variable.type]
    if (default := convert(variable.default)) is None and variable.default is not None:
        raise Refusal(f"its default {variable.default!r} is not {variable.type}")
    if variable.path is None:
        source, formula = _transformation(variable, variables)
        return _Transformed(name, source, variables[source].category is not None, formula, convert, default)
    rule, definite = compile_path(variable.path), parse_path(variable.path).definite
    if variable.category is None:
        return _Plain(name, rule, definite, convert, default)
    value = 1 if variable.type == "numerical" else variable.category
    return _Member(name, rule, definite, as_text(variable.category), value)


def _transformation(variable: Variable, variables: Mapping[str, Variable]) -> tuple[str, Function]:
    if variable.category is not None:
        raise Refusal("a `category` goes with a `path`")
    expr = read_formula(variable.expression or "", variables)
    source, *others = names_in(expr) or {""}
    if others or not source or variables[source].path is None:
        raise Refusal("its expression must use exactly one variable, and that one must have a `path`")
    if len({_event_type(variable), _event_type(variables[source])} - {None}) > 1:
        raise Refusal(f"it would never exist, as '{source}' belongs to another event type")
    code = Code()
    formula = code.function("e0", [f"return {code.value(expr)}"])
    faults = []
    for sample in _SAMPLES[variables[source].type]:
        try:
            result = formula({source: sample})
        except BadValue as fault:
            faults.append(str(fault))
            continue
        if variable.type == "categorical" or type(result) is not str or result == sample:
            return source, formula
        faults.append("it gives text, which needs `type: categorical`")
    raise Refusal(f"its expression does not work on a {variables[source].type} '{source}': {faults[0]}")
