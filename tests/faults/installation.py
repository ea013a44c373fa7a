"""A gateway and workers as real processes on the tests' broker."""

import secrets
import shutil
import signal
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import requests
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from services.admin_key import ADMIN_KEY_SETTING
from services.child import Child
from services.client import Client
from services.kafka_admin import ensure_topics
from services.ports import LOOPBACK
from tests.support import free_port, wait_until

PARTITIONS = 8
SESSION_TIMEOUT_MS = 2500

_CHECKOUT = Path(__file__).parents[2]


class Role:
    def __init__(self, installation, name, arguments, launcher=("services",), port=None):
        cluster = installation.cluster
        self.port = port or free_port()
        self.log = installation.folder / f"{name}-{self.port}.log"
        flags = [f"--kafka={cluster.bootstrap}", f"--prefix={cluster.topics.prefix}", f"--port={self.port}"]
        with self.log.open("wb") as log:
            self._child = Child(
                [sys.executable, "-m", *launcher, *arguments, *flags],
                settings={ADMIN_KEY_SETTING: installation.key},
                cwd=_CHECKOUT,
                stdout=log,
                stderr=log,
            )
        self.process = self._child.process
        installation.cleanup.callback(self.kill)

    def get(self, path):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{LOOPBACK}:{self.port}{path}", timeout=5)

    def served(self):
        """The partitions that a worker serves, once it is ready."""
        with suppress(requests.RequestException):
            if (reply := self.get("/readyz")).ok:
                return reply.json()["partitions"]
        return []

    def wait_until_frozen(self):
        wait_until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self._child.reap(10)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()


class Installation:
    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.folder = folder
        self.key = secrets.token_hex(16)
        self.cleanup = ExitStack()
        ensure_topics(cluster, PARTITIONS)
        self.gateway = self.start_gateway()

    def start_gateway(self):
        return Role(self, "gateway", ["gateway"])

    def client(self, gateway=None):
        return Client(f"http://{LOOPBACK}:{(gateway or self.gateway).port}", self.key, None, retry_seconds=60)

    def start_worker(self, name, *, wipe=False, fault=None, flags=(), port=None):
        """`fault` is a point and a signal for the saboteur."""
        disk = self.folder / name
        if wipe:
            shutil.rmtree(disk, ignore_errors=True)
        arguments = ["worker", f"--data-dir={disk}", f"--session-timeout-ms={SESSION_TIMEOUT_MS}", *flags]
        launcher = ("tests.faults.saboteur", fault[0], fault[1].name) if fault else ("services",)
        return Role(self, name, arguments, launcher, port)

    def read(self, topic, isolation="read_committed"):
        """Every record, by partition and offset."""
        settings = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 5, "log_level": 2}
        with closing(Consumer(self.cluster.client_config() | settings | {"isolation.level": isolation})) as consumer:
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
            records, unfinished = [], set(range(PARTITIONS))
            while unfinished:
                message = consumer.poll(30)
                assert message is not None, f"{topic} could not be read"
                if message.error():
                    unfinished.discard(message.partition())
                else:
                    records.append(message)
        return sorted(records, key=lambda message: (message.partition(), message.offset()))

    def results(self, query, isolation="read_committed"):
        return self.read(self.cluster.topics.results("default", query), isolation)


def wait_until_shared(*workers):
    """Until each serves some partitions, and together they serve all."""

    def shared():
        assert all(worker.process.poll() is None for worker in workers)
        shares = [worker.served() for worker in workers]
        return all(shares) and sorted(number for share in shares for number in share) == list(range(PARTITIONS))

    wait_until(shared)
