"""Says what the writer of a statement probably meant, where the parser stopped."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_STARTS = r"(?:\A|;)(?:\s|@\w+(?:\([^)]*\))?|//[^\n]*+|/\*.*?\*/)*+"
_CLAUSES = ["from", "where", "group", "having", "output", "order", "limit", "distinct", "between", "regexp", "pattern"]
_REACH = 200  # characters before the place that are looked at

# Patterns in which § stands for the place, and what they mean. Their groups fill the braces.
_UNSUPPORTED = {
    rf"{_STARTS}§create\s+(?:(?:constant|map|objectarray|variant|unique)\s+)?(\w+)": "create {}",
    rf"{_STARTS}§on\b.{{0,{_REACH}}}?\b(merge|select|insert|update|delete|set)\b": "on ... {}",
    rf"{_STARTS}§(context|update|delete|expression|into table|module|import|uses)\b": "{}",
    r"(?:=§>|§=>)|\(\s*\w+\s*§,[\w\s,]*\)\s*=>": "a lambda",
    r"\b(any|some|all)\s*\(\s*(?:select\s*§|§select\b)": "{} with a subquery",
    r"\bfrom\s+\w+\s*§\[": "a contained event",
    r"\b(sql|method)\s*§:": "a {}: source",
    r"\bnew\s*§\{": "new",
    r"(?:§|\b(?=[\w-]*\s*§))(retain-union|retain-intersection|union|for\s+(?:discrete|grouped)_delivery)\b": "{}",
    r"\w\s*§([&|^])(?![&|])": "the bitwise operator {}",
    r"\w§\?": "? after a name (any field may be missing)",
    r"§\?": "a substitution parameter",
}
_ADVICE = {
    r"§--": "comments start with //",
    r"§['\"]": "the string is not closed",
    r"§[\u2018\u2019\u201c\u201d]": "strings take straight quotes",
    r"§/\*|/§\*": "the comment is not closed",
    r"=§=": "write = to compare",
    r"§&&": "write and",
    r"§!(?!=)": "write not",
    r",\s*from\s+(?:\w+\s*)?§": "remove the comma before from",
    r"\.(?:win|std|ext)§\.|\.(?:time|length)\w*§\(": "write a window as .win:time(...) or #time(...)",
}


def unsupported_syntax(text: str, place: int) -> str | None:
    return _first_that_fits(_UNSUPPORTED, text, place)


def advice(text: str, place: int) -> str | None:
    return _first_that_fits(_ADVICE, text, place)


def misspelled(text: str, place: int, expected: Iterable[str]) -> str | None:
    """The word at the place may be a keyword that was expected. The one before may be one taken for an alias."""
    here = re.match(r"\w{2,20}\b", text[place:])
    before = re.search(r"\b(\w{2,20})\s+\Z", text[max(place - _REACH, 0) : place])
    for word, known in ((here and here[0], sorted(expected)), (before and before[1], _CLAUSES)):
        if word and word.lower() not in known and (close := get_close_matches(word.lower(), known, 1, 0.74)):
            return f"did you mean {close[0]} for '{word}'?"
    return None


def _first_that_fits(meanings: dict[str, str], text: str, place: int) -> str | None:
    marked = "§".join(part.replace("§", "_") for part in (text[max(place - _REACH, 0) : place], text[place:][:1000]))
    for pattern, meaning in meanings.items():
        if found := re.search(pattern, marked, re.IGNORECASE | re.DOTALL):
            return meaning.format(*(group.lower() for group in found.groups()))
    return None
