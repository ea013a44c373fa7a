"""Builds Python functions from expressions.

The source that is assembled here holds only our own words and numbers. Whatever a user wrote stands in it as a
placeholder, which becomes a constant node of the syntax tree.
"""

import ast
import copy
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any

from processors.expressions import collecting, java, moments, plugins, ranking, regexes, sorted_values, text, values
from processors.expressions.java_numbers import CASTS
from processors.expressions.tree import LITERALS, NULL, Expr

Function = Callable[..., Any]

# Stands in for the missing side of an outer join: every field of it is null.
ABSENT: dict[str, Any] = {}

_JAVA_NAMES = {name: f"java_{name.replace('.', '_')}" for name in java.METHODS}
_LIBRARY = {
    **vars(values) | vars(text) | vars(ranking) | vars(sorted_values) | vars(moments) | vars(collecting),
    **{ours: java.checked(name) for name, ours in _JAVA_NAMES.items()},
    **{f"cast_{name}": cast for name, (_, cast) in CASTS.items()},
    "plugins": plugins,
    "regexp": regexes.regexp,
    "ABSENT": ABSENT,
}
_PREDICATES = {
    "=": "equal",
    "!=": "unequal",
    "<": "less",
    "<=": "at_most",
    ">": "greater",
    ">=": "at_least",
    "is": "same",
    "in": "among",
    "between": "between",
    "not between": "outside",
    "like": "like",
    "regexp": "regexp",
    "range": "in_range",
    "not": "negation",
    "and": "conjunction",
    "or": "disjunction",
}
_FUNCTIONS = _PREDICATES | {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "%": "modulo",
    "negative": "negative",
    "||": "concatenation",
    "coalesce": "coalesce",
    "min": "least",
    "max": "greatest",
    "number": "number",
    "ordered": "ordered",
    "identity": "identity",
    "kept": "kept",
    "member": "member",
    "widened": "widened",
    "key": "to_key",
    "group_key": "group_key",
    "join_key": "join_key",
}

