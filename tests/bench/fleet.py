"""Sides with several workers in one group."""

import time

from services.child import Child
from tests.bench import traffic, usage
from tests.bench.headrace_side import Headrace
from tests.bench.peers import KafkaStreamsOnEnvelopes
from tests.bench.report import BUILD
from tests.bench.side import Side

SESSION_TIMEOUT_MS = 10_000
_HEARTBEAT_MS = 200  # as a Headrace worker has it
_REST_S = 2.0
_RESTING_CORES = 0.12  # for each worker


class Fleet(Side):
    def __init__(self, name, broker, job, folder, *, workers, standbys):
        super().__init__(name, broker, job, folder)
        self.size = workers
        self.standbys = standbys
        self.workers = {}

    def start(self):
        self.prepare()
        self._log.write_bytes(b"")
        for number in range(self.size):
            self.launch(number)
        self.wait_until_even()

    def launch(self, number):
        folder = self.folder / str(number)
        folder.mkdir(exist_ok=True)
        with self._log.open("ab") as log:
            self.workers[number] = Child(self.worker_command(folder), cwd=BUILD.parent, stdout=log, stderr=log)
        self.pid = self.workers[number].process.pid

    def rejoin(self, number):
        self.launch(number)
        self.wait_until_even()

    def stop(self):
        while self.workers:
            self.workers.popitem()[1].stop(patience=0)

    def cpu_seconds(self):
        return sum(usage.cpu_seconds(worker.process.pid) for worker in self.workers.values())

    def has_died(self):
        return any(worker.process.poll() is not None for worker in self.workers.values())

    def wait_until_even(self):
        def even():
            shares = self.broker.shares(self.group)
            return len(shares) == self.size and max(shares) - min(shares) <= 2  # a partition of two topics

        self._wait("share the partitions", even)

    def wait_until_resting(self):
        """By then the standbys have caught up."""

        def resting():
            before = self.cpu_seconds()
            time.sleep(_REST_S)
            return self.cpu_seconds() - before < _RESTING_CORES * _REST_S * self.size

        self._wait("come to rest", resting)


class HeadraceFleet(Headrace, Fleet):
    def worker_command(self, folder):
        flags = [f"--standby-replicas={self.standbys}", f"--session-timeout-ms={SESSION_TIMEOUT_MS}"]
        return [*self.command(folder), *flags]

    def rejoin(self, number):
        self.drive_clock(False)
        super().rejoin(number)
        self.drive_clock(True)

    def records(self, batch):
        count = self.broker.partitions
        return super().records(batch if count == traffic.PARTITIONS else traffic.resplit(batch, count))


class KafkaStreamsFleet(KafkaStreamsOnEnvelopes, Fleet):
    def worker_command(self, folder):
        settings = {
            "num.standby.replicas": self.standbys,
            "session.timeout.ms": SESSION_TIMEOUT_MS,
            "heartbeat.interval.ms": _HEARTBEAT_MS,
            "probing.rebalance.interval.ms": 60_000,  # the least allowed
        }
        return self.command(folder, settings)
