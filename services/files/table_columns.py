"""Finds what each column of a table holds, from all of its cells, and converts them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from services.files.options import Decimal

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "\u2013", "\u2014", "\\n"})
_BOOLEANS = {"true": True, "false": False}
_IDENTIFIER_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|no|nr|key|sku|zip|phone|version)|code)$|[a-z]I[dD]$")
# Leading zeros, a telephone number, or more digits than 64 bits hold.
_IDENTIFIER = re.compile(r"0\d+|\+\d{7,}|9\d{18}|\d{20,}")
# Many cells at once, each on a line: the usual case, and much the quickest.
_PLAIN_CELLS = r"(?:(?:-?(?:0|[1-9]\d{0,17})%s)?\n)*+"
_PLAIN_INTEGERS = re.compile(_PLAIN_CELLS % "", re.ASCII)
_MARKS: dict[Decimal, str] = {"point": ".", "comma": ","}
_PLAIN_FLOATS = {name: re.compile(_PLAIN_CELLS % rf"(?:[{mark}]\d+)?", re.ASCII) for name, mark in _MARKS.items()}
_GROUP_MARKS = " '\u2019\u00a0\u202f"
_CURRENCIES = "$€£¥"
_NEGATIVE = re.compile(r"\((.+)\)|[-\u2212](.+)|(.+)-")


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"\d{{1,19}}|[1-9]\d{{0,2}}(?:[{group}{_GROUP_MARKS}]\d{{3}}){{1,5}}"
    return re.compile(rf"(?:{whole}|(?=[{point}]\d))([{point}]\d+)?([eE][-+]?\d\d?)?", re.ASCII)


_NUMBERS: dict[Decimal, re.Pattern[str]] = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_TO_PLAIN = {"point": str.maketrans("", "", "," + _GROUP_MARKS), "comma": str.maketrans(",", ".", "." + _GROUP_MARKS)}


class OddCell(ValueError):
    """It is not what its column holds."""


def _number(cell: str, decimal: Decimal) -> int | float | None:
    negative = _NEGATIVE.fullmatch(cell.strip(_CURRENCIES))
    digits = (negative[negative.lastindex or 0] if negative else cell.removeprefix("+")).strip(_CURRENCIES + " \u00a0")
    if not (match := _NUMBERS[decimal].fullmatch(digits)):
        return None
    value = (float if match.lastindex else int)(digits.translate(_TO_PLAIN[decimal]))
    return -value if negative else value


class Column:
    def __init__(self, name: str, *, is_text: bool) -> None:
        self.name = name
        self.votes: dict[Decimal, int] = {"point": 0, "comma": 0}  # cells that are numbers in one notation only
        self.ambiguous: tuple[int, str] | None = None  # the first line and cell that the two read differently
        self._is_text = is_text
        self._numbers = self._booleans = self._others = 0
        self._fractions: set[Decimal] = set()

    @property
    def is_numeric(self) -> bool:
        """A few odd cells are mistakes, unless the name says that the column holds identifiers."""
        strays = self._others + self._booleans
        return not self._is_text and self._numbers > strays and not (strays and _IDENTIFIER_NAME.search(self.name))

    def survey(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        if self._is_text:
            return
        decimal = max(self.votes, key=self.votes.__getitem__)
        if joined := _joined(cells, _PLAIN_FLOATS[decimal] if self.votes[decimal] else _PLAIN_INTEGERS):
            self._numbers += len(cells) - cells.count("")
            if fractions := joined.count(_MARKS[decimal]):
                self.votes[decimal] += fractions
                self._fractions.add(decimal)
            return
        for line, cell in zip(lines, cells, strict=True):
            self._survey_cell(line, cell)
        if self._others > 100 + 10 * self._numbers:  # no need to look further
            self._is_text = True

    def _survey_cell(self, line: int, cell: str) -> None:
        if (word := cell.lower()) in _MISSING:
            return
        if _IDENTIFIER.fullmatch(cell):
            self._is_text = True
        readings = {decimal: value for decimal in _NUMBERS if (value := _number(cell, decimal)) is not None}
        self._fractions.update(decimal for decimal, value in readings.items() if type(value) is float)
        if not readings:
            self._booleans += word in _BOOLEANS
            self._others += word not in _BOOLEANS
            return
        self._numbers += 1
        if len(readings) == 1:
            self.votes[next(iter(readings))] += 1
        elif readings["point"] != readings["comma"]:
            self.ambiguous = self.ambiguous or (line, cell)

    def converter(self, decimal: Decimal) -> Callable[[Sequence[str]], list[Any]]:
        """It gives an `OddCell` in place of a cell that it cannot convert."""
        kind = float if decimal in self._fractions else int
        plain = _PLAIN_FLOATS[decimal] if kind is float else _PLAIN_INTEGERS

        def number(cell: str) -> Any:
            if cell.lower() in _MISSING:
                return None
            value = _number(cell, decimal)
            if value is None or (kind is int and abs(value) >> 63):  # type: ignore[operator]
                return OddCell(f"'{cell[:80]}' is not a number, as the rest of the column '{self.name}' is")
            return kind(value)

        def numbers(cells: Sequence[str]) -> list[Any]:
            if joined := _joined(cells, plain):
                return [kind(cell) if cell else None for cell in joined.replace(",", ".").splitlines()]
            return list(map(number, cells))

        if self.is_numeric:
            return numbers
        if self._booleans and not (self._is_text or self._others or self._numbers):
            return lambda cells: [_BOOLEANS.get(cell.lower()) for cell in cells]
        return lambda cells: [cell or None for cell in cells]


def _joined(cells: Sequence[str], pattern: re.Pattern[str]) -> str | None:
    joined = "\n".join(cells) + "\n"
    return joined if pattern.fullmatch(joined) and joined.count("\n") == len(cells) else None
