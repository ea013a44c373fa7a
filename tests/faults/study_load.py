"""The study under steady load over HTTP, and the check of its results against the plain reference."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
from rocksdict import AccessType, Options, Rdict

from processors.state.store import LOCAL
from schemas.catalog import Stream
from schemas.envelope import RECORD, Envelope
from schemas.topics import STATE_KEY
from schemas.wire import unpack
from services.simulator import study_events
from tests.bench.job import Job
from tests.study_reference import QUERIES, STREAMS, comparable, study_rows
from tests.support import wait_until

_JOB = Job(origin=0, window_ms=3000, every_ms=None)
_RATE = 600
_LOSS = (0.01, 0.01, 0.03)
_BATCH_MS = 100
_LONGEST_MS = 240_000


class StudyLoad:
    """Sends from its start until `finish`."""

    def __init__(self, installation):
        self._installation = installation
        self._client = installation.client()
        for stream in STREAMS:
            self._client.put_stream(stream, Stream(key="transactionId"), reset=False)
        for query, epl in _JOB.statements().items():
            self._client.put_query(query, epl, reset=False)
        self._acknowledged = Counter()
        self._stopping = threading.Event()
        self._sending = ThreadPoolExecutor(1).submit(self._send)
        installation.cleanup.callback(self._stopping.set)

    def finish(self, meanwhile=lambda: None):
        """Requires that, once the windows are empty, every query has given exactly the reference's rows."""
        time.sleep(1)  # so that there is load after the last fault too
        self._stopping.set()
        self._sending.result()
        arrivals = self._arrivals()
        assert Counter((stream, event["transactionId"]) for _, stream, event in arrivals) == self._acknowledged
        windows = {"window_ms": _JOB.window_ms, "c_window_ms": _JOB.c_window_ms}
        expected = study_rows(arrivals, until=arrivals[-1][0] + 2 * _JOB.window_ms, **windows)
        for query in QUERIES:
            assert expected[query]
            last = expected[query][-1][0]
            wait_until(
                lambda query=query, last=last: meanwhile() or self._has_reached(query, last, len(expected[query]))
            )
        for query in QUERIES:
            assert comparable(self._rows(query)) == comparable(expected[query]), query

    def wait_for_alarms(self):
        """By then the windows are full and expiry is running."""
        wait_until(lambda: self._installation.results("missing"))

    def aborted_rows(self):
        read = self._installation.results
        return sum(len(read(query, "read_uncommitted")) - len(read(query)) for query in QUERIES)

    def _has_reached(self, query, last, count):
        time.sleep(0.2)
        # Past a generous deadline, the comparison says what is missing.
        return len(self._installation.results(query)) >= count or time.time() * 1000 > last + 45_000

    def _rows(self, query):
        return [(row.timestamp()[1], msgspec.json.decode(row.value())) for row in self._installation.results(query)]

    def _arrivals(self):
        """From the log, which alone knows their times."""
        arrivals, seen = [], set()
        for message in self._installation.read(self._installation.cluster.topics.events):
            record = unpack(message.value(), RECORD)
            for part in record.slices if isinstance(record, Envelope) else ():
                if (message.partition(), part.retry_id) not in seen:
                    seen.add((message.partition(), part.retry_id))
                    arrivals += [
                        (message.timestamp()[1], part.stream, each) for each in msgspec.json.decode(part.events)
                    ]
        return sorted(arrivals, key=lambda arrival: arrival[0])

    def _send(self):
        batches, batch_end = defaultdict(list), _BATCH_MS
        for at, stream, event in study_events(7, _RATE, start_ms=0, loss=_LOSS):
            if at >= batch_end:
                for name, events in batches.items():
                    assert self._client.send(name, [msgspec.json.encode(each) for each in events]).accepted == len(
                        events
                    )
                    self._acknowledged.update((name, each["transactionId"]) for each in events)
                batches, batch_end = defaultdict(list), batch_end + _BATCH_MS
                if self._stopping.wait(_BATCH_MS / 2000) or at > _LONGEST_MS:
                    return
            batches[stream].append(event)


def assert_disk_equals_changelog(installation, worker_name, partitions):
    """The worker must have stopped."""
    folded = defaultdict(dict)
    for record in installation.read(installation.cluster.topics.changelog):
        folded[record.partition()][record.key().removeprefix(STATE_KEY)] = record.value()
    assert partitions
    for number in partitions:
        path = installation.folder / worker_name / "state" / f"state-{number}.db"
        with closing(Rdict(str(path), Options(raw_mode=True), access_type=AccessType.read_only(False))) as disk:
            stored = {key: value for key, value in disk.items() if key < LOCAL}
        assert stored == {key: value for key, value in folded[number].items() if value is not None}
        assert stored
