"""The `soak` workload: two workers with standbys under steady load. Everything that they store has to level off.

A week passes in 20 seconds: each time limit of the topics, as Headrace made them, is shortened in that proportion.
"""

import time
from contextlib import closing
from dataclasses import replace
from statistics import mean

import msgspec

from processors.runtime.clock import now_ms
from schemas.catalog import Change
from tests.bench import report, study, traffic, usage
from tests.bench.broker import local_broker
from tests.bench.fleet import HeadraceFleet
from tests.bench.follower import Follower
from tests.bench.headrace_side import APP
from tests.bench.job import Job
from tests.bench.report import BenchmarkFailure, say
from tests.study_reference import QUERIES, comparable, joined_rows

_WINDOW_MS = 8000
_HASTE = 7 * 24 * 3600 // 20
_LEAST_MS = {"retention.ms": 0, "segment.ms": 3000, "max.compaction.lag.ms": 3000, "delete.retention.ms": 15_000}
_REQUESTS_PER_S = 20
_SAMPLE_S = 2
# From the middle third of the run to the last, what never shrinks grows by two thirds.
_MOST_GROWTH = 1.25
_NOISE_MIB = 2
_CLEARING_S = 60
_LEFT_SHARE = 0.1
_KEYS_LEFT = 2  # in each partition: the checkpoint, and the bounds of the log of retry ids


class _Soaked(HeadraceFleet):
    launcher = "tests.bench.hasty_worker"

    def stores(self):
        topics = self.topics
        results = [self.results_topic(query) for query in QUERIES]
        inner = {"events": [topics.events], "shuffle": [topics.shuffle], "changelog": [topics.changelog]}
        return inner | {"results": results}

    def hasten_topics(self):
        for name, topics in self.stores().items():
            for topic in topics:
                found = self.broker.settings(topic)
                # The shuffle keeps its retention, since the workers have to trim it.
                limits = [
                    each for each in _LEAST_MS if int(found[each]) > 0 and (name, each) != ("shuffle", "retention.ms")
                ]
                self.broker.configure_all(
                    topic, {each: max(int(found[each]) // _HASTE, _LEAST_MS[each]) for each in limits}
                )

    def sizes_mib(self):
        sizes = {
            name: usage.disk_mib(*(folder for topic in topics for folder in self.broker.folders(topic)))
            for name, topics in self.stores().items()
        }
        memory = sum(usage.rss_mib(worker.process.pid) for worker in self.workers.values())
        return sizes | {"state": self.state_mib(), "memory": memory}

    def state_mib(self):
        return usage.files_mib(self.folder.rglob("*.sst"))

    def live_keys(self):
        values = {
            (each.partition(), each.key()): bool(each.value()) for each in self.broker.messages(self.topics.changelog)
        }
        return sum(values.values())


def run(folder, seconds, rate):
    job = Job(now_ms(), _WINDOW_MS, study.EVERY_MS)
    with local_broker(folder / "kafka") as broker, _Soaked("soak", broker, job, folder, workers=2, standbys=1) as fleet:
        fleet.hasten_topics()
        with closing(Follower(broker, fleet.results_topic("combined"))) as follower:
            batches, samples = _load(fleet, seconds, rate)
            fleet.wait_for_backlog(0)
            thirds = check_levels(samples)
            left = _delete_queries(fleet, thirds)
    windows = {"window_ms": job.window_ms, "c_window_ms": job.c_window_ms}
    rows = joined_rows(traffic.arrivals(batches), **windows, until=batches[-1].at)
    # Without their times, which a tick may have moved.
    expected = comparable((0, row) for query, _, row in rows if query == "combined")
    found = ((0, msgspec.json.decode(value)) for _, values in follower.batches for value in values)
    details = {"seconds": seconds, "events_per_second": rate, "rows_checked": study.check("combined", expected, found)}
    report.save_details("soak", details | {"mean_mib_by_third": thirds, "after_deletion": left, "samples": samples})


def _load(fleet, seconds, rate):
    batches, samples = [], []
    start = now_ms()
    requests = traffic.requests(start, rate=rate, batch_events=rate // _REQUESTS_PER_S)
    for batch in traffic.paced(traffic.split(*request) for request in requests):
        batches.append(replace(batch, at=now_ms()))
        fleet.feed(batches[-1:])
        if now_ms() - start > (len(samples) + 1) * _SAMPLE_S * 1000:
            if fleet.has_died():
                raise BenchmarkFailure("a worker died; see build/bench-soak.log")
            samples.append(fleet.sizes_mib())
            if len(samples) % 5 == 0:
                say(f"MiB: {samples[-1]}")
            if len(samples) * _SAMPLE_S >= seconds:
                return batches, samples


def check_levels(samples):
    length = len(samples) // 3
    parts = [samples[number * length :][:length] for number in range(3)]
    thirds = {name: [round(mean(sample[name] for sample in part), 1) for part in parts] for name in samples[0]}
    say(f"mean MiB in each third: {thirds}")
    if grown := [name for name, (_, middle, last) in thirds.items() if last > middle * _MOST_GROWTH + _NOISE_MIB]:
        raise BenchmarkFailure(f"these did not level off: {', '.join(grown)}")
    return thirds


def _delete_queries(fleet, thirds):
    fleet.change_catalog(Change("deletion", expected=1, cut=now_ms() + 1, app=APP, queries=dict.fromkeys(QUERIES)))
    deadline = time.monotonic() + _CLEARING_S
    while True:
        time.sleep(_SAMPLE_S)
        sizes = fleet.sizes_mib()
        large = [name for name in ("state", "changelog") if sizes[name] > thirds[name][-1] * _LEFT_SHARE + _NOISE_MIB]
        keys = None if large else fleet.live_keys()
        if keys is not None and keys <= _KEYS_LEFT * fleet.broker.partitions:
            say(f"after deleting the queries: {keys} keys in the changelog, and MiB: {sizes}")
            return sizes | {"changelog_keys": keys}
        if time.monotonic() > deadline:
            raise BenchmarkFailure(f"deleted queries left {keys or 'some'} keys in the changelog, and MiB: {sizes}")
