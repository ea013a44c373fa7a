"""Reads a time field's values as milliseconds since 1970."""

import re
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from schemas.errors import Refusal
from schemas.limits import MAX_TIME_MS
from services.failure import Failure
from services.files.options import Options

_MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}
_DAY_MS = 86_400_000
_EXCEL_1970 = 25_569
_EARLIEST_SECONDS = 10**8  # 1973. From then on, a number's size tells its unit.
_NUMBER = re.compile(r"-?\d{1,19}(\.\d+)?", re.ASCII)
_COMPACT = re.compile(r"((?:19[7-9]|20\d)\d(?:0[1-9]|1[0-2])[0-3]\d)(\d{6})?")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_CLOCK = re.compile(r"(?<![\d+:-])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:])")
_LOG_DATE = re.compile(r"\[?(\d\d?/[A-Za-z]{3}/\d{4}):([^]]*)]?")  # of a web server
_GMT_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[-+]\d)| \(.*\)$")


class Undecided(Exception):
    """A date could have its day or its month first, and no other has told yet."""


class Times:
    def __init__(self, name: str, sample: Sequence[Any], options: Options) -> None:
        """The sample, of the first values, shows what a number means."""
        try:
            self._zone = UTC if options.time_zone == "UTC" else ZoneInfo(options.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Failure(f"--time-zone {options.time_zone} is unknown; write it like Europe/Berlin") from None
        self._day_first = {"day-first": True, "month-first": False}.get(options.time_format or "")
        self._unit = options.time_format if options.time_format and self._day_first is None else _unit(name, sample)
        self._hour = lru_cache(1 << 16)(self._read_hour)

    def read(self, value: Any) -> int:
        """Raises a `Refusal`, or `Undecided`."""
        try:
            if type(value) is str:
                at = self._from_text(value.strip())
            elif type(value) is int or type(value) is float:
                at = self._from_number(value)
            else:
                raise ValueError
        except (ValueError, OverflowError):
            raise Refusal("is missing" if value is None else f"is no date or time: {value!r:.80}") from None
        if not 0 <= at <= MAX_TIME_MS:
            raise Refusal(f"is not between 1970 and 2109: {value!r:.80}")
        return at

    def _from_number(self, number: float) -> int:
        if self._unit == "by size":
            for per_unit in _MS_PER_UNIT.values():
                if 1000 * _EARLIEST_SECONDS <= number * per_unit <= MAX_TIME_MS:
                    return _scaled(number, per_unit)
            raise ValueError
        if self._unit == "excel":
            return self._local(datetime.fromtimestamp(round((number - _EXCEL_1970) * _DAY_MS) / 1000, UTC))
        if self._unit == "compact":
            digits = str(number)
            return self._local(datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}"))
        return _scaled(number, _MS_PER_UNIT[self._unit])

    def _from_text(self, text: str) -> int:
        if _NUMBER.fullmatch(text):
            return self._from_number(float(text) if "." in text else int(text))
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return self._from_spelling(text)
        return _milliseconds(moment) if moment.tzinfo else self._local(moment)

    def _from_spelling(self, text: str) -> int:
        """The general parser is slow, so it sees only the full hour, which many values share."""
        if log_date := _LOG_DATE.fullmatch(text):
            text = f"{log_date[1]} {log_date[2]}"
        past_hour = 0
        if clock := _CLOCK.search(text):
            past_hour = int(clock[2]) * 60_000 + _scaled(float((clock[3] or "0").replace(",", ".")), 1000)
            text = f"{text[: clock.end(1)]}:00{text[clock.end() :]}"
        return self._hour(text) + past_hour

    def _read_hour(self, text: str) -> int:
        if date := _NUMERIC_DATE.search(text):
            text = f"{text[: date.start()]}{self._year_first(date)}{text[date.end() :]}"
        return _parse(text, self._zone)

    def _year_first(self, date: re.Match[str]) -> str:
        first, second = int(date[1]), int(date[3])
        if self._day_first is None and first != second:
            if date[2] != "." and max(first, second) <= 12:  # dots always have the day first
                raise Undecided
            if min(first, second) > 12:
                raise ValueError
            self._day_first = second <= 12
        day, month = (first, second) if self._day_first else (second, first)
        year = int(date[4]) if len(date[4]) == 4 else 1970 + (int(date[4]) + 30) % 100
        return f"{year}-{month:02}-{day:02}" if month <= 12 else "no date"

    def _local(self, moment: datetime) -> int:
        return _milliseconds(moment.replace(tzinfo=self._zone))


def _unit(name: str, sample: Sequence[Any]) -> str:
    texts = [text for text in (str(value).strip() for value in sample) if _NUMBER.fullmatch(text)]
    if texts and all(map(_COMPACT.fullmatch, texts)):
        return "compact"
    numbers = list(map(float, texts))
    if not numbers or 2 * len(numbers) < len(sample) or statistics.median_high(numbers) >= _EARLIEST_SECONDS:
        return "by size"
    if re.search(r"(?i)(?<!milli)(?<!m)sec|date|day|_s$", name) or not all(map(float.is_integer, numbers)):
        raise Failure(
            f"the time field '{name}' holds numbers such as {texts[-1]}, whose unit is unclear; "
            "give --time-format s, ms or excel"
        )
    return "ms"


def _scaled(number: float, ms_per_unit: float) -> int:
    """Cut to whole milliseconds, though 1.001 seconds are a hair less than 1001 of them as a float."""
    if type(number) is int and ms_per_unit < 1:
        return number // round(1 / ms_per_unit)
    return int(number * ms_per_unit) if type(number) is int else int(number * ms_per_unit + 0.0005)


def _milliseconds(moment: datetime) -> int:
    return _scaled(moment.timestamp(), 1000)


def _parse(text: str, zone: tzinfo) -> int:
    def known_zone(name: str | None, offset: int | None) -> Any:
        if name and offset is None:
            raise Refusal(f"has the zone {name}, which may mean several; write an offset such as +02:00")
        return zone if offset is None else offset

    # The parser takes GMT+2 for two hours behind, and fills in what is missing from the default.
    text = _GMT_OFFSET.sub("", text)
    moment, other = (parser.parse(text, default=datetime(2000 + n, n, n), tzinfos=known_zone) for n in (1, 3))
    if moment != other:
        raise ValueError
    return _milliseconds(moment)
