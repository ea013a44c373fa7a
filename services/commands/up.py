"""`headrace up`: Kafka, the gateway, the workers and the archiver on one machine."""

import hashlib
import json
import os
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from schemas.cluster import Cluster
from schemas.kafka_security import KafkaSecurity
from schemas.limits import MAX_KEY_RATE, MAX_STATE_BYTES, MIB
from services.admin_key import ADMIN_KEY_SETTING, kept_admin_key
from services.archive.store import check_address
from services.arguments.kafka_security import as_environment
from services.commands.roles import topics_named
from services.console import CONSOLE_PATH
from services.failure import Failure
from services.folders import exclusive_use
from services.kafka_admin import ensure_topics
from services.local_kafka import LocalKafka
from services.norikra_ports import NorikraPorts
from services.ports import LOOPBACK, free_ports, reachable_address, require_free
from services.supervisor import Supervised, headrace_command, interrupt_once_on_signals
from services.tls import server_context, unchecked_context

_POLL_SECONDS = 0.1
_PROGRESS_SECONDS = 30
_ATTEMPTS_BEFORE_READY = 3

Flags = Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Plan:
    data_dir: Path
    host: str
    port: int
    kafka: str | None  # None to start one
    kafka_port: int
    workers: int
    partitions: int | None
    prefix: str
    max_batch: int
    archive: str | None  # None for no archiver
    archiver_port: int | None
    norikra: NorikraPorts
    tls_cert: Path | None = None
    tls_key: Path | None = None
    security: KafkaSecurity = field(default_factory=KafkaSecurity)
    max_state_mib: int = MAX_STATE_BYTES // MIB
    max_key_rate: int = MAX_KEY_RATE

    @property
    def url(self) -> str:
        return f"{'https' if self.tls_cert else 'http'}://{reachable_address(self.host, self.port)}"


def run_stack(plan: Plan) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    interrupt_once_on_signals()
    with suppress(KeyboardInterrupt), running_stack(plan) as stack:
        while True:
            stack.tend()
            time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class Stack:
    admin_key: str
    broker: LocalKafka | None
    processes: Sequence[Supervised]
    archivers: Sequence[Supervised]  # nothing waits for them

    def tend(self) -> None:
        """Restart whatever has ended."""
        if self.broker is not None and not self.broker.running:
            print(f"Kafka ended; restarting it (its logs are beside {self.broker.log})", file=sys.stderr)
            self.broker.start()
        for process in (*self.processes, *self.archivers):
            process.tend()


@contextmanager
def running_stack(plan: Plan) -> Iterator[Stack]:
    """Yields once every partition is served. Stops the gateway first, then the other roles, then Kafka."""
    topics = topics_named(plan.prefix)
    server_context(plan.tls_cert, plan.tls_key)  # a bad certificate fails here, before anything starts
    with exclusive_use(plan.data_dir, "up"), ExitStack() as cleanup:
        require_free(plan.host, plan.port, "the gateway (--port, HEADRACE_PORT)")
        plan.norikra.check(plan.port, *([] if plan.kafka else [plan.kafka_port]))
        if plan.archive is not None:
            check_address(plan.archive)
            if plan.archiver_port is not None:
                require_free(LOOPBACK, plan.archiver_port, "the archiver (--archiver-port, HEADRACE_ARCHIVER_PORT)")
        broker = None
        if plan.kafka is None:
            if plan.security != KafkaSecurity():
                raise Failure("the Kafka security settings need --kafka: the local Kafka has no TLS and no users")
            if plan.kafka_port == plan.port:
                raise Failure("--port and --kafka-port must differ")
            require_free(LOOPBACK, plan.kafka_port, "Kafka (--kafka-port, HEADRACE_KAFKA_PORT)")
            broker = LocalKafka(plan.data_dir / "kafka", plan.kafka_port)
            print(f"Starting Kafka on {broker.bootstrap}, with data in {plan.data_dir}", flush=True)
            cleanup.enter_context(broker)
        cluster = Cluster(broker.bootstrap if broker else str(plan.kafka), topics, plan.security)
        partitions = ensure_topics(cluster, plan.partitions)

        admin_key = os.environ.get(ADMIN_KEY_SETTING)
        if not admin_key:
            admin_key = kept_admin_key(plan.data_dir)
            print(f"Admin key: {ADMIN_KEY_SETTING}={admin_key}", flush=True)

        shared = [("kafka", cluster.bootstrap), ("prefix", plan.prefix), ("partitions", partitions)]
        spare_port, *worker_ports = free_ports(plan.workers + 1)
        archiver_port = plan.archiver_port or spare_port
        _list_targets(plan, [*worker_ports, *([archiver_port] if plan.archive else [])])
        gateway, workers = _roles(plan, shared, worker_ports, admin_key)
        archivers = [_archiver(plan, shared, plan.archive, archiver_port)] if plan.archive else []
        cleanup.callback(Supervised.stop_together, [*workers, *archivers])
        cleanup.callback(Supervised.stop_together, [gateway])
        stack = Stack(admin_key, broker, [gateway, *workers], archivers)
        _wait_until_ready(stack, plan)
        print(
            f"Headrace is ready at {plan.url} "
            f"(Kafka: {cluster.bootstrap}, workers: {plan.workers}, partitions: {partitions})\n"
            f"Console: {plan.url}{CONSOLE_PATH}",
            flush=True,
        )
        yield stack


