"""The methods of Java's String. Places and lengths count UTF-16 units. Where Java throws, these raise `ValueError`."""

import re
from itertools import islice

from processors.expressions.regexes import MAX_MATCHES, Regex, Spans, compiled
from processors.expressions.text import check_length
from processors.expressions.values import BadValue

CONTROLS_AND_SPACE = "".join(map(chr, range(33)))

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_PLAIN = re.compile(r"[^.$|()\[{^?*+\\]+|\\([^\w])")
_REPLACEMENT = re.compile(r"\\(.)|\$(\d+)|\$\{(\w+)\}|([^\\$]+)|.", re.DOTALL | re.ASCII)


def _units(text: str) -> str:
    """With a character for each UTF-16 unit."""

    def pair(astral: re.Match[str]) -> str:
        high, low = divmod(ord(astral[0]) - 0x10000, 1024)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return text if text.isascii() else _ASTRAL.sub(pair, text)


def length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def substring(text: str, begin: int, end: int | None = None) -> str:
    size = length(text)
    if not 0 <= begin <= (end := size if end is None else end) <= size:
        raise ValueError
    if size == len(text):
        return text[begin:end]
    return text.encode("utf-16-le")[2 * begin : 2 * end].decode("utf-16-le", "replace")


def index_of(text: str, part: str, start: int = 0) -> int:
    units = _units(text)
    return units.find(_units(part), min(max(start, 0), len(units)))


def last_index_of(text: str, part: str, start: int | None = None) -> int:
    # Searching backwards takes quadratic time in Python, and searching forwards does not.
    units = _units(text) if start is None else _units(text)[: max(start + length(part), 0)]
    found = units[::-1].find(_units(part)[::-1])
    return -1 if found < 0 or (start or 0) < 0 else len(units) - found - length(part)


def starts_with(text: str, part: str, start: int = 0) -> bool:
    return start > 0 and _units(text).startswith(_units(part), start) if start else text.startswith(part)


def compare(text: str, other: str) -> int:
    left, right = _units(text), _units(other)
    differences = (ord(one) - ord(two) for one, two in zip(left, right, strict=False) if one != two)
    return next(differences, len(left) - len(right))


def concat(text: str, other: str) -> str:
    check_length(len(text) + len(other), "concat")
    return text + other


def replace(text: str, old: str, new: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)), "replace")
    return text.replace(old, new)


def split(text: str, pattern: str, limit: int = 0) -> list[str]:
    cuts = min(limit - 1, MAX_MATCHES) if limit > 0 else MAX_MATCHES
    if plain := _PLAIN.fullmatch(pattern):
        parts = text.split(plain[1] or pattern, cuts)
    else:
        data, parts, start = text.encode(), [], 0
        found = (spans[0] for spans in compiled(pattern).find_all(data) if spans[0][1])
        for begin, end in islice(found, cuts):
            parts.append(data[start:begin].decode())
            start = end
        parts.append(data[start:].decode())
    if len(parts) > MAX_MATCHES:
        raise BadValue(f"split gives more than {MAX_MATCHES} parts")
    while text and limit == 0 and parts and not parts[-1]:
        parts.pop()
    return parts


def replace_matches(text: str, pattern: str, replacement: str, count: int | None = None) -> str:
    regex, data = compiled(pattern), text.encode()
    template: list[bytes | int] | None = None
    result, start, pieces = bytearray(), 0, 0
    for spans in islice(regex.find_all(data), count):
        template = template or _template(replacement, regex, spans)
        result += data[start : spans[0][0]]
        for piece in template:
            result += data[slice(*spans[piece])] if isinstance(piece, int) else piece
            pieces += 1
            check_length(max(len(result) // 4, pieces), "replacing")
        start = spans[0][1]
    replaced = (result + data[start:]).decode()
    check_length(len(replaced), "replacing")
    return replaced


def _template(replacement: str, regex: Regex, spans: Spans) -> list[bytes | int]:
    """Text, and the numbers of groups."""
    template: list[bytes | int] = []
    for escaped, digits, name, plain in _REPLACEMENT.findall(replacement):
        if escaped or plain:
            template.append((escaped or plain).encode())
        elif name in regex.names:
            template.append(regex.names[name])
        elif digits and int(digits[0]) < len(spans):
            used = max(size for size in (1, 2, 3) if int(digits[:size]) < len(spans))
            template += [int(digits[:used]), digits[used:].encode()]
        else:
            raise ValueError
    return template
