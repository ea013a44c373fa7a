"""What is known about a file beforehand: from the flags, and from the statements that will read its events."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

Complain = Callable[[str], None]
TimeFormat = Literal["s", "ms", "us", "ns", "excel", "day-first", "month-first"]
Decimal = Literal["point", "comma"]


@dataclass(frozen=True)
class Options:
    time_field: str | None = None
    time_format: TimeFormat | None = None
    time_zone: str = "UTC"
    encoding: str | None = None
    separator: str | None = None
    decimal: Decimal | None = None
    text_columns: list[str] = field(default_factory=list)
    known_names: frozenset[str] = frozenset()  # fields that something is going to read
    known_texts: frozenset[str] = frozenset()  # those of them that are declared as strings


def folded(name: str) -> str:
    """`Order ID`, `order_id` and `orderId` fold alike."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def spelled_like(name: str, candidates: Iterable[str]) -> str | None:
    """The name itself if it is a candidate, else the only candidate that folds alike."""
    wanted = folded(name)
    alike = [candidate for candidate in candidates if folded(candidate) == wanted]
    return name if name in alike else alike[0] if len(alike) == 1 else None