# Operators that are Python's own for the commonest types, which then need no call.
_COMPARISONS = {"=": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_ARITHMETIC = ("+", "-", "*")
_SMALL = f"type({{first}}) is str and len({{again}}) <= {collecting.SHORT_CHARS} or type({{again}}) is int"
# Checks that leave a value as it is when this holds of it.
_PASSES = {
    "number": "type({first}) is int or type({again}) is float",
    "ordered": "type({first}) is int or type({again}) is float",
    "identity": _SMALL,
    "kept": _SMALL,
    "key": f"type({{first}}) is str and len({{again}}) <= {values.SHORT_KEY_CHARS} or type({{again}}) is int",
}


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return ["    " * levels + line for line in lines]


def _type_of_literals(exprs: tuple[Expr, ...]) -> str | None:
    """If they are all text, or all integers."""
    ops = {expr.op for expr in exprs}
    return "str" if ops == {"string"} else "int" if ops == {"integer"} else None


class Code:
    """One function in the making. The event of side n is its variable `e<n>`."""

    def __init__(self, known: Mapping[Expr, str] | None = None) -> None:
        self._known = known or {}  # source for the parts that are already computed
        self._constants: dict[str, Any] = {}
        self._temporaries = (f"t{number}" for number in count())
        self._may_assign = True

    def within_comprehension(self) -> "Code":
        """The same function's code, for a place where Python forbids `:=`."""
        limited = copy.copy(self)
        limited._may_assign = False
        return limited

    def constant(self, value: str | float | None) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants[name] = value
        return name

    def value(self, expr: Expr) -> str:
        if expr in self._known:
            return self._known[expr]
        if expr.op in LITERALS:
            return self.constant(expr.value)
        match expr.op:
            case "field":
                return self._field(*expr.value)
            case "any_field":
                return self._any_field(*expr.value)
            case "variable":  # our own source
                return str(expr.value)
            case "now":
                return "now_ms"
            case "array":
                return f"[{self._listed(expr)}]"
            case "java":
                return f"{_JAVA_NAMES[expr.value]}({self._listed(expr)})"
            case "cast" if expr.value in CASTS:
                return f"cast_{expr.value}({self._listed(expr)})"
            case "plugin":
                return f"plugins.call({self.constant(expr.value)}, {self._listed(expr)})"
            case "present":  # all that count needs of a value
                return f"(None if {self.value(Expr('is', (expr.args[0], NULL)))} else True)"
            case "in" if self._may_assign and (kind := _type_of_literals(expr.args[1:])):
                name, options = next(self._temporaries), ", ".join(map(self.value, expr.args[1:]))
                test = f"type({name} := {self.value(expr.args[0])}) is {kind}"
                return f"({name} in {{{options}}} if {test} else among({name}, {options}))"
            case "subquery":
                return f"subqueries[{expr.value}]({', '.join(map(self.value, expr.args))})"
            case "carries":
                side, path = expr.args[0].value
                steps = ", ".join(map(self.constant, path))
                return f"({steps} in e{side})" if len(path) == 1 else f"carries(e{side}, {steps})"
            case "event":
                return f"(None if e{expr.value} is ABSENT else e{expr.value})"
            case "is" if expr.args[1] == NULL:
                return f"({self.value(expr.args[0])} is None)" if expr.args[0].op not in LITERALS else self._call(expr)
            case "case":
                return self._branches(expr.args, self.holds)
            case "case of":
                branches = self._branches(expr.args[1:], lambda option: f"same(subject, {self.value(option)})")
                return f"(lambda subject: {branches})({self.value(expr.args[0])})"
            case "row":
                columns = (
                    f"**fields_of({self.value(arg)})" if name is None else f"{self.constant(name)}: {self.value(arg)}"
                    for name, arg in zip(expr.value, expr.args, strict=True)
                )
                return f"{{{', '.join(columns)}}}"
        return self._call(expr)

    def holds(self, expr: Expr) -> str:
        """Source whose Python truth says whether the condition is true, and that stops as soon as it knows."""
        if expr.op in ("and", "or") and expr not in self._known:
            return f"({f' {expr.op} '.join(map(self.holds, expr.args))})" if expr.args else "True"
        return self.value(expr) if expr.op in (*_PREDICATES, "carries") else f"boolean({self.value(expr)})"

    def function(self, parameters: str, body: Iterable[str], library: Mapping[str, Any] | None = None) -> Function:
        """`library` holds further names for the body to use."""
        source = "\n".join([f"def generated({parameters}):", *indented(body)])
        compiled = _compiled(source, tuple(self._constants.items()), repr(self._constants))
        defined: dict[str, Function] = {}
        exec(compiled, _LIBRARY | dict(library) if library else _LIBRARY, defined)
        return defined["generated"]

    def _listed(self, expr: Expr) -> str:
        return ", ".join(map(self.value, expr.args))

    def _call(self, expr: Expr) -> str:
        op, arguments = expr.op, list(map(self.value, expr.args))
        if not (self._may_assign and (op in _PASSES or op in _COMPARISONS or op in _ARITHMETIC)):
            return f"{_FUNCTIONS[op]}({', '.join(arguments)})"
        names = [next(self._temporaries) for _ in arguments]
        if op in _COMPARISONS and (kind := expr.args[1].op) in ("string", "integer", "float"):
            test = f"type({names[0]} := {arguments[0]}) is " + (
                "str" if kind == "string" else f"int or type({names[0]}) is float"
            )
            quick = f"{names[0]} {_COMPARISONS[op]} {arguments[1]}"
            return f"({quick} if {test} else {_FUNCTIONS[op]}({names[0]}, {arguments[1]}))"
        assigned = [f"{name} := {argument}" for name, argument in zip(names, arguments, strict=True)]
        if op in _PASSES:
            quick, test = names[0], _PASSES[op].format(first=assigned[0], again=names[0])
            names[1:] = arguments[1:]
        else:
            alike = f"type({assigned[0]}) is type({assigned[1]})"
            if op in _COMPARISONS:
                quick, test = f" {_COMPARISONS[op]} ".join(names), f"{alike} in ORDERED_TYPES"
            else:
                quick = next(self._temporaries)
                in_range = f"{values.MIN_LONG} <= ({quick} := {f' {op} '.join(names)}) <= {values.MAX_LONG}"
                test = f"{alike} is int and {in_range}"
        return f"({quick} if {test} else {_FUNCTIONS[op]}({', '.join(names)}))"

    def _any_field(self, sides: int, path: tuple[str | int, ...]) -> str:
        name, fields = self.constant(path[0]), [self._field(side, path) for side in range(sides)]
        alone = [" and ".join(f"{name} not in e{n}" for n in range(sides) if n != side) for side in range(sides)]
        choices = "".join(f"{field} if {test} else " for field, test in zip(fields, alone, strict=True))
        return f"({choices}only_one({self.constant('.'.join(map(str, path)))}, {', '.join(fields)}))"

    def _field(self, side: int, path: tuple[str | int, ...]) -> str:
        steps = ", ".join(map(self.constant, path))
        return f"e{side}.get({steps})" if len(path) == 1 else f"member(e{side}, {steps})"

    def _branches(self, args: tuple[Expr, ...], test: Callable[[Expr], str]) -> str:
        pairs = zip(args[:-1:2], args[1::2], strict=True)
        return f"({''.join(f'{self.value(then)} if {test(when)} else ' for when, then in pairs)}{self.value(args[-1])})"


@lru_cache(maxsize=8192)
def _compiled(source: str, constants: tuple[tuple[str, Any], ...], spelled: str) -> CodeType:
    """Every change plans all of an app's statements again. The spelling tells 1 from 1.0 and true."""
    module = ast.fix_missing_locations(_Constants(dict(constants)).visit(ast.parse(source)))
    return compile(module, "<statement>", "exec")


class _Constants(ast.NodeTransformer):
    def __init__(self, constants: dict[str, Any]) -> None:
        self._constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._constants[node.id]) if node.id in self._constants else node
