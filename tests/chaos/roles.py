"""Gateways, workers and archivers as real processes, which are started again when they end by themselves."""

import resource
import secrets
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import requests

from services.admin_key import ADMIN_KEY_SETTING
from services.child import Child
from services.ports import LOOPBACK, free_port

PARTITIONS = 4
SESSION_SECONDS = 3
STOCK = ("services",)

_CHECKOUT = Path(__file__).parents[2]
_STOP_SECONDS = 90


class Hang(Exception):
    """Something that had to happen did not."""


class Role:
    def __init__(self, name, arguments, key, folder):
        self.name = name
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.disk = folder / name
        self.log = folder / f"{name}.log"
        self.wanted = False
        self.starts = self.own_exits = 0
        self._arguments = [*arguments, f"--port={self.port}"]
        self._key = key
        self._child = None
        self._changing = threading.RLock()

    def start(self, launcher=STOCK):
        """The launcher holds for one life of the process."""
        with self._changing:
            self._child = Child(
                [sys.executable, "-m", *launcher, *self._arguments],
                settings={ADMIN_KEY_SETTING: self._key, "PYTHONDONTWRITEBYTECODE": ""},  # for quick restarts
                cwd=_CHECKOUT,
                stdout=subprocess.PIPE,  # and not a file, which `disk_full` would stop too
                stderr=subprocess.STDOUT,
            )
            self.process = self._child.process
            self.wanted = True
            self.starts += 1
        threading.Thread(target=self._keep_log, args=[self.process.stdout], daemon=True).start()

    def end(self, number=signal.SIGKILL):
        with self._changing:
            self.wanted = False
        if self._child is not None:
            self.process.send_signal(number)
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                raise Hang(f"{self.name} did not end on {number.name}") from None
            self._child.reap(0)
            self._child = None

    def restart(self, number=signal.SIGKILL, launcher=STOCK):
        self.end(number)
        self.start(launcher)

    def tend(self):
        with self._changing:
            if self.wanted and self.process.poll() is not None:
                self.own_exits += self.process.returncode > 0
                self._child.reap(0)
                self.start()

    @contextmanager
    def paused(self):
        process = self.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    @property
    def frozen(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
        return False

    def fill_disk(self):
        """For the rest of this life, no file can grow."""
        with suppress(ProcessLookupError):
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (0, 0))

    def readiness(self):
        """The reply of a role that is ready."""
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            if (reply := session.get(f"{self.url}/readyz", timeout=5)).ok:
                return reply.json()
        return None

    def _keep_log(self, output):
        with output, self.log.open("ab", buffering=0) as log:
            shutil.copyfileobj(output.raw, log)


class Roles:
    def __init__(self, brokers, prefix, folder, worker_flags=()):
        self.key = secrets.token_hex(16)
        self.archive = folder / "archive"
        session = f"--session-timeout-ms={SESSION_SECONDS * 1000}"

        def role(kind, number, *flags, bootstrap=brokers.bootstrap):
            common = [f"--kafka={bootstrap}", f"--prefix={prefix}", f"--partitions={PARTITIONS}"]
            return Role(f"{kind}-{number}", [kind, *common, *flags], self.key, folder)

        def worker(number, bootstrap):
            flags = [f"--data-dir={folder}/worker-{number}", "--commit-interval-ms=400", session, *worker_flags]
            return role("worker", number, *flags, bootstrap=bootstrap)

        # With one of Norikra's ports, a gateway follows the topic of cursors too.
        self.gateways = [role("gateway", n, "--norikra-port=0", f"--norikra-http-port={free_port()}") for n in (1, 2)]
        self.proxied_worker = worker(1, brokers.proxied_bootstrap)
        self.workers = [self.proxied_worker, *(worker(number, brokers.bootstrap) for number in (2, 3, 4))]
        self.archiver = role("archiver", 1, f"--archive={self.archive}", session)
        self.all = [*self.gateways, *self.workers, self.archiver]
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self):
        self._supervisor.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._supervisor.join()
        for role in self.all:
            role.end()

    def unready(self):
        """Names what keeps the installation from being whole."""
        replies = {role: role.readiness() for role in self.all if role.wanted}
        if waiting := [role.name for role, reply in replies.items() if reply is None]:
            return waiting
        served = sorted(number for role in self.workers if role in replies for number in replies[role]["partitions"])
        return [] if served == list(range(PARTITIONS)) else [f"the workers serve partitions {served}"]

    def _supervise(self):
        while not self._closing.wait(0.2):
            for role in self.all:
                role.tend()
