"""The `live` workload: the whole stack, fed over HTTP at the study's rate on the wall clock."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import msgspec

from schemas.topics import Topics
from tests.bench import report, traffic, usage
from tests.bench.counts import check_count
from tests.bench.follower import Follower
from tests.bench.job import COMMIT_MS, Job
from tests.bench.report import BenchmarkFailure, say
from tests.bench.stack import running_stack
from tests.study_reference import STREAMS, SUMMARIES, C

_SENDERS = 8
_CATCH_UP_SECONDS = 120
_TOPICS = Topics()


@dataclass
class Request:
    due: float  # seconds into the run
    stream: str
    body: bytes
    ids: list[str]
    acknowledged: float | None = None  # on the monotonic clock


def run(folder, seconds, window):
    say("simulating the input")
    requests = [
        Request(at / 1000, stream, msgspec.json.encode(events), [event[traffic.KEY] for event in events])
        for at, stream, events in takewhile(lambda request: request[0] < seconds * 1000, traffic.requests(0))
    ]
    with running_stack(folder) as stack:
        say(f"the stack is up: {stack.pids}")
        topics = register(stack, Job(origin=0, window_ms=window * 1000, every_ms=None))
        with (
            closing(Follower(stack.broker, topics["combined"])) as combined,
            closing(Follower(stack.broker, topics["totals"])) as totals,
        ):
            figures = _feed_and_measure(stack, requests, totals)
            say(f"waiting {window} s for the last alarms")
            time.sleep(window)
            checked = _check_counts(stack.broker, topics, requests)
        figures["ack_to_combined_row_ms"] = _percentiles(_row_latencies(requests, combined.batches))
        figures["peak_rss_mib"] = {role: usage.peak_rss_mib(pid) for role, pid in stack.pids.items()}
    say(str({name: figure for name, figure in figures.items() if name != "lag"}))
    conditions = {
        "offered_events_per_second": traffic.RATE,
        "events_per_request": traffic.BATCH_EVENTS,
        "linger": "the gateway's default",
        "partitions": traffic.PARTITIONS,
        "commit_interval_ms": COMMIT_MS,
        "seconds": seconds,
        "window_seconds": [window, 2 * window],
    }
    report.save_details("live", {"conditions": conditions, **figures, "rows_checked": checked})


def register(stack, job):
    for stream in STREAMS:
        stack.call("PUT", f"/v1/streams/{stream}", msgspec.json.encode({"key": traffic.KEY}))
    return {
        query: stack.call("PUT", f"/v1/queries/{query}", msgspec.json.encode({"epl": epl}))["topic"]
        for query, epl in job.statements().items()
    }


def _feed_and_measure(stack, requests, summaries):
    def post(number, request):
        time.sleep(max(started + request.due - time.monotonic(), 0))
        path = f"/v1/streams/{request.stream}/events"
        reply = stack.call("POST", path, request.body, {"Idempotency-Key": f"request-{number}"})
        request.acknowledged = time.monotonic()
        if reply["accepted"] != len(request.ids):
            raise BenchmarkFailure(f"the gateway rejected events: {reply}")

    before = {role: usage.cpu_seconds(pid) for role, pid in stack.pids.items()}
    started = time.monotonic()
    lag = []
    with ThreadPoolExecutor(_SENDERS) as senders:
        posts = [senders.submit(post, *entry) for entry in enumerate(requests)]
        while not all(future.done() for future in posts):
            time.sleep(1)
            lag.append(_lag(stack.broker, started, summaries))
        for future in posts:
            future.result()
    fed = max(request.acknowledged for request in requests)
    ends = stack.broker.ends([_TOPICS.events])
    _wait("work off its input", lambda: not behind(stack.broker, ends))
    caught_up = time.monotonic()
    cpu = {role: usage.cpu_seconds(pid) - before[role] for role, pid in stack.pids.items()}
    events = sum(len(request.ids) for request in requests)
    # The simulator takes two seconds to reach its rate, so they are left out.
    steady = [request for request in requests if request.due > 3] or requests
    steady_events = sum(len(request.ids) for request in steady[1:])
    return {
        "events": events,
        "achieved_events_per_second": round(steady_events / (fed - started - steady[0].due)),
        # From when a request was due, so that a stalled sender cannot hide a delay.
        "due_to_ack_ms": _percentiles([request.acknowledged - started - request.due for request in requests]),
        "lag_at_end": lag[-1],
        "caught_up_after_seconds": round(caught_up - fed, 2),
        "cores_used": {role: round(used / (caught_up - started), 3) for role, used in cpu.items()},
        "events_per_cpu_second": {role: round(events / used) for role, used in cpu.items()},
        "lag": lag,
    }


def _lag(broker, started, summaries):
    """The worker publishes its offsets about once a second, so even a prompt one shows up to a second of records."""
    return {
        "second": round(time.monotonic() - started, 1),
        "input_records": behind(broker, broker.ends([_TOPICS.events])),
        "summary_age_ms": summaries.newest_time and round(time.time() * 1000 - summaries.newest_time),
    }


def behind(broker, ends):
    committed = broker.committed(_TOPICS.worker_group, _TOPICS.events)
    return sum(max(end - committed[partition], 0) for (_, partition), end in ends.items())


def check_joins(broker, topics, requests):
    """Each transaction is over long before its window is, so the counts follow from which of its events were sent."""
    streams = defaultdict(set)
    for request in requests:
        for key in request.ids:
            streams[key].add(request.stream)
    expected = Counter()
    for sent in streams.values():
        expected["combined"] += len(sent) == len(STREAMS)
        expected["missing"] += 0 if C in sent else len(sent)

    count = partial(_count, broker, topics)
    _wait("give its alarms", lambda: count("missing") >= expected["missing"])
    return {query: check_count(query, rows, count(query)) for query, rows in expected.items()}


def _count(broker, topics, query):
    return sum(1 for _ in broker.read(topics[query]))


def _check_counts(broker, topics, requests):
    checked, count = check_joins(broker, topics, requests), partial(_count, broker, topics)
    arrivals = [(at, msgspec.json.decode(value)) for at, value in broker.read(topics["combined"])]
    for query, (field, _) in SUMMARIES.items():
        # A row for each arrival, and one for each group in each millisecond in which it loses any.
        rows = len(arrivals) + len({(at, row.get(field)) for at, row in arrivals})
        _wait(f"finish {query}", lambda query=query, rows=rows: count(query) >= rows)
        checked[query] = check_count(query, rows, count(query))
    return checked


def _wait(goal, reached):
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while not reached():
        if time.monotonic() > deadline:
            raise BenchmarkFailure(f"the stack did not {goal} within {_CATCH_UP_SECONDS} s")
        time.sleep(0.1)


def _row_latencies(requests, batches):
    """From the acknowledgement of a transaction's last event."""
    in_order = sorted(requests, key=lambda request: request.acknowledged)
    completed = {key: request.acknowledged for request in in_order for key in request.ids}
    return [seen - completed[msgspec.json.decode(row)[traffic.KEY]] for seen, rows in batches for row in rows]


def _percentiles(seconds):
    ordered = sorted(seconds)
    ranks = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}
    return {name: round(1000 * ordered[round(rank * (len(ordered) - 1))]) for name, rank in ranks.items()}
