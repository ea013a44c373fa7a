"""Turns a query into one Python function, in which names and literals are only ever constants."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, takewhile
from typing import Any

from processors.expressions.code import Code, indented
from processors.expressions.linear_patterns import SHORT_TEXT_CHARS, Pattern
from processors.scoring.paths import running
from processors.scoring.paths.parsing import parse_path
from processors.scoring.paths.tree import Comparison, Descent, Everything, Literal, Logic, Query, Step, Test, Where

Rule = Callable[..., Any]  # takes a document; an indefinite one may also be given an allowance to share

_LIBRARY = ("NOTHING", "NUMBERS", "TooCostly", "containers", "equal", "less", "matches")
_STEPS_PER_MATCH = 32
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_COMPARISONS = {
    "==": "equal({0}, {1}, allowance)",
    "!=": "(not equal({0}, {1}, allowance))",
    "<": "less({0}, {1}, allowance)",
    ">": "less({1}, {0}, allowance)",
    "<=": "(less({0}, {1}, allowance) or equal({0}, {1}, allowance))",
    ">=": "(less({1}, {0}, allowance) or equal({0}, {1}, allowance))",
}


@lru_cache(maxsize=4096)
def compile_path(text: str) -> Rule:
    """A definite rule gives its value or None, and any other a list. Running one may raise `TooCostly`."""
    return _Compiler().rule(parse_path(text))


def _single_steps(steps: Sequence[Step]) -> list[Any]:
    return list(takewhile(lambda step: isinstance(step, str | int), steps))


def _weight(part: Test | Literal) -> int:
    """The steps that a test takes on one value, apart from its own loops."""
    match part:
        case Query():
            return len(part.steps) + (1 if part.definite else 4)
        case Comparison():
            return _weight(part.left) + (_STEPS_PER_MATCH if part.op == "=~" else _weight(part.right))
        case Logic():
            return sum(map(_weight, part.tests))
    return 1


def _spending(steps: str) -> list[str]:
    return [f"allowance[0] -= {steps}", "if allowance[0] < 0: raise TooCostly"]


class _Compiler:
    def __init__(self) -> None:
        self._code = Code()
        self._library: dict[str, Any] = {name: getattr(running, name) for name in _LIBRARY}
        self._inner: list[str] = []  # a function for each indefinite query in a filter
        self._numbers = count()

    def rule(self, query: Query) -> Rule:
        if query.definite:
            parameters, body = "root", [f"return {self._single('root', query.steps, 'None')}"]
        else:
            parameters, search = "root, allowance=None", self._search("root", query.steps)
            body = [f"allowance = allowance or [{running.MAX_RUN_STEPS}]", *self._inner, *search]
        definition = [f"def rule({parameters}):", *indented(body), "return rule"]
        rule: Rule = self._code.function(", ".join(self._library), definition)(**self._library)
        return rule

    def _single(self, start: str, steps: Sequence[Any], missing: str = "NOTHING") -> str:
        """An expression for the value that names and indexes lead to."""
        value, guards = start, []
        for step in steps:
            key = self._code.constant(step)
            if isinstance(step, str):
                guards.append(f"type(at := {value}) is dict")
                value = f"at.get({key}, {missing})"
            else:
                guards.append(f"type(at := {value}) is list and len(at) > {step if step >= 0 else ~step}")
                value = f"at[{key}]"
        return f"({value} if {' and '.join(guards)} else {missing})" if guards else start

    def _search(self, start: str, steps: Sequence[Step]) -> list[str]:
        """Statements that return all that the steps find. Each pass takes one wide step and the single ones after."""
        at = len(lead := _single_steps(steps))
        lines, many = [f"value = {self._single(start, lead)}"], False
        while at < len(steps):
            if isinstance(steps[at], Descent):
                at += 1
                listed = not isinstance(steps[at], Where)
                lines.append(f"found = containers({'found' if many else '[value]'}, allowance, {listed})")
                many = True
            wide = None if isinstance(steps[at], str | int) else steps[at]
            at += wide is not None
            at += len(singles := _single_steps(steps[at:]))
            selection = self._keeping("value", singles) if wide is None else self._selection(wide, singles)
            if many:
                lines += ["values, found = found, []", *_spending(f"len(values) * {len(singles) + 1}")]
                lines += ["for value in values:", *indented(selection)]
            else:
                lines += ["found = []", *selection]
            many = True
        return [*lines, "return found"]

    def _keeping(self, start: str, singles: Sequence[Step]) -> list[str]:
        if not singles:
            return [f"found.append({start})"]
        return [f"if (kept := {self._single(start, singles)}) is not NOTHING: found.append(kept)"]

    def _selection(self, step: Step, singles: Sequence[Step]) -> list[str]:
        """Statements that add to `found` what a wide step, and the single ones after it, take from `value`."""

        def loop(members: str, size: str, body: list[str], weight: int = 1) -> list[str]:
            cost = _spending(f"{size} * {weight + len(singles)}")
            return indented([*cost, f"for member in {members}:", *indented(body)])

        keep, if_array = self._keeping("member", singles), "if type(value) is list:"
        match step:
            case Everything():
                in_object = loop("value.values()", "len(value)", keep)
                return [if_array, *loop("value", "len(value)", keep), "elif type(value) is dict:", *in_object]
            case Where(test):
                tested, weight = [f"if {self._test(test)}:", *indented(keep)], _weight(test)
                itself = [*_spending(str(weight)), "member = value", *tested]
                in_array = loop("value", "len(value)", tested, weight)
                return [if_array, *in_array, "elif type(value) is dict:", *indented(itself)]
            case slice():
                bounds = ":".join(map(self._code.constant, (step.start, step.stop, step.step)))
                taken = f"    taken = {'()' if step.step == 0 else f'value[{bounds}]'}"
                return [if_array, taken, *loop("taken", "len(taken)", keep)]
        assert isinstance(step, tuple)
        indexes = f"({', '.join(map(self._code.constant, step))})"
        within = ["if -len(value) <= member < len(value):", *indented(self._keeping("value[member]", singles))]
        return [if_array, *loop(indexes, str(len(step)), within)]

    def _test(self, test: Test) -> str:
        match test:
            case Logic("not", tests):
                return f"(not {self._test(Logic('and', tests))})"
            case Logic(op, tests):
                return f"({f' {op} '.join(map(self._test, tests))})"
            case Comparison(left, "=~", Literal(pattern)):
                return self._match(self._operand(left), pattern)
            case Comparison(Literal() as left, op, Query() as right):
                return self._test(Comparison(right, _MIRRORED[op], left))
            case Comparison(Query() as left, op, Literal(value)):
                return self._against_literal(self._operand(left), op, value)
            case Comparison(left, op, right):
                return _COMPARISONS[op].format(self._operand(left), self._operand(right))
        assert isinstance(test, Query)
        if test.definite:
            return f"({self._operand(test)} is not NOTHING)"
        name, search = f"search_{next(self._numbers)}", self._search("start", test.steps)
        self._inner += [f"def {name}(start):", *indented(search)]
        return f"{name}({'root' if test.from_root else 'member'})"

    def _match(self, found: str, pattern: Pattern) -> str:
        name = f"pattern_{next(self._numbers)}"
        self._library |= {name: pattern, f"short_{name}": pattern.match_short}
        test = f"matches(x, {name}, allowance)"
        if pattern.match_short:
            test = f"(short_{name}(x) if len(x) <= {SHORT_TEXT_CHARS} and x.isascii() else {test})"
        return f"(type(x := {found}) is str and {test})"

    def _against_literal(self, found: str, op: str, value: Any) -> str:
        if op == "!=":
            return f"(not {self._against_literal(found, '==', value)})"
        if value is None or isinstance(value, bool):
            return f"({found} is {value})" if "=" in op else "False"
        literal = self._code.constant(value)
        if isinstance(value, str):
            return f"({found} == {literal})" if op == "==" else f"(type(x := {found}) is str and x {op} {literal})"
        if op == "==" and value not in (0, 1):  # which Python takes for false and true
            return f"({found} == {literal})"
        return f"(type(x := {found}) in NUMBERS and x {op} {literal})"

    def _operand(self, operand: Query | Literal) -> str:
        if isinstance(operand, Literal):
            return self._code.constant(operand.value)
        return self._single("root" if operand.from_root else "member", operand.steps)
