"""An app's aggregates and triggers, as generated functions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from math import isfinite
from typing import Any

from processors.expressions.code import Code, Function, indented
from processors.expressions.summaries import SUMMARIES, Summary
from processors.expressions.tree import Expr
from processors.scoring import windows
from processors.scoring.dictionaries import compile_dictionary
from processors.scoring.formulas import names_in, read_formula
from processors.scoring.windows import CLOCK, COUNT_WINDOWS, TIME_WINDOWS, Span
from schemas.activity import as_text
from schemas.scoring import Aggregate, Scoring


@dataclass(frozen=True)
class Program:
    # (profile, variables, event type, event time, arrival time, order, slots that count): whether any did
    update: Function
    # (profile, user, time): the aggregates that do not depend on the event at hand
    recall: Function
    # (those values with the event's variables, event type, faults): adds the others, and gives the true triggers
    judge: Function


def derived_formulas(scoring: Scoring) -> dict[str, Expr]:
    """Each comes after those that it uses. Raises `graphlib.CycleError`."""
    known = scoring.aggregates.keys() | scoring.variables.keys()
    formulas = {
        name: read_formula(aggregate.expression, known)
        for name, aggregate in scoring.aggregates.items()
        if aggregate.expression is not None
    }
    uses = {name: names_in(formula) & formulas.keys() for name, formula in formulas.items()}
    return {name: formulas[name] for name in TopologicalSorter(uses).static_order()}


def compile_program(scoring: Scoring, slots: Mapping[str, int]) -> Program:
    """`slots` says where a profile keeps each stored aggregate."""
    writer = _Writer(scoring, slots)
    return Program(writer.update(), writer.recall(), writer.judge())


class _Writer:
    def __init__(self, scoring: Scoring, slots: Mapping[str, int]) -> None:
        self._scoring = scoring
        self._stored = [(name, slots[name], each) for name, each in scoring.aggregates.items() if each.keeps_state]
        self._code = Code()
        self._lookups = {name: f"label_{number}" for number, name in enumerate(scoring.dictionaries)}
        self._library: dict[str, Any] = vars(windows) | {"isfinite": isfinite}
        for name, dictionary in scoring.dictionaries.items():
            self._library[self._lookups[name]] = compile_dictionary(dictionary)
        for kind in {aggregate.type for _, _, aggregate in self._stored}:
            self._library[f"merge_{kind}"] = Code().function("a, b", [f"return {SUMMARIES[kind].merge}"])

    def update(self) -> Function:
        alike = defaultdict(list)  # the aggregates that take the same value from an event
        for _, slot, each in self._stored:
            alike[each.event_type, each.variable, each.dictionary, repr(each.label)].append((slot, each))
        lines = [f"clock = max(p.get({CLOCK}, 0), min(time, at))", "counted = False"]
        for group in alike.values():
            test, value = self._input(group[0][1])
            lines += [f"if {test}:", f"    x = {value}"]
            for slot, aggregate in group:
                lines += indented(_addition(slot, aggregate))
        lines += [f"if counted: p[{CLOCK}] = clock", "return counted"]
        return self._code.function("p, e0, kind, time, at, order, on", lines, self._library)

    def recall(self) -> Function:
        constant = self._code.constant
        lines = [f"now = max(p.get({CLOCK}, 0), time)", "e0 = {}"]
        for name, slot, aggregate in self._stored:
            summary = SUMMARIES[aggregate.type]
            empty = summary.empty if aggregate.default is None else constant(aggregate.default)
            test, value = _reading(aggregate, summary)
            lines.append(f"e0[{constant(name)}] = {value} if (a := p.get({slot})) is not None{test} else {empty}")
        for name, aggregate in self._scoring.aggregates.items():
            if aggregate.type == "external" and aggregate.dictionary is not None:
                lines += self._assignment(name, f"{self._lookups[aggregate.dictionary]}(user)")
        return self._code.function("p, user, time", [*lines, "return e0"], self._library)

    def judge(self) -> Function:
        scoring, code = self._scoring, self._code
        lines = []
        for name, aggregate in scoring.aggregates.items():
            if aggregate.type == "current":
                test, value = self._input(aggregate)
                lines += self._assignment(name, f"({value}) if {test} else None")
        for name, formula in derived_formulas(scoring).items():
            lines += ["x = None", *self._attempt(f"aggregate '{name}'", f"x = {code.value(formula)}")]
            lines += self._assignment(name, "None if type(x) is float and not isfinite(x) else x")
        lines.append("holding = set()")
        known = scoring.aggregates.keys() | scoring.variables.keys()
        for name, trigger in scoring.triggers.items():
            test = code.holds(read_formula(trigger.expression, known))
            lines += self._attempt(f"trigger '{name}'", f"if {test}: holding.add({code.constant(name)})")
        return code.function("e0, kind, faults", [*lines, "return holding"], self._library)

    def _input(self, aggregate: Aggregate) -> tuple[str, str]:
        """Source for whether an event concerns the aggregate, and for its value."""
        constant = self._code.constant
        tests = [] if aggregate.event_type is None else [f"kind == {constant(as_text(aggregate.event_type))}"]
        value = "1"
        if aggregate.variable is not None:
            tests.append(f"{constant(aggregate.variable)} in e0")
            value = f"e0[{constant(aggregate.variable)}]"
        if aggregate.dictionary is not None:
            label = f"{self._lookups[aggregate.dictionary]}({value})"
            value = label if aggregate.label is None else f"{value} if {label} == {constant(aggregate.label)} else None"
        return " and ".join(tests) or "True", value

    def _assignment(self, name: str, value: str) -> list[str]:
        default = self._code.constant(self._scoring.aggregates[name].default)
        return [f"x = {value}", f"e0[{self._code.constant(name)}] = {default} if x is None else x"]

    def _attempt(self, what: str, line: str) -> list[str]:
        report = f"faults.append({self._code.constant(f'{what}: ')} + str(error))"
        return ["try:", f"    {line}", f"except BadValue as error: {report}"]


def _addition(slot: int, aggregate: Aggregate) -> Iterator[str]:
    summary, window = SUMMARIES[aggregate.type], aggregate.window
    if window.type in COUNT_WINDOWS:  # an event whose value is null takes a place too
        yield f"if {slot} in on:"
        yield f"    add_to_newest(p, {slot}, order, {window.size}, None if x is None else {summary.single})"
    elif window.type in TIME_WINDOWS:
        span = Span.of(window)
        yield f"if x is not None and {slot} in on:"
        yield f"    pane = time // {span.pane}; first = {span.first_pane('clock')}"
        yield f"    if first <= pane <= at // {span.pane} + {span.panes_ahead}:"
        yield f"        add_to_pane(p, {slot}, pane, first, {summary.single}, merge_{aggregate.type})"
    else:
        yield f"if x is not None and {slot} in on:"
        yield f"    b = {summary.single}; p[{slot}] = b if (a := p.get({slot})) is None else {summary.merge}"
    yield "    counted = True"


def _reading(aggregate: Aggregate, summary: Summary) -> tuple[str, str]:
    """Source for a further test that the window of the cell `a` is not empty, and for its value then."""
    window = aggregate.window
    if window.type == "global":
        return "", summary.result.format("a")
    span = Span.of(window)
    if window.type in TIME_WINDOWS:
        parts = f"in_panes(a, {span.first_pane('now')}, {span.panes})"
    else:
        parts = f"in_newest(a, {span.size}, {span.shift})"
    return f" and (parts := {parts})", summary.result.format(summary.total)
