"""A digest of the study's results that is slow enough to read."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import msgspec

Row = dict[str, Any]

# Each query's label, and how many of its rows a report shows.
_SHOWN = {
    "combined": ("combined", 2),
    "totals": ("latency, overall", 1),
    "by_customer": ("latency by customer", 1),
    "by_supplier": ("latency by supplier", 1),
    "missing_once": ("ALARM: missing C", 3),
}


class StudyView:
    queries = tuple(_SHOWN)

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._recent = {query: deque[Row](maxlen=size) for query, (_, size) in _SHOWN.items()}

    def watch(self, query: str, results: Iterable[bytes]) -> None:
        for result in results:
            row = msgspec.json.decode(result)["row"]
            with self._lock:
                self._counts[query] += 1
                # A summary is null once its group has left the window, which makes a dull sample.
                if query == "missing_once" or None not in row.values():
                    self._recent[query].append(row)

    def report(self) -> str:
        """The counts so far, and the newest rows since the last report."""
        with self._lock:
            combined, missing = self._counts["combined"], self._counts["missing_once"]
            lines = [f"\n{time.strftime('%X')}  {combined:,} transactions complete, {missing:,} alarms"]
            for query, rows in self._recent.items():
                lines += [f"  {_SHOWN[query][0]:<20} {_fields(row)}" for row in rows]
                rows.clear()
        return "\n".join(lines)


def _fields(row: Row) -> str:
    return " ".join(
        f"{name}={value:.0f}" if isinstance(value, float) else f"{name}={value}"
        for name, value in row.items()
        if value is not None
    )
