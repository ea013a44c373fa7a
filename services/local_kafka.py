"""One Apache Kafka node on this machine, as broker and controller, listening on loopback."""

import base64
import os
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from services.child import Child
from services.failure import Failure
from services.java import find_java
from services.kafka_jars import KAFKA_FILES, kafka_class_path
from services.ports import LOOPBACK, free_port, require_free

_START_SECONDS = 180
_STARTED = b"Kafka Server started"

_JVM_FLAGS = ("-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError")

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    # There is one node.
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    # Start quickly, and let a group notice a dead member quickly.
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.num.partitions": "2",
    "broker.heartbeat.interval.ms": "500",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(64 << 20),
}


class LocalKafka:
    """Keeps its topics in `data_dir`, and may be started there again, on any port."""

    def __init__(
        self,
        data_dir: Path,
        port: int,
        overrides: Mapping[str, str] = {},
        *,
        cluster: uuid.UUID | None = None,
        jvm_flags: Sequence[str] = (),
    ) -> None:
        """Nodes that are to form one cluster are given the same `cluster`, and their quorum in `overrides`."""
        self.bootstrap = f"{LOOPBACK}:{port}"
        self._folder = data_dir.absolute()
        self._port = port
        self._overrides = overrides
        self._cluster = cluster or uuid.uuid4()
        self._jvm_flags = jvm_flags
        self._child: Child | None = None
        self._topics = self._folder / "topics"
        self._properties = self._folder / "server.properties"
        self.log = self._folder / "kafka.log"

    @property
    def pid(self) -> int:
        assert self._child is not None, "Kafka is not started"
        return self._child.process.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.process.poll() is None

    def start(self) -> None:
        """Return once the broker takes requests."""
        require_free(LOOPBACK, self._port, "Kafka")
        self.stop()
        java = [
            str(find_java()),
            *_JVM_FLAGS,
            *self._jvm_flags,
            f"-Dbroker.log={self.log}",
            f"-Dlog4j2.configurationFile={(KAFKA_FILES / 'log4j2.properties').as_uri()}",
            "-cp",
            os.pathsep.join(map(str, kafka_class_path())),
        ]
        self._folder.mkdir(parents=True, exist_ok=True)
        self._write_properties()
        if self.log.exists():
            self.log.replace(self.log.with_name("kafka.previous.log"))
        try:
            self._format(java)
            self._wait_until_started(self._launch([*java, "kafka.Kafka", str(self._properties)]))
        except BaseException:
            self.stop(patience=0)  # a broker that is still starting does not heed SIGTERM until it has finished
            raise

    def stop(self, patience: float = 30) -> None:
        if self._child is not None:
            self._child.stop(patience)
            self._child = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _write_properties(self) -> None:
        # A static quorum stores no address, so the controller can take a new port at each start.
        controller = f"{LOOPBACK}:{free_port()}"
        listeners = f"PLAINTEXT://{self.bootstrap},CONTROLLER://{controller}"
        settings = {
            **_SETTINGS,
            "log.dirs": self._topics.name,  # relative, because Kafka would split a path at its commas
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            **self._overrides,
        }
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    def _format(self, java: list[str]) -> None:
        if (self._topics / "meta.properties").exists():
            return
        cluster_id = base64.urlsafe_b64encode(self._cluster.bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={self._properties}"]
        if self._launch([*java, "-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", *arguments]).wait() != 0:
            raise Failure(f"Kafka could not format its storage; see {self.log}")
        self.stop()

    def _launch(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as output:
            self._child = Child(command, stdout=output, stderr=output, cwd=self._folder)
        return self._child.process

    def _wait_until_started(self, broker: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while _STARTED not in self.log.read_bytes():
            if broker.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"Kafka did not start; see {self.log}")
            time.sleep(0.05)
