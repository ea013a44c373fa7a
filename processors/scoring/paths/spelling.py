"""Respells a rule so that jsonpath-ng reads it rightly.

Its lexer drops escapes, has no regular expressions or exponents, and reserves some names. So it sees only the rule's
structure: each name and literal is replaced by its quoted position in a list.
"""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

from processors.expressions.linear_patterns import Pattern
from schemas.errors import Refusal

MAX_RULE_CHARS = 2048
MAX_RULE_NESTING = 16  # of brackets and parentheses
NEGATION = "not"  # jsonpath-ng has no `!(test)`, so that is spelled as a filter under this name

_MAX_INDEX = (1 << 53) - 1
_TOKEN = re.compile(
    r"""(?P<dots>\.\.?)(?:(?P<name>[\w\x80-\U0010ffff-]+)|(?P<star>\*)|(?=\s*\[))
      | (?P<string>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | =~\s*/(?P<pattern>(?:[^/\\]|\\.)*)/(?P<flags>[A-Za-z]*)
      | (?P<number>-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
      | (?P<word>true|false|null)\b
      | (?P<negation>!\s*\()
      | (?P<mark>[=!<>]=|&&|\|\||[][()<>!?@$*,:])
      | \s+""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE_OR_QUOTE = re.compile(r"""\\.|\"""", re.DOTALL)
_AS_IN_JSON = {"\\'": "'", '"': '\\"'}
_HINTS = {
    r"['\"]": "the string is not closed",
    r"=~": "=~ takes a regular expression between slashes, as in =~ /ab+/i",
    r"=": "compare with ==",
    r"\.": "a name, * or [ must follow a dot",
    r"(?:in|nin|size|empty|subsetof|anyof|noneof|contains)\b": "that operator is not supported",
    r"\w+\s*\(": "functions are not supported",
    r"\w": "text must be in quotes",
}


@dataclass
class Spelling:
    text: str = ""
    values: list[Any] = field(default_factory=list)
    _columns: list[int] = field(default_factory=list)  # where in the rule each character of the text comes from

    def add(self, text: str, column: int) -> None:
        self.text += f"{text} "
        self._columns += [column] * (len(text) + 1)

    def placeholder(self, value: Any) -> str:
        self.values.append(value)
        return f"'{len(self.values) - 1}'"

    def column(self, offset: int) -> int:
        return self._columns[offset]


def mistake(rule: str, column: int, hint: str = "") -> Refusal:
    return Refusal(f"column {column + 1}: unexpected {rule[column : column + 20]!r}{hint and '; '}{hint}")


def respell(rule: str) -> Spelling:
    if len(rule) > MAX_RULE_CHARS:
        raise Refusal(f"the rule has {len(rule)} characters; the limit is {MAX_RULE_CHARS}")
    if not rule.lstrip().startswith("$"):
        raise Refusal("a rule starts with $")
    spelling, at = Spelling(), 0
    opened: list[str] = []
    while at < len(rule):
        if not (token := _TOKEN.match(rule, at)):
            raise mistake(rule, at, next((hint for start, hint in _HINTS.items() if re.match(start, rule[at:])), ""))
        if token["name"] and rule.startswith("(", token.end()):
            raise mistake(rule, at, "functions are not supported")
        spelling.add(_respelled(token, spelling, opened), at)
        if len(opened) > MAX_RULE_NESTING:
            raise Refusal(f"the rule is nested more than {MAX_RULE_NESTING} levels deep")
        at = token.end()
    return spelling


def _respelled(token: re.Match[str], spelling: Spelling, opened: list[str]) -> str:
    if token["dots"]:
        step = f"[{spelling.placeholder(token['name'])}]" if token["name"] else "[*]" if token["star"] else ""
        return step if token["dots"] == "." else f"..{step}"
    if token["string"]:
        return spelling.placeholder(_unquoted(token["string"]))
    if token["pattern"] is not None:
        return f"=~ {spelling.placeholder(Pattern(token['pattern'], token['flags']))}"
    if token["number"] and opened[-1:] == ["["]:
        return _index(token["number"])
    if token["number"] or token["word"]:
        return spelling.placeholder(_number(token[0]) if token["number"] else json.loads(token[0]))
    if token["negation"]:
        opened.append(NEGATION)
        return f"'{NEGATION}'[?("
    mark = token["mark"] or ""
    if mark in ("[", "("):
        opened.append(mark)
    elif mark == "?" and opened:
        opened[-1] = mark
    elif mark in ("]", ")") and opened and opened.pop() == NEGATION:
        return f"{mark}]"
    return mark


def _unquoted(string: str) -> str:
    as_json = _ESCAPE_OR_QUOTE.sub(lambda found: _AS_IN_JSON.get(found[0], found[0]), string[1:-1])
    try:
        text: str = json.loads(f'"{as_json}"', strict=False)
        text.encode()
    except ValueError:
        raise Refusal(f"the string {string[:40]!a} has an escape that JSON does not have") from None
    return text


def _index(digits: str) -> str:
    if not digits.lstrip("-").isdigit() or abs(int(digits)) > _MAX_INDEX:
        raise Refusal(f"an index is a whole number of up to 53 bits, not {digits[:40]}")
    return digits


def _number(digits: str) -> float:
    if not math.isfinite(float(digits)):
        raise Refusal(f"the number {digits[:40]} is too large")
    return int(digits) if digits.lstrip("-").isdigit() else float(digits)
