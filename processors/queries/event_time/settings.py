"""What a stream declares about its time."""

import re
from dataclasses import dataclass
from decimal import Decimal

from processors.periods import UNITS
from schemas.catalog import Stream
from schemas.errors import Refusal

DEFAULT_IDLE_MS = 10_000
MIN_IDLE_MS = 1000
MAX_DAYS = 3650

_UNIT_MS = {name: period.ms for name, period in UNITS.items() if not period.months}
_UNIT_MS |= {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_PART = rf"(\d{{1,15}}(?:\.\d{{1,9}})?) *({'|'.join(_UNIT_MS)})(?![a-z]) *"


@dataclass(frozen=True)
class Timing:
    field: str
    lateness_ms: int
    idle_ms: int


def timing_of(stream: Stream) -> Timing | None:
    """None for a stream that runs on the time of arrival. Raises `Refusal`."""
    if stream.time is None:
        if stream.lateness is not None or stream.idle is not None:
            raise Refusal("`lateness` and `idle` need `time`, the field that holds an event's time")
        return None
    if (declared := stream.fields.get(stream.time)) in ("boolean", "object", "array"):
        raise Refusal(f"the time field '{stream.time}' is declared as {declared}, but must be a number or a string")
    idle_ms = DEFAULT_IDLE_MS if stream.idle is None else _milliseconds("idle", stream.idle, MIN_IDLE_MS)
    return Timing(stream.time, _milliseconds("lateness", stream.lateness or 0, 0), idle_ms)


def _milliseconds(setting: str, length: int | str, least: int) -> int:
    if isinstance(length, str):
        text = length.strip().lower()
        if not re.fullmatch(f"(?:{_PART})+", text):
            raise Refusal(f'`{setting}` must be a number of milliseconds or a period such as "30 sec"')
        length = round(sum(Decimal(count) * _UNIT_MS[unit] for count, unit in re.findall(_PART, text)))
    if not least <= length <= MAX_DAYS * _UNIT_MS["day"]:
        raise Refusal(f"`{setting}` must lie between {least} milliseconds and {MAX_DAYS} days")
    return length
