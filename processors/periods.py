"""Lengths of time. Months follow the calendar, in UTC."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from schemas.errors import QueryError

_DAY_MS = 86_400_000
_MONTH_MS = 2_629_746_000  # on average
_MAX_MS = 3653 * _DAY_MS
_EPOCH = datetime.fromtimestamp(0, UTC)
_MS = timedelta(milliseconds=1)


class Period(NamedTuple):
    months: int
    ms: int

    def after(self, at_ms: int, times: int = 1) -> int:
        if self.months:
            at_ms = (_EPOCH + at_ms * _MS + relativedelta(months=self.months * times) - _EPOCH) // _MS
        return at_ms + self.ms * times

    def next_on_grid(self, origin_ms: int, at_ms: int) -> int:
        """The first of origin + i * period that is later than the time."""
        times = (at_ms - origin_ms) // (self.months * _MONTH_MS + self.ms) + (not self.months)
        while (boundary := self.after(origin_ms, times)) <= at_ms:
            times += 1
        return boundary


_LONG_UNITS = {
    "millisecond": Period(0, 1),
    "second": Period(0, 1000),
    "minute": Period(0, 60_000),
    "hour": Period(0, 3_600_000),
    "day": Period(0, _DAY_MS),
    "week": Period(0, 7 * _DAY_MS),
    "month": Period(1, 0),
    "year": Period(12, 0),
}
UNITS = _LONG_UNITS | {f"{unit}s": length for unit, length in _LONG_UNITS.items()}
UNITS |= {"msec": UNITS["millisecond"], "sec": UNITS["second"], "min": UNITS["minute"]}


def period_of(months: Decimal, ms: Decimal, position: tuple[int, int]) -> Period:
    if not 1 <= months * _MONTH_MS + ms <= _MAX_MS:
        raise QueryError("a period must lie between 1 millisecond and 10 years", *position)
    if months % 1:
        raise QueryError("a period takes whole months; use days for a part of one", *position)
    return Period(int(months), round(ms))
