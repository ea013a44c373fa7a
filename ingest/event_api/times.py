"""The subset of ISO 8601 that PredictionIO reads, and the one form that it writes."""

import re
from datetime import UTC, datetime, timedelta, timezone

from schemas.errors import Refusal

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)
_OUTPUT_LENGTHS = {24, 29}

_match_input = re.compile(
    r"(\d{1,4})-(\d\d?)-(\d\d?)[Tt](\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,9}))?"
    r"(?:[Zz]|([+-])([01]\d|2[0-3])(?:(:?)([0-5]\d)(?:\10([0-5]\d))?)?)",
    re.ASCII,
).fullmatch
# These two judge every part but the date.
_TO_SECONDS = r"\d\d\d\d-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"
_match_usual = re.compile(
    rf"({_TO_SECONDS})(?:(\.\d\d\d)\d{{0,6}})?(?:Z|[+-]00:?00|([+-](?:[01]\d|2[0-3])):?([0-5]\d))", re.ASCII
).fullmatch
_match_outputs = re.compile(
    rf"(?:{_TO_SECONDS}\.\d\d\d(?:Z|[+-](?!00:00)(?:[01]\d|2[0-3]):[0-5]\d))*+", re.ASCII
).fullmatch


def parse_time(text: str, field: str) -> datetime:
    """Cut off at the millisecond. Seconds in the offset move into the time, since the output form has none."""
    try:
        if found := _match_input(text):
            year, month, day, hour, minute, second = map(int, found.groups()[:6])
            fraction, sign, hours, _, minutes, seconds = found.groups("0")[6:]
            direction = -1 if sign == "-" else 1
            zone = timezone(direction * timedelta(hours=int(hours), minutes=int(minutes)))
            moment = datetime(year, month, day, hour, minute, second, int(fraction.ljust(3, "0")[:3]) * 1000, zone)
            return moment - direction * timedelta(seconds=int(seconds))
    except (ValueError, OverflowError):
        pass
    raise Refusal(f"{field} must be a real date and time with a zone, such as 2020-01-02T03:04:05.678+05:30")


def format_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def output_form(text: str, field: str) -> str:
    if found := _match_usual(text):
        to_seconds, fraction, hours, minutes = found.groups()
        try:
            datetime.fromisoformat(to_seconds)
        except ValueError:
            pass
        else:
            fraction = fraction or ".000"
            return f"{to_seconds}{fraction}{hours}:{minutes}" if hours else f"{to_seconds}{fraction}Z"
    return format_time(parse_time(text, field))


def in_output_form(texts: list[str]) -> bool:
    try:
        return (
            bool(_match_outputs("".join(texts)))
            and set(map(len, texts)) <= _OUTPUT_LENGTHS
            and all(map(datetime.fromisoformat, texts))
        )
    except ValueError:
        return False


def epoch_ms(text: str, field: str) -> int:
    return (parse_time(text, field) - _EPOCH) // _MILLISECOND
