"""`headrace query`: says whether a query runs."""

from datetime import UTC, datetime

from services.client import QueryListing


def print_status(query: QueryListing) -> None:
    if suspension := query.suspension:
        print(f"{query.name}: suspended since {_spelled(suspension.since)}: {suspension.reason}")
    else:
        print(f"{query.name}: running")
    for ended in query.skipped:
        print(f"  skipped {_spelled(ended.since)} to {_spelled(ended.until or 0)}: {ended.reason}")


def _spelled(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")
