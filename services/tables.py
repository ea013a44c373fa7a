"""Writes rows of numbers and text as CSV or Parquet."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from schemas.activity import as_text
from schemas.limits import MIB

Row = list[Any]

_GROUP_BYTES = 8 * MIB
_CELL_BYTES = 32
_MAX_INT64 = (1 << 63) - 1
# What a spreadsheet would evaluate. The apostrophe is escaped too, so that dropping one always undoes it.
_FORMULA = re.compile(r"[\t\r\n']|\s*[=+@\uff1d\uff0b\uff0d\uff20-]")
_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")


class Columns:
    """Finds the one type that holds all of a column's values: int, float or str. True and false are 1 and 0."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.types: list[type] = [int] * len(names)

    def admit(self, row: Row) -> None:
        for place, value in enumerate(row):
            if type(value) is str:
                self.types[place] = str
            elif self.types[place] is int and (type(value) is float or abs(value) > _MAX_INT64):
                self.types[place] = float

    def typed(self, rows: Iterable[Row]) -> Iterator[Row]:
        conversions: list[Any] = [as_text if kind is str else kind for kind in self.types]
        return ([convert(value) for convert, value in zip(conversions, row, strict=True)] for row in rows)


def write_csv(file: BinaryIO, columns: Columns, rows: Iterable[Row]) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in itertools.chain([columns.names], columns.typed(rows)):
        writer.writerow([_inert(cell) if type(cell) is str else cell for cell in row])
    text.detach()


def _inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_parquet(file: BinaryIO, columns: Columns, rows: Iterable[Row]) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    schema = pyarrow.schema(zip(columns.names, map(types.get, columns.types), strict=True))
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in _groups(columns.typed(rows)):
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))


def _groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += _CELL_BYTES * len(row) + sum(len(cell) for cell in row if type(cell) is str)
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
