"""One contestant: a worker process that is fed stretches of input, and measured over some of them."""

import time
from abc import ABC, abstractmethod
from types import MappingProxyType

from confluent_kafka import IsolationLevel

from services.child import Child
from tests.bench import usage
from tests.bench.report import BUILD, BenchmarkFailure, say
from tests.bench.traffic import KEY
from tests.study_reference import QUERIES, STREAMS, SUMMARIES

_POLL_SECONDS = 0.2
_STALL_SECONDS = 180


class Side(ABC):
    input_compression = "lz4"  # as the gateway writes
    queries = QUERIES
    keys = MappingProxyType(dict.fromkeys(STREAMS, KEY))  # of each stream

    def __init__(self, name, broker, job, folder):
        self.name = name
        self.broker = broker
        self.job = job
        self.folder = folder / name
        self.events_topic = f"{name}.events"
        self.group = name
        self.pid = None
        self._spans = []
        self._log = BUILD / f"bench-{name}.log"

    @abstractmethod
    def prepare(self):
        """Set up what the worker needs, and give its command line."""

    @abstractmethod
    def records(self, batch):
        """The batch as this side reads it: (partition, time, key, value, headers)."""

    def results_topic(self, query):
        return f"{self.name}.{query}"

    def start(self):
        self._command = self.prepare()
        self.launch()

    def launch(self):
        BUILD.mkdir(exist_ok=True)
        with self._log.open("wb") as log:
            self._child = Child(self._command, cwd=BUILD.parent, stdout=log, stderr=log)
        self.pid = self._child.process.pid
        self._log.with_suffix(".pid").write_text(f"{self.pid}\n")
        say(f"{self.name}: the worker's pid is {self.pid}, and its log is build/{self._log.name}")
        self._wait("join its group", lambda: self.broker.has_settled(self.group))

    def __enter__(self):
        self.folder.mkdir()
        self.loader = self.broker.loader(self.events_topic, self.input_compression)
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.pid is not None:
            self._child.stop(patience=0)  # a worker must not finish any of its work unmeasured
            self._log.with_suffix(".pid").unlink(missing_ok=True)
            self.pid = None

    def cpu_seconds(self):
        return usage.cpu_seconds(self.pid)

    def has_died(self):
        return self._child.process.poll() is not None

    def feed(self, batches):
        self.loader.load(self._records_of(batches))

    def backlog(self):
        """Input records that were loaded and are not yet committed."""
        committed = self.broker.committed(self.group, self.events_topic)
        return sum(max(end - committed[partition], 0) for partition, end in self.loader.ends.items())

    def wait_for_backlog(self, records):
        self._wait("work off its input", lambda: self.backlog() <= records, progress=self.backlog)

    def drain(self, until):
        """Wait until every stage, also behind the shuffle, has committed its rows up to a time. Gives when that was."""
        topics = [self.results_topic(query) for query in self.queries]
        summaries = [self.results_topic(query) for query in SUMMARIES]

        def summaries_arrived():
            # A partition that holds only transaction markers has times of the wall clock, which is behind the origin.
            times = [at for at in self.broker.latest_times(summaries) if at >= self.job.origin]
            return times and min(times) >= until

        def quiet():
            nonlocal finished
            finished = time.monotonic()
            written = self.broker.ends(topics, IsolationLevel.READ_UNCOMMITTED)
            time.sleep(0.5)
            return self.broker.ends(topics) == written

        finished = None
        self.wait_for_backlog(0)
        self._wait("finish its summaries", summaries_arrived, progress=lambda: self.broker.latest_times(summaries))
        self._wait("go quiet", quiet)
        return finished

    def measure(self, batches, until):
        """From a drained worker to a drained worker, so the span holds all the work of these batches and no other."""
        events = sum(batch.size for batch in batches)
        records = list(self._records_of(batches))  # made beforehand, so that loading far outruns the worker
        say(f"{self.name}: measuring {events:,} events")
        worker_before, broker_before = self.cpu_seconds(), usage.cpu_seconds(self.broker.pid)
        started = time.monotonic()
        self.loader.load(records)
        self._spans.append(
            {
                "events": events,
                "wall_seconds": self.drain(until) - started,
                "worker_cpu_seconds": self.cpu_seconds() - worker_before,
                "broker_cpu_seconds": usage.cpu_seconds(self.broker.pid) - broker_before,
            }
        )

    def figures(self):
        """Over all that was measured."""
        total = {name: round(sum(span[name] for span in self._spans), 2) for name in self._spans[0]}
        return {
            "events_per_cpu_second": round(total["events"] / total["worker_cpu_seconds"]),
            "events_per_wall_second": round(total["events"] / total["wall_seconds"]),
            "by_round": [round(span["events"] / span["worker_cpu_seconds"]) for span in self._spans],
            **total,
            "worker_peak_rss_mib": usage.peak_rss_mib(self.pid),
            "state_mib": usage.disk_mib(self.folder),
        }

    def _records_of(self, batches):
        return (record for batch in batches for record in self.records(batch))

    def _wait(self, goal, reached, progress=lambda: None):
        last, deadline = progress(), time.monotonic() + _STALL_SECONDS
        while not reached():
            if self.has_died():
                raise BenchmarkFailure(f"{self.name} died before it could {goal}; see {self._log}")
            if time.monotonic() > deadline:
                if last == (last := progress()):
                    raise BenchmarkFailure(f"{self.name} stalled before it could {goal}; see {self._log}")
                deadline = time.monotonic() + _STALL_SECONDS
            time.sleep(_POLL_SECONDS)


class OneStage:
    """A side with no shuffle to wait for: it is done when it has committed its input."""

    def drain(self, until):
        self.wait_for_backlog(0)
        return time.monotonic()
