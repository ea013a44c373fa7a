"""The `takeover` workload: one of two workers is stopped and then killed, under a light load, with a standby.

The figure is the longest time from an event's reaching Kafka to its joined row's being readable.
"""

import time
from contextlib import closing
from itertools import chain, takewhile
from signal import SIGKILL, SIGTERM

from tests.bench import report, study, traffic, usage
from tests.bench.broker import local_broker
from tests.bench.fleet import SESSION_TIMEOUT_MS, HeadraceFleet, KafkaStreamsFleet
from tests.bench.follower import Follower
from tests.bench.job import Job
from tests.bench.peers import build_kafka_streams
from tests.bench.report import BenchmarkFailure, say
from tests.study_reference import SUMMARIES, comparable, study_rows

SIDES = {"headrace": HeadraceFleet, "kafka-streams": KafkaStreamsFleet}

_RATE = 1000
_BATCH_EVENTS = 40
_TRIAL_S = 60  # of input for each signal; a trial ends as soon as results flow again
_CALM_S = 2  # before the signal
_CHECKED = ("combined", *SUMMARIES)  # no event leaves the windows, so there is no alarm


class _Input:
    def __init__(self, seconds):
        end = seconds + 2 * _TRIAL_S
        self.job = job = Job(traffic.driven_origin(), 2 * end * 1000, study.EVERY_MS)
        self.state = list(traffic.Traffic(job.origin).until(seconds))
        self.filled = job.time_at(seconds)
        light = traffic.requests(self.state[-1].at, traffic.SEED + 1, _RATE, _BATCH_EVENTS)
        self.trials = {}
        for number, signal in enumerate((SIGTERM, SIGKILL), 1):
            until = job.time_at(seconds + number * _TRIAL_S)
            requests = takewhile(lambda request, until=until: request[0] < until + 1000, light)
            self.trials[signal] = [traffic.split(*request) for request in requests], until
        self.until = until
        arrivals = traffic.arrivals(chain(self.state, *(batches for batches, _ in self.trials.values())))
        windows = {"window_ms": job.window_ms, "c_window_ms": job.c_window_ms}
        rows = study_rows(arrivals, **windows, until=until, every_ms=job.every_ms, origin=job.origin)
        self.expected = {query: comparable(rows[query]) for query in _CHECKED}


class _Timing(Follower):
    def __init__(self, broker, topic):
        self.reads = []  # when each row was read, and its engine time
        self.newest_times = {}  # by partition
        super().__init__(broker, topic, from_end=True)

    def _note(self, rows):
        self.reads += [(time.monotonic(), row.timestamp()[1]) for row in rows]
        self.newest_times = self.newest_times | {row.partition(): row.timestamp()[1] for row in rows}


def run(folder, sides, seconds):
    if "kafka-streams" in sides:
        build_kafka_streams()
    details = {side: [] for side in sides}
    with local_broker(folder / "kafka") as broker:
        for size in (seconds, 10 * seconds):
            say(f"simulating {size} seconds of state and working out its rows")
            given = _Input(size)
            for side in sides:
                with SIDES[side](f"takeover-{side}-{size}", broker, given.job, folder, workers=2, standbys=1) as fleet:
                    details[side].append(_contest(fleet, given))
                say(f"{side}: {details[side][-1]}")
    conditions = {
        **study.conditions(),
        "session_timeout_ms": SESSION_TIMEOUT_MS,
        "events_per_second_during_takeover": _RATE,
    }
    report.save_details("takeover", {"conditions": conditions, "sides": details})


def _contest(fleet, given):
    fleet.feed(given.state)
    fleet.drain(given.filled)
    figures = {"events_in_state": sum(batch.size for batch in given.state)}
    figures["changelog_mib"] = usage.disk_mib(*fleet.broker.folders(f"{fleet.name}*changelog"))
    for signal, (batches, until) in given.trials.items():
        if 0 not in fleet.workers:
            fleet.rejoin(0)
        fleet.wait_until_resting()
        fleet.wait_until_even()
        figures[f"{signal.name.lower()}_seconds"] = round(_longest_wait(fleet, batches, signal), 2)
        fleet.drain(until)
    fleet.stop()
    return figures | {"rows_checked": study.checked_rows(fleet, given.expected, given.until)}


def _longest_wait(fleet, batches, signal):
    """Feeds the batches at their own pace until every partition has a row from after the worker's end."""
    loaded_at = {}  # by engine time
    waiting = iter(batches)
    victim = fleet.workers[0]
    signalled = ended = None
    calm_until = 0
    with closing(_Timing(fleet.broker, fleet.results_topic("combined"))) as follower:
        for batch in traffic.paced(waiting):
            fleet.feed([batch])
            loaded_at[batch.at] = now = time.monotonic()
            if len(follower.newest_times) < fleet.broker.partitions:
                calm_until = now + _CALM_S
            elif signalled is None and now > calm_until:
                signalled = now
                fleet.workers.pop(0).process.send_signal(signal)
            elif signalled and ended is None and victim.process.poll() is not None:
                ended = batch.at
            elif ended and min(follower.newest_times.values()) > ended + 1000:
                break
        else:
            victim.stop(patience=0)
            raise BenchmarkFailure(f"{fleet.name} did not take over within {_TRIAL_S} s of input")
    victim.stop(patience=0)
    fleet.feed(waiting)
    return max(read - loaded_at[at] for read, at in follower.reads if read > signalled)