def _list_targets(plan: Plan, ports: list[int]) -> None:
    """For Prometheus's `file_sd_configs`, since the ports differ at each start."""
    gateway = {"targets": [reachable_address(plan.host, plan.port)], "labels": {"__scheme__": plan.url.split(":")[0]}}
    others = {"targets": [f"{LOOPBACK}:{port}" for port in ports]}
    (plan.data_dir / "prometheus-targets.json").write_text(json.dumps([gateway, others]))


def _roles(plan: Plan, shared: Flags, ports: list[int], admin_key: str) -> tuple[Supervised, list[Supervised]]:
    workers = []
    for number, port in enumerate(ports, 1):
        own = [("data-dir", plan.data_dir / f"worker-{number}"), ("host", LOOPBACK), ("port", port)]
        own.append(("standby-replicas", 0))  # a restarted worker finds its own disk, and a copy would share its fate
        own.append(("max-state-mib", plan.max_state_mib))
        workers.append(_role(plan, f"Worker {number}", "worker", [*shared, *own], {}))
    own = [("host", plan.host), ("port", plan.port), ("max-batch", plan.max_batch), *plan.norikra.flags()]
    own.append(("max-key-rate", plan.max_key_rate))
    own += [("worker-port", port) for port in ports]
    own += [(name, file) for name, file in (("tls-cert", plan.tls_cert), ("tls-key", plan.tls_key)) if file]
    return _role(plan, "The gateway", "gateway", [*shared, *own], {ADMIN_KEY_SETTING: admin_key}), workers


def _role(plan: Plan, name: str, role: str, flags: Flags, secrets: dict[str, str]) -> Supervised:
    """Secrets travel in the environment, since any user can read a command line."""
    return Supervised(name, headrace_command(role, flags), as_environment(plan.security) | secrets)


def _archiver(plan: Plan, shared: Flags, archive: str, port: int) -> Supervised:
    # A URL may hold a password, so it travels in the environment, and is not printed.
    place = f"{archive.partition('://')[0]}://..." if "://" in archive else archive
    print(f"Archiving to {place}; its lag is at http://{LOOPBACK}:{port}/metrics", flush=True)
    instance = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{plan.data_dir.resolve()}")).hexdigest()[:16]
    own = [("host", LOOPBACK), ("port", port), ("instance", f"up-{instance}")]
    return _role(plan, "The archiver", "archiver", [*shared, *own], {"HEADRACE_ARCHIVE": archive})


def _wait_until_ready(stack: Stack, plan: Plan) -> None:
    """There is no deadline, because workers may have a great deal of state to restore."""
    report_at = time.monotonic() + _PROGRESS_SECONDS
    while True:
        stack.tend()
        for process in stack.processes:
            if process.early_exits >= _ATTEMPTS_BEFORE_READY:
                raise Failure(f"{process.name.lower()} cannot start; its own messages are above")
        obstacle = _obstacle(plan)
        if obstacle is None:
            return
        if time.monotonic() > report_at:
            print(f"Not ready yet: {obstacle}", file=sys.stderr)
            report_at += _PROGRESS_SECONDS
        time.sleep(_POLL_SECONDS)


def _obstacle(plan: Plan) -> str | None:
    address = reachable_address(plan.host, plan.port)
    connect = partial(HTTPSConnection, context=unchecked_context()) if plan.tls_cert else HTTPConnection
    try:
        with closing(connect(address, timeout=5)) as connection:
            connection.request("GET", "/readyz")
            reply = connection.getresponse()
            return None if reply.status == 200 else reply.read().decode()
    except (OSError, HTTPException) as error:
        return f"the gateway does not answer ({error})"
