"""Refuses scoring entries that could not run, or that would let a profile outgrow its record."""

import math
import re
from graphlib import CycleError

import msgspec

from processors.expressions.summaries import SUMMARIES
from processors.scoring.dictionaries import bounds
from processors.scoring.formulas import names_in, read_formula
from processors.scoring.models import load_model
from processors.scoring.program import compile_program, derived_formulas
from processors.scoring.variables import compile_variables
from processors.scoring.windows import COUNT_WINDOWS, TIME_WINDOWS, Span
from schemas.errors import Refusal, naming
from schemas.limits import (
    MAX_FORMULA_CHARS,
    MAX_KEPT_CHARS,
    MAX_ONNX_BYTES,
    MAX_PROFILE_BYTES,
    MAX_SCORING_ENTRIES,
    MAX_TIME_MS,
    MAX_WINDOW_PARTS,
    NAME_PATTERN,
)
from schemas.scoring import KINDS, Aggregate, Dictionary, Model, Scoring, Window

_AGGREGATE_NAME = r"[a-zA-Z_$][a-zA-Z_$0-9]{0,127}"
_NAMES = {"aggregates": _AGGREGATE_NAME, "variables": r"[^`\x00-\x1f\x7f]{1,256}"}
_NUMERIC = ("sum", "min", "max")
_PART_BYTES = 48  # a pane or an event without text, at the worst


def check_scoring(scoring: Scoring, before: Scoring) -> None:
    """`before` has passed, so its models need no loading."""
    _check_names(scoring)
    texts = [each.expression or "" for each in scoring.aggregates.values()]
    length = sum(map(len, texts)) + sum(len(each.expression) for each in scoring.triggers.values())
    _require(
        length <= MAX_FORMULA_CHARS,
        f"derived aggregates and triggers have {length} characters together; the limit is {MAX_FORMULA_CHARS}",
    )
    compile_variables(scoring.variables)
    for name, dictionary in scoring.dictionaries.items():
        with naming("dictionary", name):
            _check_dictionary(dictionary)
    for name, aggregate in scoring.aggregates.items():
        with naming("aggregate", name):
            _check_aggregate(aggregate, scoring)
    offline = _offline(scoring)
    live = (scoring.aggregates.keys() | scoring.variables.keys()) - offline
    for name, trigger in scoring.triggers.items():
        with naming("trigger", name):
            read_formula(trigger.expression, live)
    for name, model in scoring.models.items():
        with naming("model", name):
            _check_model(model, before.models.get(name), scoring, live)
    size = sum(_worst_bytes(each, scoring) for each in scoring.aggregates.values() if each.keeps_state)
    _require(
        size <= MAX_PROFILE_BYTES,
        f"a profile could grow to {size} bytes; the limit is {MAX_PROFILE_BYTES}. Use fewer or coarser windows",
    )
    _rehearse(scoring)


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


def _check_names(scoring: Scoring) -> None:
    fields = msgspec.structs.astuple(scoring.fields)
    _require(all(fields) and len(set(fields)) == len(fields), "user, time, type and client need a field each")
    for kind in KINDS:
        entries, pattern = getattr(scoring, kind), _NAMES.get(kind, NAME_PATTERN)
        _require(len(entries) <= MAX_SCORING_ENTRIES, f"an app may have {MAX_SCORING_ENTRIES} {kind}")
        for name, entry in entries.items():
            _require(re.fullmatch(pattern, name), f"the names of {kind} match {pattern}, and {name[:300]!r} does not")
            try:
                msgspec.msgpack.encode((name, entry))
            except (OverflowError, UnicodeError):
                raise Refusal(f"{name!r} holds an integer of more than 64 bits, or text that is not UTF-8") from None
    for name in scoring.aggregates.keys() & scoring.variables.keys():
        raise Refusal(f"'{name}' is the name of both a variable and an aggregate")


def _check_dictionary(dictionary: Dictionary) -> None:
    intervals = sum(not entry.values for entry in dictionary.labels)
    _require(intervals <= MAX_SCORING_ENTRIES, f"it may have {MAX_SCORING_ENTRIES} intervals")
    for entry in dictionary.labels:
        _require(len(str(entry.label)) <= MAX_KEPT_CHARS, f"a label may have {MAX_KEPT_CHARS} characters")
        is_interval = (entry.min, entry.max) != (None, None)
        _require(bool(entry.values) != is_interval, f"label {entry.label!r} needs either `values`, or `min` or `max`")
        low, high = bounds(entry)
        _require(low <= high, f"label {entry.label!r} has a `min` above its `max`")


def _check_aggregate(aggregate: Aggregate, scoring: Scoring) -> None:
    kind, variable, dictionary = aggregate.type, aggregate.variable, aggregate.dictionary
    _require((aggregate.expression is not None) == (kind == "derived"), "`expression` goes with the type derived")
    _require(kind in SUMMARIES or aggregate.window == Window(), f"the type {kind} has no window")
    _require(variable is None or variable in scoring.variables, f"there is no variable '{variable}'")
    _require(dictionary is None or dictionary in scoring.dictionaries, f"there is no dictionary '{dictionary}'")
    _require(type(aggregate.default) is not float or math.isfinite(aggregate.default), "its default is not finite")
    if kind in ("derived", "external"):
        unused = variable, aggregate.event_type, aggregate.label
        _require(unused == (None, None, None), f"the type {kind} has no variable, event_type or label")
        _require((dictionary is not None) == (kind == "external"), "external needs a dictionary, and derived has none")
        if aggregate.expression is not None:
            read_formula(aggregate.expression, scoring.aggregates.keys() | scoring.variables.keys())
        return
    _require(variable is not None or (kind in ("count", "exists") and dictionary is None), "it needs a variable")
    if aggregate.label is not None:
        labels = [] if dictionary is None else [entry.label for entry in scoring.dictionaries[dictionary].labels]
        _require(aggregate.label in labels, f"it needs a dictionary that has the label {aggregate.label!r}")
    _require(kind not in _NUMERIC or _takes_numbers(aggregate, scoring), f"{kind} needs numerical values")
    _check_window(aggregate.window)


