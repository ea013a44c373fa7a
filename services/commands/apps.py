"""What `headrace app` and `headrace accesskey` ask and print."""

import re
import sys
from collections.abc import Sequence

from schemas.catalog import Retention
from services.failure import Failure
from services.store_client import AppListing, KeyListing

_UNIT_MS = {"day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1000, "millisecond": 1}
_SHORT_UNITS = {"d": "day", "h": "hour", "min": "minute", "s": "second", "sec": "second", "ms": "millisecond"}


def confirm(what: str, *, force: bool) -> None:
    if not force:
        print(f"This deletes {what}, for good. Type YES to go on: ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip() != "YES":
            raise Failure("nothing was deleted; answer YES, or use --force")


def duration_ms(text: str) -> int:
    if found := re.fullmatch(r"([0-9]{1,15}) *([a-z]+)", text.strip().lower()):
        unit = _SHORT_UNITS.get(found[2], found[2].removesuffix("s"))
        if unit in _UNIT_MS:
            return int(found[1]) * _UNIT_MS[unit]
    raise Failure(f"--duration takes a whole number of days, hours, minutes or seconds, such as '30 days': {text!r}")


def print_app(app: AppListing) -> None:
    print(f"Name: {app.name}")
    print(f"ID: {_id_of(app)}")
    print(f"Description: {app.description}")
    print(f"Channels: {', '.join(app.channels) or '(none)'}")
    print(f"Retention: {_retention_of(app.retention) if app.retention else '(all events are kept)'}")


def print_keys(apps: Sequence[AppListing], keys: Sequence[KeyListing]) -> None:
    rows = [("Name", "ID", "Access Key", "Allowed Events")]
    for app in apps:
        own = [(key.id, _events_of(key)) for key in keys if app.name in key.apps]
        rows += [(app.name, _id_of(app), *key) for key in own or [("(none)", "")]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _id_of(app: AppListing) -> str:
    return "-" if app.id is None else str(app.id)


def _events_of(key: KeyListing) -> str:
    return ",".join(key.events) or ("(all)" if "write" in key.rights else "(none)")


def _retention_of(retention: Retention) -> str:
    parts = []
    if duration := retention.duration_ms:
        unit = next(unit for unit, ms in _UNIT_MS.items() if duration % ms == 0)
        count = duration // _UNIT_MS[unit]
        parts.append(f"{count} {unit}{'' if count == 1 else 's'}")
    if retention.compress_properties:
        parts.append("compress properties")
    if retention.remove_duplicates:
        parts.append("remove duplicates")
    return ", ".join(parts)
