"""The peers as sides: how each is started, and the records that it reads."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec

from services.java import find_java
from tests.bench.job import COMMIT_MS
from tests.bench.report import BenchmarkFailure, say
from tests.bench.side import Side
from tests.bench.traffic import PARTITIONS

_PROJECT = Path(__file__).parent / "kafka-streams"
_JVM_FLAGS = ("-Xms1g", "-Xmx1g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


def build_kafka_streams():
    if shutil.which("mvn") is None:
        raise BenchmarkFailure("building the Kafka Streams peer needs Maven (mvn) and a JDK; or choose other --sides")
    say("building the Kafka Streams peer")
    build = subprocess.run(["mvn", "--batch-mode", "--quiet", "compile"], cwd=_PROJECT, capture_output=True, text=True)
    if build.returncode:
        raise BenchmarkFailure(f"the Kafka Streams peer did not build:\n{build.stdout}{build.stderr}")


class Peer(Side):
    """Reads one topic of JSON, keyed like the stream, with the stream's name in a header."""

    def create_topics(self):
        self.broker.create(f"{self.name}.{suffix}" for suffix in ("events", "shuffle", *self.queries))

    def records(self, batch):
        headers, key = [("stream", batch.stream.encode())], self.keys[batch.stream]
        for partition, array in batch.arrays.items():
            for event in msgspec.json.decode(array):
                yield partition, batch.at, event[key].encode(), msgspec.json.encode(event), headers


class KafkaStreams(Peer):
    def prepare(self):
        self.create_topics()
        return self.command(self.folder)

    def command(self, folder, further=()):
        settings = {
            "application.id": self.name,
            "bootstrap.servers": self.broker.bootstrap,
            "state.dir": folder,
            "commit.interval.ms": COMMIT_MS,
            "study.partitions": PARTITIONS,
            "study.window.ms": self.job.window_ms,
            "study.c.window.ms": self.job.c_window_ms,
            "study.origin.ms": self.job.origin,
            "study.every.ms": self.job.every_ms,
            **dict(further),
        }
        run_settings = folder / "run.properties"
        run_settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        class_path = f"{_PROJECT / 'target/classes'}{os.pathsep}{(_PROJECT / 'target/classpath.txt').read_text()}"
        arguments = [_PROJECT / "streams.properties", run_settings]
        return [find_java(), *_JVM_FLAGS, "-cp", class_path, "study.Study", *arguments]


class OnEnvelopes:
    """Gives a peer one record for all the events of a request that share a partition."""

    def records(self, batch):
        headers = [("stream", batch.stream.encode())]
        return [(partition, batch.at, None, array, headers) for partition, array in batch.arrays.items()]


class KafkaStreamsOnEnvelopes(OnEnvelopes, KafkaStreams):
    pass


class Faust(Peer):
    input_compression = "none"  # a plain installation has no lz4

    def prepare(self):
        self.create_topics()
        job = self.job
        times = {
            "window_ms": job.window_ms,
            "c_window_ms": job.c_window_ms,
            "origin": job.origin,
            "every_ms": job.every_ms,
        }
        return [sys.executable, "-m", "tests.bench.faust_study", self.settings(**times)]

    def settings(self, **own):
        shared = {
            "name": self.name,
            "bootstrap": self.broker.bootstrap,
            "folder": str(self.folder),
            "commit_ms": COMMIT_MS,
            "partitions": PARTITIONS,
        }
        return msgspec.json.encode(shared | own).decode()
