"""From a rule's text, through jsonpath-ng's tree, to a query. Whatever the dialect lacks is refused."""

import re
from functools import lru_cache
from typing import Any

from jsonpath_ng.exceptions import JSONPathError
from jsonpath_ng.ext.filter import And, Expression, Filter, Or
from jsonpath_ng.ext.parser import parse
from jsonpath_ng.jsonpath import Child, Descendants, Fields, Index, JSONPath, Root, Slice, This, Wildcard

from processors.scoring.paths.spelling import NEGATION, mistake, respell
from processors.scoring.paths.tree import Comparison, Descent, Everything, Literal, Logic, Query, Step, Test, Where
from schemas.errors import Refusal

MAX_RULE_STEPS = 128  # of one path

_parse = lru_cache(maxsize=256)(parse)  # rules that differ only in names and literals are spelled alike


@lru_cache(maxsize=4096)
def parse_path(rule: str) -> Query:
    spelling = respell(rule)
    try:
        tree = _parse(spelling.text)
    except JSONPathError as error:
        if place := re.search(r"at \d+:(\d+)", str(error)):
            raise mistake(rule, spelling.column(int(place[1]))) from None
        raise Refusal("the rule ends too early") from None
    return _Reader(spelling.values).query(tree)


def _chain(tree: JSONPath) -> list[JSONPath | Descent]:
    """The nodes of a path from left to right."""
    chain: list[JSONPath | Descent] = []
    waiting: list[JSONPath | Descent] = [tree]
    while waiting:
        match node := waiting.pop():
            case Child():
                waiting += [node.right, node.left]
            case Descendants():
                waiting += [node.right, Descent(), node.left]
            case _:
                chain.append(node)
    return chain


class _Reader:
    def __init__(self, values: list[Any]) -> None:
        self._values = values

    def query(self, tree: JSONPath) -> Query:
        start, *nodes = _chain(tree)
        if not isinstance(start, Root | This):
            raise Refusal("expected a path that starts with @ or $; arithmetic is not supported")
        if len(nodes) > MAX_RULE_STEPS:
            raise Refusal(f"the path has {len(nodes)} steps; the limit is {MAX_RULE_STEPS}")
        return Query(isinstance(start, Root), tuple(map(self._step, nodes)))

    def _step(self, node: JSONPath | Descent) -> Step:
        match node:
            case Descent():
                return node
            case Fields(fields=(place,)) if isinstance(name := self._values[int(place)], str):
                return name
            case Fields():
                raise Refusal("brackets take one name in quotes; lists of names are not supported")
            case Index(indices=indices):
                return indices[0] if len(indices) == 1 else tuple(indices)
            case Slice():
                return slice(node.start, node.end, node.step)
            case Wildcard():
                return Everything()
            case Filter():
                return Where(self._logic("and", node.expressions))
        raise Refusal("a step is a name, an index, a list of indexes, a slice, * or a filter")

    def _logic(self, op: str, nodes: list[JSONPath]) -> Logic:
        return Logic(op, tuple(map(self._test, nodes)))

    def _test(self, node: JSONPath) -> Test:
        match node:
            case And() | Or():
                return self._logic("and" if isinstance(node, And) else "or", node.operands)
            case Expression(op=None, target=Child(left=Fields(fields=(name,)), right=Filter() as negated)) if (
                name == NEGATION
            ):
                return self._logic("not", negated.expressions)
            case Expression(op=None):
                return self.query(node.target)
            case Expression(op="!"):
                return Logic("not", (self.query(node.target),))
        assert isinstance(node, Expression)
        return Comparison(self._operand(node.target), str(node.op), self._operand(node.value))

    def _operand(self, node: JSONPath | str) -> Query | Literal:
        match node:
            case Fields(fields=(str(place),)) | str(place):
                return Literal(self._values[int(place)])
        if not (query := self.query(node)).definite:
            raise Refusal("a comparison takes paths of single names and indexes only")
        return query