def _takes_numbers(aggregate: Aggregate, scoring: Scoring) -> bool:
    if aggregate.dictionary is not None and aggregate.label is None:
        return all(type(entry.label) in (int, float) for entry in scoring.dictionaries[aggregate.dictionary].labels)
    return aggregate.variable is not None and scoring.variables[aggregate.variable].type == "numerical"


def _check_window(window: Window) -> None:
    sized, sliding = window.type in (*TIME_WINDOWS, *COUNT_WINDOWS), window.type.startswith("sliding")
    _require((window.size is not None) == sized, f"a {window.type} window {'needs a' if sized else 'has no'} size")
    _require(
        (window.shift is not None) == sliding, f"a {window.type} window {'needs a' if sliding else 'has no'} shift"
    )
    if window.size is None:
        return
    most = MAX_TIME_MS if window.type in TIME_WINDOWS else MAX_WINDOW_PARTS
    _require(0 < window.size <= most, f"the size of a {window.type} window lies between 1 and {most}")
    _require(window.shift is None or 0 < window.shift <= window.size, "the shift lies between 1 and the size")
    _require(
        Span.of(window).panes <= MAX_WINDOW_PARTS,
        f"the size may be {MAX_WINDOW_PARTS} times the greatest common divisor of size and shift",
    )


def _offline(scoring: Scoring) -> set[str]:
    """The aggregates that only the training table has."""
    found = {name for name, each in scoring.aggregates.items() if each.window.type == "target"}
    try:
        formulas = derived_formulas(scoring)
    except CycleError as error:
        raise Refusal(f"derived aggregates use each other in a circle: {', '.join(error.args[1])}") from None
    for name, formula in formulas.items():
        if not found.isdisjoint(names_in(formula)):
            found.add(name)
    return found


def _check_model(model: Model, old: Model | None, scoring: Scoring, live: set[str]) -> None:
    _require(len(model.inputs) <= MAX_SCORING_ENTRIES, f"it may have {MAX_SCORING_ENTRIES} inputs")
    for name in model.inputs:
        _require(name in live, f"its input '{name}' is neither a variable nor an aggregate outside the target window")
    for group in model.triggers:
        _require(group, "a group of triggers is empty")
        for name in group:
            _require(name in scoring.triggers, f"there is no trigger '{name}'")
    _require(0 <= (model.value or 0) < math.inf and 0 <= model.weight < math.inf, "value and weight are 0 or more")
    if target := model.target:
        aggregate = scoring.aggregates.get(target.aggregate)
        _require(aggregate, f"its target '{target.aggregate}' is not an aggregate")
        _require(0 <= target.start <= MAX_TIME_MS, f"its target's start lies between 0 and {MAX_TIME_MS}")
        _require(0 < target.length <= MAX_TIME_MS, f"its target's length lies between 1 and {MAX_TIME_MS}")
    if model.logistic is None and model.onnx is None:
        _require(not model.used, "it needs `logistic` or `onnx`, or else `used: false`")
        return
    _require(model.logistic is None or model.onnx is None, "it has both `logistic` and `onnx`")
    _require(len(model.onnx or b"") <= MAX_ONNX_BYTES, f"an ONNX model may have {MAX_ONNX_BYTES} bytes")
    if old is None or (old.inputs, old.logistic, old.onnx) != (model.inputs, model.logistic, model.onnx):
        load_model(model)


def _worst_bytes(aggregate: Aggregate, scoring: Scoring) -> int:
    parts = aggregate.window.size or 1
    if aggregate.window.type in TIME_WINDOWS:
        span = Span.of(aggregate.window)
        parts = span.panes + span.panes_ahead + 1
    keeps_text = aggregate.type == "last" and not _takes_numbers(aggregate, scoring)
    return parts * (_PART_BYTES + keeps_text * 4 * MAX_KEPT_CHARS)


def _rehearse(scoring: Scoring) -> None:
    """Finds the mistakes of type that every event would meet. A categorical value may be anything, so it is null."""
    try:
        program = compile_program(scoring, dict.fromkeys(scoring.aggregates, 0))
    except (RecursionError, MemoryError, SyntaxError):  # how Python's compiler refuses too long a chain
        raise Refusal("an expression is too deeply nested; move a part of it into a derived aggregate") from None
    values: dict[str, object] = {name: 1.0 for name, each in scoring.variables.items() if each.type == "numerical"}
    for name, each in scoring.aggregates.items():
        if each.type == "exists":
            values[name] = True
        elif each.type == "count" or (each.type in SUMMARIES and _takes_numbers(each, scoring)):
            values[name] = 1.0
    faults: list[str] = []
    program.judge(values, "", faults)
    _require(not faults, "; ".join(faults))
