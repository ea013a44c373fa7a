"""Finds a table's separator and header among the first lines of a file."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from services.failure import Failure
from services.files.options import Options, folded, spelled_like

COMMENTS = ("# ", "```")

_SEPARATORS = "\t;|,"  # the earlier wins a tie
_TITLE_ROWS = 30
_NO_SEPARATOR = "\x1f"
_DECLARATION = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_VALUE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")  # a number or a date, which no header has

Rows = list[tuple[int, list[str]]]  # each with the number of lines up to its end


@dataclass(frozen=True)
class Layout:
    separator: str
    header_lines: int  # how many lines come before the data
    header: list[str]  # as written
    names: list[str]


def find_layout(file: str, head: list[str], options: Options) -> Layout:
    declared = _DECLARATION.match(head[0])
    # A blank line in place of a comment keeps the numbering.
    lines = ["\n" if line.startswith(COMMENTS) or _DECLARATION.match(line) else line for line in head]
    separator = options.separator or (declared[1] if declared else _likeliest_separator(lines, options))
    rows = _rows(lines, separator)
    if not rows:
        raise Failure(f"{file} holds neither JSON nor a table")
    header_lines, header = _header(rows, options)
    if not _known(header, options) and (value := next(filter(_VALUE.fullmatch, header), None)):
        raise Failure(f"{file}:{header_lines}: expected a header that names the columns, and found '{value}'")
    if len(rows) == 1 and len(header) == 1 and not _known(header, options):
        raise Failure(f"{file} holds neither JSON nor a table")
    if re.search("[\udc80-\udcff]", "".join(header)):
        raise not_text(file, header_lines)
    names = [_name(cell, header, options) for cell in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise Failure(f"{file}:{header_lines}: two columns are called '{repeated[0]}'")
    return Layout(separator, header_lines, header, names)


def not_text(file: str, line: int) -> Failure:
    return Failure(f"{file}:{line}: not UTF-8 text; save the file as UTF-8, or name its --encoding, such as cp1252")


def _rows(lines: list[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # reported when the rows are read in earnest
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((reader.line_num, cells))
    return rows


def _likeliest_separator(lines: list[str], options: Options) -> str:
    """The one that sets a known name apart, and then gives the most rows of one width."""

    def merit(separator: str) -> tuple[bool, int, bool]:
        rows = [cells for _, cells in _rows(lines, separator)]
        split = [cells for cells in rows if len(cells) > 1]
        even = max(Counter(map(len, split)).values(), default=0)
        # If the first row lacks it, a separator has to be in most rows, or in the last ones.
        if not split or not (len(rows[0]) > 1 or 2 * even > len(rows) or rows[-2:] == split[-2:]):
            return False, 0, False
        return any(_known(cells, options) for cells in split[:_TITLE_ROWS]), even, len(rows[0]) > 1

    best = max(_SEPARATORS, key=merit)
    return best if any(merit(best)) else _NO_SEPARATOR


def _header(rows: Rows, options: Options) -> tuple[int, list[str]]:
    """The row with the most known names; else the first that, unlike a title, spans the usual columns."""
    filled = Counter(place for _, cells in rows for place, cell in enumerate(cells) if cell)
    usual = [place for place, count in filled.items() if place and 2 * count > len(rows)]

    def merit(row: tuple[int, list[str]]) -> tuple[bool, int]:
        cells = row[1]
        spans = all(place < len(cells) and cells[place] for place in usual)
        known = _known(cells, options)
        return spans or known > 1, known

    # A row below the first row of values is data, whatever it says.
    values = [place for place, row in enumerate(rows) if sum(map(bool, map(_VALUE.fullmatch, row[1]))) > 1]
    return max(rows[: min([*values, _TITLE_ROWS]) + 1], key=merit)


def _known(cells: list[str], options: Options) -> int:
    return len(set(map(folded, cells)) & set(map(folded, {*options.known_names, options.time_field or "\0"})))


def _name(cell: str, header: list[str], options: Options) -> str:
    """As the statements spell it, unless that would be another column's name."""
    known = spelled_like(cell, options.known_names)
    return known if known and spelled_like(known, header) == cell else cell
