"""Regular expressions on RE2. It never backtracks, so a match takes time in proportion to its text."""

import re
from collections.abc import Callable

import re2

from schemas.errors import Refusal

MAX_PATTERN_SIZE = 5000  # instructions of RE2, which bound the work for each character
_FLAGS = "ims"
_MEMORY_BYTES = 1 << 20
_WHOLE_TEXT = re2._Anchor.ANCHOR_BOTH
_ANYWHERE = re2._Anchor.UNANCHORED

# A call to RE2 costs about a microsecond, and one to `re` a fifth of that. So `re` gets short ASCII texts, for patterns
# that mean the same to both, and that cannot backtrack far: each alternative makes at most two choices.
SHORT_TEXT_CHARS = 64
_SIMPLE_CHARS = 32
_CHARACTER = r"(?:[\w .,:;=@#%/-]|\\[dDwW./+*?-]|\[\^?(?:\w-\w|[\w .])++\])"
_CHOICE = rf"{_CHARACTER}++[*+?]|{_CHARACTER}*+\((?:{_CHARACTER}|\|)*+\)"  # a repeat, or a group of plain alternatives
_ALTERNATIVE = rf"(?:{_CHOICE}){{0,2}}{_CHARACTER}*+"
_SIMPLE = re.compile(rf"{_ALTERNATIVE}(?:\|{_ALTERNATIVE})*+", re.ASCII)


def short_matcher(source: str, flags: str) -> Callable[[str], object] | None:
    if len(source) > _SIMPLE_CHARS or not _SIMPLE.fullmatch(source):
        return None
    return re.compile(f"(?{flags}){source}" if flags else source, re.ASCII).fullmatch


class Pattern:
    def __init__(self, source: str, flags: str, capture: bool = False) -> None:
        if unknown := flags.strip(_FLAGS):
            raise Refusal(f"a regular expression takes the flags i, m and s, not {unknown[0]}")
        flagged = f"(?{flags}){source}" if flags else source
        options = re2.Options()
        options.log_errors, options.never_capture, options.max_mem = False, not capture, _MEMORY_BYTES
        try:
            compiled = re2.compile(flagged, options)
        except (re2.error, UnicodeError) as error:
            cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            raise Refusal(f"the regular expression is not in RE2's syntax: {cause}") from None
        self.size: int = compiled.programsize
        if self.size > MAX_PATTERN_SIZE:
            raise Refusal(f"the regular expression has {self.size} instructions; the limit is {MAX_PATTERN_SIZE}")
        # The public fullmatch spends several times as long on building its match object as on matching.
        self._spans = compiled._regexp.Match
        self.match_short = short_matcher(source, flags)

    def matches(self, text: str) -> bool:
        data = text.encode()
        return self._spans(_WHOLE_TEXT, data, 0, len(data))[0][0] == 0  # type: ignore[no-any-return]

    def search(self, data: bytes, start: int) -> list[tuple[int, int]]:
        """The spans of the first match and of its groups, if there is one."""
        spans: list[tuple[int, int]] = self._spans(_ANYWHERE, data, start, len(data))
        return spans if spans[0][0] >= 0 else []
