"""Compiles the definitions and measures of match_recognize.

Each is a function of a key's held events, where a match starts among them, its path so far, and the time. The last
held event is the one that has just come, which is side 0. Every other side is something that a `Reading` picks.
"""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from processors.expressions.code import ABSENT, Code, Function
from processors.expressions.folding import compile_over_events
from processors.expressions.tree import Expr
from processors.queries.functions import bind_call
from processors.queries.patterns.automaton import Automaton
from schemas.limits import MAX_MATCH_LOOK_BACK

Held = list[Any]  # an event, when it came, its number in the stream, and its size
Picker = Callable[[list[Held], int, bytes], Any]

_LAST = -1
_ENDS = {".firstOf": 0, ".lastOf": _LAST}


@dataclass(frozen=True)
class Reading:
    kind: str  # nth, all, aggregate or prev
    variable: str | None = None
    index: int = 0
    aggregate: Expr | None = None


class Variables:
    def __init__(self, automaton: Automaton) -> None:
        self._automaton = automaton
        self._readings = [Reading("prev")]  # by side
        self._defining: str | None = None
        self.look_back = 0
        self.defined_by: list[Callable[[int, bytes], object]] = []  # all that definitions can tell of a start and path

    def definition(self, variable: str, condition: Expr) -> Function:
        if variable not in self._automaton.variables:
            raise condition.mistake(f"'{variable}' is defined, but is not in the pattern")
        self._defining = variable
        bound = self._bound(condition)
        if bound.has_aggregate():
            raise condition.mistake("an aggregate cannot stand in define")
        self.defined_by += [
            self._mark(each) for side in sorted(bound.sides()) if (each := self._readings[side]).kind != "prev"
        ]
        code = Code()
        return self._function(code, bound, code.holds(bound))

    def measures(self, measures: tuple[tuple[str, Expr], ...]) -> Function:
        self._defining = None
        names, values = zip(*measures, strict=True)
        row = Expr("row", tuple(self._bound(value).rewritten(self._aggregated) for value in values), names)
        code = Code()
        return self._function(code, row, code.value(row))

    def _function(self, code: Code, expr: Expr, source: str) -> Function:
        body, pickers = [], {}
        for side in sorted(expr.sides()):
            if (reading := self._readings[side]).kind == "prev":
                back = reading.index + 1
                body.append(f"e{side} = held[-{back}][0] if len(held) >= {back} else ABSENT")
            else:
                pickers[f"pick{side}"] = self._picker(reading)
                body.append(f"e{side} = pick{side}(held, start, path)")
        return code.function("held, start, path, now_ms", [*body, f"return {source}"], pickers)

    def _bound(self, expr: Expr) -> Expr:
        expr.check_depth()
        return self._bind(expr, 0)

    def _bind(self, expr: Expr, back: int) -> Expr:
        if expr.op == "subquery":
            raise expr.mistake("a subquery cannot stand in match_recognize")
        if expr.op == "name":
            return self._name(expr, back)
        name = expr.value[0] if expr.op == "call" else None
        if name == "prev":
            return self._previous(expr, back)
        owner: Any = expr.args[0].value if name in _ENDS and len(expr.args) == 1 and expr.args[0].op == "name" else ()
        if len(owner) == 1 and owner[0] in self._automaton.variables:
            return self._read(Reading("nth", owner[0], _ENDS[str(name)]), (), expr)
        expr = dataclasses.replace(expr, args=tuple(self._bind(arg, back) for arg in expr.args))
        return bind_call(expr) if name else expr

    def _previous(self, call: Expr, back: int) -> Expr:
        if self._defining is None:
            raise call.mistake("in match_recognize, prev can only stand in define")
        counts = [arg.value for arg in call.args if arg.op == "integer"]
        values = [arg for arg in call.args if arg.op != "integer"]
        back += counts[0] if counts else 1
        if len(values) != 1 or values[0].op == "*all" or len(counts) > 1 or back > MAX_MATCH_LOOK_BACK:
            raise call.mistake(
                f"prev takes a value and optionally a count up to {MAX_MATCH_LOOK_BACK}, as in prev(B.x, 2)"
            )
        self.look_back = max(self.look_back, back)
        return self._bind(values[0], back)

    def _name(self, name: Expr, back: int) -> Expr:
        first, *rest = name.value
        if first not in self._automaton.variables:
            if self._defining is None:
                raise name.mistake(f"'{first}' is not a variable of the pattern; write a field as in A.{first}")
            return self._read(Reading("prev", index=back), name.value, name)
        if rest and isinstance(rest[0], int):
            return self._read(Reading("nth", first, rest[0]), tuple(rest[1:]), name)
        if not rest and self._automaton.is_repeated(first):
            return self._read(Reading("all", first), (), name)
        if back or first == self._defining:
            return self._read(Reading("prev", index=back), tuple(rest), name)
        return self._read(Reading("nth", first, _LAST), tuple(rest), name)

    def _aggregated(self, part: Expr) -> Expr | None:
        if part.op != "aggregate":
            return None
        readings = [self._readings[side] for side in part.sides()]
        if len(readings) > 1 or any(each.kind == "nth" and each.index != _LAST for each in readings):
            raise part.mistake("an aggregate takes the fields of one variable, without an index, as in sum(B.x)")
        if any(each.op == "now" for each in part.walk()):
            raise part.mistake("current_timestamp cannot stand inside an aggregate of measures")
        variable = readings[0].variable if readings else None
        return self._read(Reading("aggregate", variable, aggregate=part.alone()), (), part)

    def _read(self, reading: Reading, path: tuple[str | int, ...], at: Expr) -> Expr:
        if reading not in self._readings:
            self._readings.append(reading)
        side = self._readings.index(reading)
        return Expr("field", (), (side, path), at.position) if path else Expr("event", (), side, at.position)

    def _finder(self, variable: str | None) -> re.Pattern[bytes]:
        states = self._automaton.states_of(variable) if variable else range(len(self._automaton.variables))
        return re.compile(b"[" + re.escape(bytes(states)) + b"]")

    def _locator(self, reading: Reading) -> Callable[[bytes], int]:
        """Gives the event's place in a path, or -1."""
        states, index = self._automaton.states_of(reading.variable or ""), reading.index
        if index == _LAST:
            only = states[0]
            return (lambda path: path.rfind(only)) if len(states) == 1 else lambda path: max(map(path.rfind, states))
        find = self._finder(reading.variable).finditer
        return lambda path: next((found.start() for found in islice(find(path), index, None)), -1)

    def _picker(self, reading: Reading) -> Picker:
        if reading.kind == "nth":
            locate = self._locator(reading)
            return lambda held, start, path: ABSENT if (at := locate(path)) < 0 else held[start + at][0]
        find = self._finder(reading.variable).finditer
        finish = compile_over_events(reading.aggregate) if reading.aggregate else lambda events: events or None
        return lambda held, start, path: finish([held[start + found.start()][0] for found in find(path)])

    def _mark(self, reading: Reading) -> Callable[[int, bytes], object]:
        if reading.kind != "nth" or reading.index > 0:
            return lambda start, path: (start, path)
        locate = self._locator(reading)
        return lambda start, path: None if (at := locate(path)) < 0 else start + at
