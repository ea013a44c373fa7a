"""Java's regular expressions, with a bound on their work that depends on the pattern and the text alone.

RE2 runs what it can, in linear time. PCRE2 runs the rest, and counts its steps.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pcre2

from processors.expressions.java_patterns import LINE_ENDS, respelled
from processors.expressions.linear_patterns import SHORT_TEXT_CHARS, Pattern, short_matcher
from processors.expressions.text import MAX_MATCH_WORK, MAX_PATTERN_CHARS, as_subject, pattern_text
from processors.expressions.values import BadValue
from schemas.errors import Refusal

MAX_STEPS = 1 << 17
MAX_MATCHES = 100_000
_HEAP_KIB = 32 * 1024
_INSTRUCTION_WORK = 8  # RE2 at its slowest, for one instruction on one byte

Spans = list[tuple[int, int]]  # of a match and its groups, in bytes


class Regex:
    """Raises `Refusal` for a wrong pattern."""

    def __init__(self, java: str) -> None:
        if len(java) > MAX_PATTERN_CHARS:
            raise Refusal(f"a regular expression may have {MAX_PATTERN_CHARS} characters")
        self._source, self._has_dollar = respelled(java)
        self._counted: dict[int, Any] = {}
        self.names: dict[str, int] = dict(self._within(MAX_STEPS).groupindex)
        self._linear: Pattern | None = None
        self._capturing: Pattern | None = None
        with suppress(Refusal):  # it has lookaround or the like, or is too large
            self._linear, self._capturing = Pattern(self._source, ""), Pattern(self._source, "", capture=True)
        self._match_short = short_matcher(java.removeprefix("^").removesuffix("$"), "")

    def matches(self, text: str) -> bool:
        if self._match_short and len(text) <= SHORT_TEXT_CHARS and text.isascii() and text.isprintable():
            return self._match_short(text) is not None
        if self._linear:
            if self._linear.size * len(text) * _INSTRUCTION_WORK > MAX_MATCH_WORK:
                raise _too_much()
            return self._linear.matches(text)
        data = text.encode()
        try:
            return self._within(MAX_MATCH_WORK >> len(data).bit_length()).fullmatch(data) is not None
        except pcre2.LibraryError:
            raise _too_much() from None

    def find_all(self, data: bytes) -> Iterator[Spans]:
        # Java's $ also matches before a line end that is the last character, and RE2's does not.
        linear = None if self._has_dollar and data.decode().endswith(LINE_ENDS) else self._capturing
        # Each search may read all the rest of the text.
        searches = MAX_MATCH_WORK // ((linear.size if linear else 1) * (len(data) + 1))
        start = 0
        for _ in range(min(searches, MAX_MATCHES)):
            spans = linear.search(data, start) if linear else self._counted_search(data, start)
            if not spans:
                return
            yield spans
            begin, start = spans[0]
            if begin == start:
                if start == len(data):
                    return
                start += len(data[start : start + 4].decode(errors="ignore")[0].encode())
        raise _too_much()

    def _counted_search(self, data: bytes, start: int) -> Spans:
        try:  # PCRE2 counts afresh at each place where it tries
            found = self._within(MAX_MATCH_WORK >> 2 * len(data).bit_length()).search(data, start)
        except pcre2.LibraryError:
            raise _too_much() from None
        return [found.span(group) for group in range(found.re.groups + 1)] if found else []

    def _within(self, steps: int) -> Any:
        """A step may read the whole text, so callers allow fewer steps on longer texts."""
        if (steps := min(steps, MAX_STEPS)) not in self._counted:
            limits = f"(*UTF)(*ANYCRLF)(*LIMIT_MATCH={steps})(*LIMIT_HEAP={_HEAP_KIB})"
            try:  # compiled code would count steps in its processor's own way
                self._counted[steps] = pcre2.compile((limits + self._source).encode(), pcre2.ASCII, jit=False)
            except pcre2.PatternError as error:
                raise Refusal(f"the regular expression is wrong: {str(error).rpartition('; ')[2]}") from None
        return self._counted[steps]


def _too_much() -> BadValue:
    return BadValue("the regular expression needs too many steps for this text")


compiled = lru_cache(maxsize=256)(Regex)


def regexp(value: Any, pattern: Any) -> bool | None:
    if type(value) is not str or type(pattern) is not str:
        if value is None or pattern is None:
            return None
        value, pattern = as_subject(value), pattern_text(pattern)
    try:
        return compiled(pattern).matches(value)
    except Refusal as refusal:
        raise BadValue(str(refusal)) from None
