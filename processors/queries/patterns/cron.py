"""The schedules of timer:at."""

from bisect import bisect_left
from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

_SATURDAY = 6
_LONGEST_WAIT_DAYS = 8 * 366  # for a 29 February


@dataclass(frozen=True)
class Schedule:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...] | None  # None is any
    months: tuple[int, ...]
    weekdays: tuple[int, ...] | None  # from 0 for Sunday
    seconds: tuple[int, ...] = (0,)
    zone: str | None = None
    special: str | None = None  # what the days mean: "last", "lastweekday", "weekday", or "last of" for the weekdays

    def after(self, at_ms: int) -> int | None:
        """The next time, if there is any. As in Esper, it keeps the milliseconds of the given one."""
        seconds, ms = divmod(at_ms, 1000)
        found = _second_after(self, seconds)
        return None if found is None else found * 1000 + ms

    def _search(self, seconds: int) -> int | None:
        zone = ZoneInfo(self.zone) if self.zone else UTC
        start = datetime.fromtimestamp(seconds + 1, zone)
        for day in (start.date() + timedelta(days) for days in range(_LONGEST_WAIT_DAYS)):
            if day.month in self.months and self._falls_on(day):
                earliest = start.time() if day == start.date() else time()
                if found := self._first_from(earliest):
                    return int(datetime.combine(day, found.replace(fold=earliest.fold), zone).timestamp())
        return None

    def _first_from(self, earliest: time) -> time | None:
        for hour in self.hours[bisect_left(self.hours, earliest.hour) :]:
            first_minute = earliest.minute if hour == earliest.hour else 0
            for minute in self.minutes[bisect_left(self.minutes, first_minute) :]:
                first_second = earliest.second if (hour, minute) == (earliest.hour, earliest.minute) else 0
                for second in self.seconds[bisect_left(self.seconds, first_second) :]:
                    return time(hour, minute, second)
        return None

    def _falls_on(self, day: date) -> bool:
        length, weekday = monthrange(day.year, day.month)[1], day.isoweekday() % 7
        match self.special:
            case "last":
                return day.day == length
            case "lastweekday":
                return day.day == _nearest_workday(day, length, length)
            case "weekday":
                return any(day.day == _nearest_workday(day, wanted, length) for wanted in self.days or ())
            case "last of":
                return weekday in (self.weekdays or ()) and day.day > length - 7
        if self.days is None and self.weekdays is None:
            return True
        return day.day in (self.days or ()) or weekday in (self.weekdays or ())


_second_after = lru_cache(maxsize=256)(Schedule._search)  # many matches may set their timers in one second


def _nearest_workday(month: date, wanted: int, length: int) -> int:
    workdays = (day for day in range(1, length + 1) if month.replace(day=day).isoweekday() < _SATURDAY)
    return min(workdays, key=lambda day: abs(day - wanted))
