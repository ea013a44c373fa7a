"""Reads a table as events, one for each row."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from schemas.events import Event
from schemas.limits import MAX_EVENT_BYTES
from services.failure import Failure
from services.files.options import Complain, Decimal, Options, spelled_like
from services.files.source import Source
from services.files.spool import chunked, spooled
from services.files.table_columns import Column, OddCell
from services.files.table_layout import COMMENTS, find_layout, not_text

Row = tuple[int, list[str], int]  # its line, its cells and its rough size
Chunk = tuple[Sequence[int], list[list[str]]]  # some rows' lines, and their cells by column

_HEAD_LINES = 200
_TOTAL = re.compile(r"(grand |sub ?)?totals?:?|sum", re.IGNORECASE)
_FILLER = "-=_ \t\u00a0"  # all that a blank row or a ruled line holds


class Table:
    def __init__(self, source: Source, options: Options, complain: Complain) -> None:
        csv.field_size_limit(MAX_EVENT_BYTES)
        self._source = source
        self._options = options
        self._complain = complain
        self._head = list(itertools.islice(source.text, _HEAD_LINES))
        self._layout = find_layout(source.name, self._head, options)
        self.names = [name or f"column{place}" for place, name in enumerate(self._layout.names, 1)]
        texts = {self.column(name, "--text") for name in options.text_columns} | options.known_texts
        self._columns = [Column(name, is_text=name in texts) for name in self.names]

    def column(self, name: str, flag: str) -> str:
        if not (found := spelled_like(name, self.names)):
            raise Failure(f"{flag}: {self._source.name} has no column '{name}', but: {', '.join(self.names)}")
        return found

    def events(self) -> Iterator[list[tuple[int, Event]]]:
        """In chunks, with their lines. The whole file is read first, since any cell may decide its column's type."""
        rows = chunked(self._without_total(self._rows()), lambda row: row[2])
        with spooled(map(self._surveyed, rows)) as again:
            converters = [column.converter(self._decimal(column)) for column in self._columns]
            for lines, cells in self._source.shown(*again, "Processing"):
                columns = [convert(each) for convert, each in zip(converters, cells, strict=True)]
                yield self._assembled(lines, columns)

    def _rows(self) -> Iterator[Row]:
        layout, width = self._layout, len(self.names)
        named = max(place for place, name in enumerate(layout.names, 1) if name)
        lines = itertools.chain(self._head[layout.header_lines :], self._source.text)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
        first = layout.header_lines + 1
        line = first
        while True:
            try:
                for cells in reader:
                    text = "".join(cells)
                    if not text.isascii() and re.search("[\udc80-\udcff]", text):
                        raise not_text(self._source.name, line)
                    is_data = text.strip(_FILLER) and cells != layout.header  # joined files repeat the header
                    if is_data and (len(cells) == width or self._fit(line, cells, named)):
                        yield line, cells, len(text) + 8 * width
                    line = first + reader.line_num
                return
            except csv.Error as error:
                fault = f"{self._source.name}:{line}: a quote is misplaced or never closed ({error})"
                if first + reader.line_num > line + 1:  # it has swallowed other rows
                    raise Failure(fault) from None
                self._complain(fault)
                line += 1

    def _fit(self, line: int, cells: list[str], named: int) -> bool:
        """Empty cells after the last named column do not count."""
        width = len(self.names)
        if len(cells) >= named and not "".join(cells[width:]).strip():
            cells[:] = (cells + [""] * width)[:width]
            return True
        if not cells[0].startswith(COMMENTS):
            self._complain(f"{self._source.name}:{line}: the row has {len(cells)} cells, and the header {named}")
        return False

    def _without_total(self, rows: Iterator[Row]) -> Iterator[Row]:
        if not (last := next(rows, None)):
            return
        for row in rows:
            yield last
            last = row
        line, cells, _ = last
        if "" in cells and _TOTAL.fullmatch(next(filter(None, cells)).strip()):
            self._complain(f"{self._source.name}:{line}: this row is a total, and is left out")
        else:
            yield last

    def _surveyed(self, rows: list[Row]) -> Chunk:
        lines = [row[0] for row in rows]
        columns = [[row[1][place].strip() for row in rows] for place in range(len(self.names))]
        for column, cells in zip(self._columns, columns, strict=True):
            column.survey(lines, cells)
        return lines, columns

    def _decimal(self, column: Column) -> Decimal:
        """By the column's own cells, or else by the other columns'."""
        if self._options.decimal:
            return self._options.decimal
        for voters in ([column], [each for each in self._columns if each.is_numeric]):
            point, comma = (sum(voter.votes[decimal] for voter in voters) for decimal in ("point", "comma"))
            if point != comma:
                return "point" if point > comma else "comma"
        if column.is_numeric and column.ambiguous and ("," in column.ambiguous[1] or self._layout.separator == ";"):
            line, cell = column.ambiguous
            raise Failure(
                f"{self._source.name}:{line}: '{cell}' in the column '{column.name}' may have decimals or thousands; "
                "give --decimal point or --decimal comma"
            )
        return "point"

    def _assembled(self, lines: Sequence[int], columns: list[list[object]]) -> list[tuple[int, Event]]:
        odd: dict[int, str] = {}
        for column, values in zip(self._columns, columns, strict=True):
            if column.is_numeric and OddCell in map(type, values):
                hint = f"correct it, or give --text '{column.name}'"
                odd |= {
                    line: f"{value}; {hint}"
                    for line, value in zip(lines, values, strict=True)
                    if type(value) is OddCell
                }
        for line, fault in sorted(odd.items()):
            self._complain(f"{self._source.name}:{line}: {fault}")
        events: Iterable[Event] = map(dict, map(zip, itertools.repeat(self.names), zip(*columns, strict=True)))
        numbered = [entry for entry in zip(lines, events, strict=True) if entry[0] not in odd]
        for name, written in zip(self.names, self._layout.names, strict=True):
            for _, event in () if written else numbered:  # an unnamed column is mostly an empty one
                if event[name] is None:
                    del event[name]
        return numbered
