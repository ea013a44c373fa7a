"""The names of apps, streams and queries, and other text from a URL."""

import re

from schemas.errors import Refusal
from schemas.limits import NAME_PATTERN

_is_name = re.compile(NAME_PATTERN).fullmatch


def checked_name(name: str, kind: str) -> str:
    if not _is_name(name):
        raise Refusal(f"{kind} names have 1 to 80 letters, digits, '_' or '-', and do not start with '-'")
    return name


def checked_text(text: str, what: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise Refusal(f"{what} is not valid UTF-8") from None
    return text
