"""The `study` workload: Headrace and its peers on one broker and one input, each checked against the reference."""

from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain

import msgspec

from tests.bench import report, traffic
from tests.bench.broker import local_broker
from tests.bench.headrace_side import Headrace
from tests.bench.job import COMMIT_MS, Job
from tests.bench.peers import Faust, KafkaStreams, KafkaStreamsOnEnvelopes, build_kafka_streams
from tests.bench.report import BenchmarkFailure, say
from tests.study_reference import QUERIES, comparable, study_rows

# The record forms that each side is given. It keeps its better figure.
SIDES = {
    "headrace": {"envelopes": Headrace},
    "kafka-streams": {"envelopes": KafkaStreamsOnEnvelopes, "events": KafkaStreams},
    "faust": {"events": Faust},
}
FORMS = ("envelopes", "events")
EVERY_MS = 1000
# The sides take turns, so that a spell in which the machine is slow falls on all of them.
ROUNDS = 6


@dataclass(frozen=True)
class Size:
    """In simulated seconds."""

    window: int
    warm_up: int
    measured: int


class Workload:
    """The input of one size, and the rows that it must give."""

    def __init__(self, size, rounds=ROUNDS):
        self.size = size
        self.job = Job(traffic.driven_origin(), size.window * 1000, EVERY_MS)
        source = traffic.Traffic(self.job.origin)
        self.warm_up = list(source.until(size.warm_up))
        ends = [size.warm_up + size.measured * number // rounds for number in range(1, rounds + 1)]
        self.stretches = [(list(source.until(end)), self.job.time_at(end)) for end in ends]
        self.until = self.job.time_at(ends[-1])
        rows = study_rows(
            traffic.arrivals(chain(self.warm_up, *(batches for batches, _ in self.stretches))),
            window_ms=self.job.window_ms,
            c_window_ms=self.job.c_window_ms,
            until=self.until,
            every_ms=EVERY_MS,
            origin=self.job.origin,
        )
        self.expected = {query: comparable(rows[query]) for query in QUERIES}


def run(folder, sides, forms, size, faust_size):
    if "kafka-streams" in sides:
        build_kafka_streams()
    sizes = {side: faust_size if side == "faust" else size for side in sides}
    say("simulating the input and working out its rows")
    workloads = {each: Workload(each) for each in set(sizes.values())}
    runs = {}
    with local_broker(folder / "kafka") as broker, ExitStack() as running:
        entrants = []
        for side in sides:
            workload = workloads[sizes[side]]
            for form in [form for form in SIDES[side] if form in forms]:
                worker = running.enter_context(SIDES[side][form](f"{side}-{form}", broker, workload.job, folder))
                worker.feed(workload.warm_up)
                worker.drain(workload.job.time_at(workload.size.warm_up))
                entrants.append((side, form, worker, workload))
        for number in range(ROUNDS):
            for _, _, worker, workload in entrants:
                worker.measure(*workload.stretches[number])
        for side, form, worker, workload in entrants:
            runs.setdefault(side, {})[form] = checked_figures(worker, workload)
    figures = {side: max(run["events_per_cpu_second"] for run in runs[side].values()) for side in runs}
    for side, figure in figures.items():
        say(f"{side:>14}: {figure:>8,} events per CPU second")
    report.save("bench.json", "study", figures)
    report.save_details("study", {"conditions": conditions(), "sides": runs})


def conditions():
    return {
        "seed": traffic.SEED,
        "simulated_events_per_second": traffic.RATE,
        "events_per_request": traffic.BATCH_EVENTS,
        "linger": "none: each request makes its own envelope for each partition",
        "partitions": traffic.PARTITIONS,
        "commit_interval_ms": COMMIT_MS,
    }


def check(query, expected, rows):
    """Gives the number of rows, which must be exactly those expected."""
    found = comparable(rows)
    if not expected:
        raise BenchmarkFailure(f"the input is too short for {query} to give a row")
    if found != expected:
        absent, surplus = expected - found, found - expected
        raise BenchmarkFailure(
            f"{query}: {absent.total()} of {expected.total()} rows are absent, such as {list(absent)[:2]}, "
            f"and {surplus.total()} should not be there, such as {list(surplus)[:2]}"
        )
    return found.total()


def checked_rows(side, expected, until):
    say(f"{side.name}: checking its rows")
    checked = {}
    for query in expected:
        records = side.broker.read(side.results_topic(query))
        rows = ((at, msgspec.json.decode(value)) for at, value in records if at <= until)
        checked[query] = check(f"{side.name}'s {query}", expected[query], rows)
    return checked


def checked_figures(side, workload):
    size, figures = workload.size, side.figures()
    side.stop()
    checked = checked_rows(side, workload.expected, workload.until)
    say(f"{side.name}: {figures}")
    lengths = {"window_seconds": [size.window, 2 * size.window], "warm_up_seconds": size.warm_up}
    return {**figures, **lengths, "measured_seconds": size.measured, "rows_checked": checked}
