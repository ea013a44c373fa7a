"""`headrace up` on free ports, as a user would start it."""

import secrets
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import msgspec
import psutil

from services.admin_key import ADMIN_KEY_SETTING
from services.child import Child
from services.ports import LOOPBACK, free_ports
from tests.bench.broker import Broker
from tests.bench.report import BUILD, BenchmarkFailure
from tests.bench.traffic import PARTITIONS
from tests.support import wait_until

_LOG = BUILD / "bench-live.log"
_ROLES = {"gateway": "gateway", "worker": "worker", "broker": "kafka.Kafka"}  # and the argument that shows each


class Stack:
    def __init__(self, port, key):
        self.port = port
        self.key = key
        self.pids = {}
        self.broker = None

    def call(self, method, path, body=None, headers=()):
        with closing(HTTPConnection(LOOPBACK, self.port, timeout=60)) as connection:
            standard = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
            connection.request(method, path, body, standard | dict(headers))
            reply = connection.getresponse()
            if reply.status >= 300:
                raise BenchmarkFailure(f"{method} {path} gave {reply.status}: {reply.read().decode()}")
            return msgspec.json.decode(reply.read())

    def client_settings(self):
        return {"HEADRACE_URL": f"http://{LOOPBACK}:{self.port}", "HEADRACE_KEY": self.key}

    def is_ready(self):
        try:
            return self.call("GET", "/readyz")
        except (OSError, BenchmarkFailure):
            return False


@contextmanager
def running_stack(folder):
    port, kafka_port = free_ports(2)
    key = secrets.token_urlsafe(32)
    flags = [f"--data-dir={folder}", f"--port={port}", f"--kafka-port={kafka_port}", f"--partitions={PARTITIONS}"]
    with _LOG.open("wb") as log:
        command = [sys.executable, "-m", "services", "up", *flags]
        up = Child(command, settings={ADMIN_KEY_SETTING: key}, cwd=BUILD.parent, stdout=log, stderr=log)
    try:
        stack = Stack(port, key)
        wait_until(lambda: up.process.poll() is not None or stack.is_ready(), timeout=300)
        if up.process.poll() is not None:
            raise BenchmarkFailure(f"`headrace up` did not start; see {_LOG}")
        children = psutil.Process(up.process.pid).children()
        for role, argument in _ROLES.items():
            (stack.pids[role],) = [child.pid for child in children if argument in child.cmdline()]
        stack.broker = Broker(f"{LOOPBACK}:{kafka_port}", stack.pids["broker"], folder / "kafka")
        yield stack
    finally:
        up.stop(patience=60)
