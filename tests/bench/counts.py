"""Expected row counts for runs that are too long, or too unrepeatable, for a row-by-row check."""

from collections import Counter

from tests.bench.report import BenchmarkFailure
from tests.study_reference import joined_rows

# A simulated transaction has an id of its own and is over within three seconds. So any longer window gives the same
# rows, only with the alarms later, and the reference need not hold 24 million events to count them.
_AMPLE_WINDOW_MS = 5000


def expected_counts(arrivals, *, window_ms, until):
    """The rows of `combined` and `missing` up to a time. Reads the arrivals to their end."""
    short_ms = min(window_ms, _AMPLE_WINDOW_MS)
    delays = {"combined": 0, "missing": window_ms - short_ms}
    rows = joined_rows(arrivals, window_ms=short_ms, c_window_ms=2 * short_ms, until=until + _AMPLE_WINDOW_MS)
    return Counter(query for query, at, _ in rows if at + delays[query] <= until)


def check_count(query, expected, found):
    if not expected:
        raise BenchmarkFailure(f"the input is too short for {query} to give a row")
    if found != expected:
        raise BenchmarkFailure(f"{query} has {found:,} rows instead of {expected:,}")
    return found
