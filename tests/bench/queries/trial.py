"""One worker on one job: its input, its rounds, and the check of its rows."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import msgspec

from schemas.partitioner import home_partition
from tests.bench import traffic
from tests.bench.headrace_side import APP
from tests.bench.report import say
from tests.bench.study import check
from tests.study_reference import comparable

ROUNDS = 3

_REQUEST_MS = 1000 * traffic.BATCH_EVENTS // traffic.RATE


@dataclass(frozen=True)
class Entrant:
    """Lengths are simulated seconds. A slow worker gets a shorter stretch of the same input."""

    side: str  # its name among the figures, where it keeps the best of its entries
    worker: type
    job: type
    size: int
    warm_up: float
    measured: float


class Trial:
    def __init__(self, contest, entrant, scale, broker, folder):
        self.entrant = entrant
        # Scaling leaves a number of statements alone, and keeps a window above a second or a thousand events.
        size = entrant.size if entrant.size < 1000 else max(1000, round(entrant.size * scale))
        job = entrant.job(traffic.driven_origin(), size)
        self.worker = entrant.worker(f"{contest}-{entrant.side}-{entrant.worker.form}", broker, job, folder)
        self._requests = enumerate(job.requests(), 1)
        self._lengths = [max(1, entrant.warm_up * scale), *[max(0.5, entrant.measured * scale / ROUNDS)] * ROUNDS]
        self._sent = []

    def warm_up(self):
        self.worker.feed(self._stretch())
        self.worker.drain(None)

    def measure(self):
        self.worker.measure(self._stretch(), None)

    def checked_figures(self):
        worker, figures = self.worker, self.worker.figures()
        worker.stop()
        until = self._sent[-1].at - 2 * _REQUEST_MS  # every partition's clock is past this
        expected = defaultdict(list)
        for query, at, row in worker.job.rows(traffic.arrivals(self._sent)):
            if at <= until:
                expected[query].append((at, row))

        def checked(query):
            records = worker.broker.read(worker.results_topic(query))
            rows = ((at, msgspec.json.decode(value)) for at, value in records if at <= until)
            return check(f"{worker.name}'s {query}", comparable(expected.pop(query, [])), rows)

        with ThreadPoolExecutor(8) as pool:  # reading a short topic is mostly waiting
            figures["rows_checked"] = sum(pool.map(checked, worker.queries))
        say(f"{worker.name}: {figures}")
        warm_up_events = sum(batch.size for batch in self._sent) - figures["events"]
        return {**figures, "warm_up_events": warm_up_events, "size": worker.job.size, "commit_ms": worker.commit_ms}

    def _stretch(self):
        batches = []
        for _ in range(round(self._lengths.pop(0) * 1000 / _REQUEST_MS)):
            number, (stream, events) = next(self._requests)
            at = self.worker.job.origin + number * _REQUEST_MS
            if key := self.worker.keys[stream]:
                batches.append(traffic.split(at, stream, events, key))
            else:
                home = home_partition(APP, traffic.PARTITIONS)
                batches.append(traffic.Batch(at, stream, len(events), {home: msgspec.json.encode(events)}))
        self._sent += batches
        return batches
