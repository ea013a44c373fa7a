"""`headrace status`: three plain tables."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace
from rich.filesize import decimal

from schemas.status import Overview, PartitionStatus, QueryStatus

_UNSERVED = 3  # 1 is a failure of the command, and 2 a mistake in its arguments


def print_status(status: Overview, app: str | None, *, as_json: bool) -> int:
    status = replace(status, queries=[query for query in status.queries if app in (None, query.app)])
    if as_json:
        print(msgspec.json.encode(status).decode())
    else:
        workers = [(each.url, each.state, _listed(each.partitions), _listed(each.standbys)) for each in status.workers]
        partition_titles = ("PARTITION", "STATE", "WORKER", "LAG RECORDS", "LAG EVENTS", "LAG SECONDS")
        tables = [
            _table(("WORKER", "STATE", "PARTITIONS", "STANDBYS"), workers),
            _table(partition_titles, [_partition(each) for each in status.partitions]),
            _table(("APP", "QUERY", "ROWS", "CPU SECONDS", "SIZE", "STATE"), [_query(each) for each in status.queries]),
        ]
        print(*tables, sep="\n\n")
    return 0 if all(each.state == "serving" for each in status.partitions) else _UNSERVED


def _partition(each: PartitionStatus) -> tuple[object, ...]:
    seconds = None if each.lag.seconds is None else f"{each.lag.seconds:.1f}"
    return each.partition, each.state, each.worker, each.lag.records, each.lag.events, seconds


def _query(each: QueryStatus) -> tuple[object, ...]:
    state = f"suspended: {each.suspension.reason}" if each.suspension else "running"
    return each.app, each.query, each.rows, f"{each.cpu_seconds:.1f}", decimal(each.state_bytes), state


def _listed(partitions: list[int]) -> str | None:
    return ",".join(map(str, partitions)) or None


def _table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [titles, *(["-" if cell is None else str(cell) for cell in row] for row in rows or [[None] * len(titles)])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
