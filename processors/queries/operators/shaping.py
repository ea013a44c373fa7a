"""`order by`, `limit` and `distinct`, in Esper's order."""

from functools import partial

import msgspec

from processors.expressions.sorting import sortable
from processors.queries.binder import Shaping
from processors.stamps import Row

_to_json = msgspec.json.Encoder(order="sorted").encode


def shaped(shaping: Shaping | None, rows: list[Row]) -> list[Row]:
    """Of one update or interval. New rows and old ones are shaped apart, and the new come first."""
    if shaping is None or not rows:
        return rows
    return [row for new in (True, False) for row in _shaped(shaping, [row for row in rows if (row[1] >= 0) is new])]


def _sort_key(descending: tuple[bool, ...], row: Row) -> list[object]:
    return list(map(sortable, row[3].values(), descending))


def _shaped(shaping: Shaping, rows: list[Row]) -> list[Row]:
    if shaping.descending:
        rows.sort(key=partial(_sort_key, shaping.descending))
    if shaping.limit is not None:
        rows = rows[shaping.offset : shaping.offset + shaping.limit]
    if shaping.descending:
        rows = [(*row[:3], row[3][str(len(shaping.descending))]) for row in rows]
    if shaping.distinct:
        firsts: dict[bytes, Row] = {}
        for row in rows:
            firsts.setdefault(_to_json(row[3]), row)
        rows = list(firsts.values())
    return rows
