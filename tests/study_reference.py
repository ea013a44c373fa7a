"""The transaction study in plain Python, sharing no code with the engine: what its five queries must give.

Arrivals are (time, stream, event) and rows are (query, time, row), both in time order. Within one millisecond,
expiry comes first, then throttled output, then arrivals.
"""

from bisect import insort
from collections import Counter, defaultdict, deque
from itertools import product
from math import inf

A, B, C = STREAMS = ("TxnEventA", "TxnEventB", "TxnEventC")

# Each summary's group field, and the suffix of its aggregates' names.
SUMMARIES = {
    "totals": (None, "LatencyAC"),
    "by_customer": ("customerId", "LatencyAC"),
    "by_supplier": ("supplierId", "Latency"),
}
QUERIES = ("combined", *SUMMARIES, "missing")


def study_rows(arrivals, *, window_ms, c_window_ms, until, every_ms=None, origin=0):
    """Every query's rows up to the time `until`, inclusive, as {query: [(time, row)]}.

    `c_window_ms` is C's window in the `missing` query, and `window_ms` is every other window.
    With `every_ms`, the summaries have `output last every`, on a grid that starts at `origin`.
    """
    rows = {query: [] for query in QUERIES}
    for query, at, row in joined_rows(arrivals, window_ms=window_ms, c_window_ms=c_window_ms, until=until):
        rows[query].append((at, row))
    for query in SUMMARIES:
        rows[query] = list(
            summary_rows(query, rows["combined"], window_ms=window_ms, until=until, every_ms=every_ms, origin=origin)
        )
    return rows


def joined_rows(arrivals, *, window_ms, c_window_ms, until):
    """Yield the rows of `combined` and `missing`, holding no more than the windows do."""
    windows = {stream: _Window(window_ms) for stream in STREAMS}
    long_c = _Window(c_window_ms)

    def expire(now):
        while (due := min(windows[A].next_expiry, windows[B].next_expiry)) <= now:
            long_c.expire(due - 1)  # a C that leaves in the same millisecond is still seen
            for event in windows[A].expire(due) + windows[B].expire(due):
                if event["transactionId"] not in long_c.by_id:
                    row = {"transactionId": event["transactionId"], "customerId": event.get("customerId")}
                    yield "missing", due, row
        windows[C].expire(now)

    clock = None
    for at, stream, event in arrivals:
        if at > until:
            break
        if at != clock:
            yield from expire(at)
            clock = at
        windows[stream].add(at, event)
        if stream == C:
            long_c.add(at, event)
        key = event["transactionId"]
        sides = [[event] if name == stream else windows[name].by_id.get(key, ()) for name in STREAMS]
        for a, b, c in product(*sides):
            yield "combined", at, _combined(a, b, c)
    yield from expire(until)


def summary_rows(query, combined, *, window_ms, until, every_ms=None, origin=0):
    """Yield one summary's (time, row), given the (time, row) of `combined`."""
    field, suffix = SUMMARIES[query]
    groups = defaultdict(_Latencies)
    held = deque()
    changed = {}  # used as an ordered set
    next_output = origin + every_ms if every_ms else inf

    def output(at):
        for group in changed if field else [None]:
            low, high, mean = groups[group].summary()
            row = {"min" + suffix: low, "max" + suffix: high, "avg" + suffix: mean}
            yield at, {field: group, **row} if field else row
        changed.clear()

    def advance(now):
        nonlocal next_output
        while (due := min(held[0][0] if held else inf, next_output)) <= now:
            while held and held[0][0] == due:
                _, group, latency = held.popleft()
                groups[group].remove(latency)
                changed[group] = None
            if not every_ms:
                yield from output(due)
            elif due == next_output:
                yield from output(due)
                next_output += every_ms

    clock = None
    for at, row in combined:
        if at != clock:
            yield from advance(at)
            clock = at
        group = row[field] if field else None
        held.append((at + window_ms, group, row["latencyAC"]))
        groups[group].add(row["latencyAC"])
        changed[group] = None
        if not every_ms:
            yield from output(at)
    yield from advance(until)


def comparable(rows):
    """(time, row) pairs as a multiset: rows of one millisecond have no order, and floats count to nine digits."""
    return Counter(
        (at, *[(name, float(f"{value:.9g}") if type(value) is float else value) for name, value in sorted(row.items())])
        for at, row in rows
    )


def _combined(a, b, c):
    return {
        "transactionId": c["transactionId"],
        "customerId": a["customerId"],
        "supplierId": c["supplierId"],
        "latencyAC": c["timestamp"] - a["timestamp"],
        "latencyBC": c["timestamp"] - b["timestamp"],
        "latencyAB": b["timestamp"] - a["timestamp"],
    }


class _Window:
    def __init__(self, length_ms):
        self.by_id = {}
        self._length_ms = length_ms
        self._held = deque()

    @property
    def next_expiry(self):
        return self._held[0][0] if self._held else inf

    def add(self, at, event):
        self._held.append((at + self._length_ms, event))
        self.by_id.setdefault(event["transactionId"], []).append(event)

    def expire(self, now):
        leaving = []
        while self._held and self._held[0][0] <= now:
            _, event = self._held.popleft()
            leaving.append(event)
            same_id = self.by_id[event["transactionId"]]
            del same_id[0]
            if not same_id:
                del self.by_id[event["transactionId"]]
        return leaving


class _Latencies:
    def __init__(self):
        self._copies = Counter()
        self._distinct = []  # sorted
        self._count = self._total = 0

    def add(self, latency):
        if not self._copies[latency]:
            insort(self._distinct, latency)
        self._copies[latency] += 1
        self._count += 1
        self._total += latency

    def remove(self, latency):
        self._copies[latency] -= 1
        if not self._copies[latency]:
            self._distinct.remove(latency)
        self._count -= 1
        self._total -= latency

    def summary(self):
        if not self._count:
            return None, None, None
        return self._distinct[0], self._distinct[-1], self._total / self._count
