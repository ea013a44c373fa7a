"""The `full` workload: the study as printed, on a driven clock, measured once its hour-long window is full."""

import re
import shutil
import time
from itertools import islice

from prometheus_client.parser import text_string_to_metric_families as parse_metrics

from schemas.limits import MIB
from tests.bench import report, traffic, usage
from tests.bench.broker import local_broker
from tests.bench.counts import check_count, expected_counts
from tests.bench.headrace_side import Headrace
from tests.bench.job import Job
from tests.bench.report import say
from tests.bench.study import conditions
from tests.study_reference import SUMMARIES
from tests.support import wait_until

_WINDOW_SECONDS = 30 * 60
_MEASURED_SECONDS = 6 * 60
_BATCHES_PER_LOAD = 1200  # a simulated minute
_SUMMARY_PARTITION_BYTES = 64 * MIB


def run(folder, scale):
    window = max(round(_WINDOW_SECONDS * scale), 1)
    filled = 2 * window
    end = filled + max(round(_MEASURED_SECONDS * scale), 1)
    job = Job(traffic.driven_origin(), window * 1000, every_ms=None)
    source = traffic.Traffic(job.origin)
    until = job.time_at(end)
    with local_broker(folder / "kafka") as broker, Headrace("headrace-full", broker, job, folder) as side:
        for query in SUMMARIES:  # some 70 million rows, which nothing reads
            broker.configure(side.results_topic(query), "retention.bytes", _SUMMARY_PARTITION_BYTES)
        filling, last_stretch = [], []

        def batches():
            """Feeds the worker as the count reads on, so that the input is made once and never held whole."""
            yield from _fill(side, source.until(filled), filling)
            last_stretch.extend(source.until(end))
            yield from last_stretch

        expected = expected_counts(traffic.arrivals(batches()), window_ms=job.window_ms, until=until)
        side.drain(job.time_at(filled))
        commits_before = _commit_counts(side)
        side.measure(last_stretch, until)
        figures = side.figures()
        figures["worker_rss_mib"] = usage.rss_mib(side.pid)
        figures["changelog_mib"] = usage.disk_mib(*broker.folders(side.topics.changelog))
        figures["shuffle_mib"] = usage.disk_mib(*broker.folders(side.topics.shuffle))
        figures["write_stalls"] = _write_stalls(side.folder)
        figures["commit_ms"] = _commit_times(commits_before, _commit_counts(side))
        figures["cold_restore_seconds"] = _cold_restore(side)
        side.stop()
        say(f"{figures}; counting the rows")
        checked = {
            query: check_count(query, expected[query], _count(side, query, until)) for query in ("combined", "missing")
        }
    lengths = {"window_seconds": [window, filled], "warm_up_seconds": filled, "measured_seconds": end - filled}
    details = {"conditions": conditions(), "scale": scale, **lengths, **figures}
    report.save_details("full", {**details, "rows_checked": checked, "filling": filling})


def _fill(side, batches, samples):
    """Load the batches, staying about two loads ahead of the worker, and hand them on."""
    events = 0
    while load := list(islice(batches, _BATCHES_PER_LOAD)):
        side.wait_for_backlog(_BATCHES_PER_LOAD * traffic.PARTITIONS)
        side.feed(load)
        side.broker.trim(side.events_topic, side.broker.committed(side.group, side.events_topic))
        events += sum(batch.size for batch in load)
        samples.append(
            {
                "events_loaded": events,
                "worker_cpu_seconds": round(usage.cpu_seconds(side.pid)),
                "worker_rss_mib": usage.rss_mib(side.pid),
                "state_mib": usage.disk_mib(side.folder),
            }
        )
        say(f"filling the windows: {samples[-1]}")
        yield from load


def _commit_counts(side):
    """How many commits took at most so many seconds."""
    samples = [sample for family in parse_metrics(side.get("/metrics").text) for sample in family.samples]
    return {each.labels["le"]: each.value for each in samples if each.name == "headrace_worker_commit_seconds_bucket"}


def _commit_times(before, after):
    """Upper bounds, as the histogram has no more. None is beyond its last bucket."""
    counts = {bound: after[bound] - before[bound] for bound in after}
    total = counts.pop("+Inf")
    return {
        name: next((float(bound) * 1000 for bound, count in counts.items() if count >= share * total), None)
        for name, share in (("p50", 0.5), ("p99", 0.99), ("max", 1))
    }


def _write_stalls(folder):
    """How often RocksDB slowed or stopped writes, as far back as its logs go."""
    return sum(len(re.findall(rb"(?:Stalling|Stopping) writes", log.read_bytes())) for log in folder.rglob("LOG*"))


def _cold_restore(side):
    """From a new process on an empty disk until it serves every partition."""
    side.stop()
    wait_until(lambda: not side.broker.has_settled(side.group))  # so that the dead worker's session does not count
    shutil.rmtree(side.folder)
    started = time.monotonic()
    side.restart()
    return round(time.monotonic() - started, 1)


def _count(side, query, until):
    return sum(at <= until for at, _ in side.broker.read(side.results_topic(query)))
