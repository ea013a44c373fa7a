"""Respells a regular expression of Java in the syntax that RE2 and PCRE2 share."""

import re
from typing import NamedTuple

from schemas.errors import Refusal

_TOKEN = re.compile(
    r"""\\Q.*?(?:\\E|\Z) | \\[pP]\{[^}]*\} | \\[pPc]. | \\x\{[0-9a-fA-F]{1,6}\} | \\x[0-9a-fA-F]{2}
      | (?:\\u[0-9a-fA-F]{4})+ | \\0[0-3]?[0-7]{1,2} | \\k<\w+> | \\.
      | \(\?(?:<?[=!] | > | <\w+> | [a-zA-Z-]*[:)]) | \([?*] | \[\^? | && | .""",
    re.DOTALL | re.VERBOSE,
)
_FLAGS = re.compile(r"\(\?([a-zA-Z]*)-?([a-zA-Z]*)([:)])")
LINE_ENDS = ("\n", "\r", "\x85", "\u2028", "\u2029")
_LINE_END_CLASS = "".join(LINE_ENDS)
_POSIX = ("Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit")
_CLASSES = {
    r"\s": "[:space:]",
    r"\S": "[:^space:]",
    r"\h": r"\t\p{Zs}",
    r"\v": _LINE_END_CLASS + r"\x0b\f",
    **{rf"\p{{{name}}}": f"[:{name.lower()}:]" for name in (*_POSIX, "Space")},
    **{rf"\P{{{name}}}": f"[:^{name.lower()}:]" for name in (*_POSIX, "Space")},
}


class Respelled(NamedTuple):
    source: str
    has_dollar: bool


def respelled(java: str) -> Respelled:
    parts: list[str] = []
    has_dollar = False
    depth = 0  # of character classes
    flags: list[set[str]] = [set()]  # in each open group
    tokens = (match[0] for match in _TOKEN.finditer(java))
    for token in tokens:
        if "x" in flags[-1] and (token.isspace() or token == "#"):
            while token != "\n" and not token.isspace():
                token = "\n" if next(tokens, "\n") == "\n" else "#"
        elif token[0] == "[" or (depth and token == "]" and parts[-1] not in ("[", "[^")):
            if depth and token == "[^":
                raise Refusal("a negated class inside a class is not supported; use a lookahead")
            depth += -1 if token == "]" else 1
            parts += [token] if depth == (token != "]") else []  # a class inside a class adds to it
        elif depth:
            parts.append(_in_class(token))
        else:
            has_dollar |= token == "$"
            parts.append(_outside_class(token, flags))
    return Respelled("".join(parts), has_dollar)


def _in_class(token: str) -> str:
    if token == "&&":
        raise Refusal("&& in a class is not supported; use a lookahead")
    return _CLASSES.get(token) or (r"\:" if token == ":" else _escape(token))


def _outside_class(token: str, flags: list[set[str]]) -> str:
    if token in ("(?", "(*"):
        raise Refusal(f"Java has no group that starts with {token} and goes on like this one")
    if change := _FLAGS.fullmatch(token):
        if unknown := set(change[1] + change[2]) - set("imsux"):
            raise Refusal(f"the flag {min(unknown)} is not supported; there are i, m, s, u and x")
        now = flags[-1].union(change[1]).difference(change[2])
        if change[3] == ")":
            flags.pop()
        flags.append(now)
        on, off = ("".join(flag for flag in "ims" if (flag in now) == wanted) for wanted in (True, False))
        return f"(?{on}{'-' if off else ''}{off}{change[3]}"
    if token[0] == "(":
        flags.append(flags[-1])
    elif token == ")" and len(flags) > 1:
        flags.pop()
    elif token == "." and "s" not in flags[-1]:
        return f"[^{_LINE_END_CLASS}]"
    return f"[{_CLASSES[token]}]" if token in _CLASSES else _escape(token)


def _escape(token: str) -> str:
    if token[0] != "\\" or len(token) == 1:
        return token
    match token[1], token[2:]:
        case "Q", quoted:
            return "".join(_coded(ord(char)) for char in quoted.removesuffix("\\E"))
        case "u", digits if digits:
            units = bytes.fromhex(digits.replace("\\u", ""))
            return "".join(_coded(ord(char)) for char in units.decode("utf-16-be", "surrogatepass"))
        case "x", digits if digits:
            return _coded(int(digits.strip("{}"), 16))
        case "0", digits if digits:
            return _coded(int(digits, 8))
        case "c", letter if letter:
            return _coded(ord(letter) ^ 64)
        case "e", _:
            return _coded(27)
        case "p" | "P", _:
            return token.replace("{Is", "{")
        case char, _ if not char.isascii():
            return char
        case char, _ if char.isalpha() and char not in "aAbBdDfGknrRtwWXzZ":
            raise Refusal(f"the escape {token} is not supported")
    return token


def _coded(code_point: int) -> str:
    if 0xD800 <= code_point < 0xE000 or code_point > 0x10FFFF:
        raise Refusal(f"{code_point:X} is the number of no character")
    return f"\\x{code_point:02x}" if code_point < 128 else chr(code_point)
