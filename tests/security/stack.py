"""Every role on the secured broker, each logged in another way."""

import logging
import uuid
from contextlib import ExitStack, closing, suppress

import requests
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from schemas.cluster import Cluster
from schemas.topics import Topics
from services.ports import free_ports
from tests.commands.processes import Background
from tests.event_api.callers import Admin
from tests.norikra.callers import Norikra
from tests.security.broker import PASSWORD
from tests.support import wait_until


class Stack:
    def __init__(self, broker, folder):
        self.broker, self.folder = broker, folder
        self.ports = dict(zip(("gateway", "other gateway", "worker", "archiver"), free_ports(4), strict=True))
        self.admin = Admin(self.url("gateway"), uuid.uuid4().hex, "default")
        self.norikra = Norikra()
        self.archive = folder / "archive"
        self.processes = {}

    def __enter__(self):
        broker, password_file = self.broker, self.folder.with_suffix(".password")
        password_file.write_text(f"{PASSWORD}\n")
        certificate, key = broker.authority.issue("worker")
        mutual = {"KAFKA": broker.address("MUTUAL"), "KAFKA_CERT": certificate, "KAFKA_KEY": key}
        scram = {"KAFKA": broker.address("SASL"), "KAFKA_PASSWORD_FILE": password_file}
        gateway = scram | {"KAFKA_USER": "gateway", "ADMIN_KEY": self.admin.key}
        settings = {
            "worker": mutual | {"DATA_DIR": self.folder / "worker"},
            "archiver": scram | {"KAFKA_USER": "archiver", "KAFKA_MECHANISM": "SCRAM-SHA-256", "ARCHIVE": self.archive},
            "gateway": gateway | {"NORIKRA_PORT": self.norikra.port, "NORIKRA_HTTP_PORT": self.norikra.http_port},
            "other gateway": gateway | {"NORIKRA_PORT": 0, "NORIKRA_HTTP_PORT": 0},
        }
        with ExitStack() as cleanup:
            for name, own in settings.items():
                own |= {"KAFKA_CA": broker.authority.certificate, "PORT": self.ports[name], "PARTITIONS": 2}
                variables = {f"HEADRACE_{setting}": value for setting, value in own.items()}
                self.processes[name] = cleanup.enter_context(Background(name.split()[-1], **variables))
            wait_until(lambda: all(map(self._is_ready, settings)), 180)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def new_app(self, name):
        """A key with every right in it."""
        return self.admin.new_key(name, ["read", "write", "manage"])

    def written(self):
        """By place, all that the processes have written anywhere, with Kafka's records unpacked."""
        places = {name: process.output.encode() for name, process in self.processes.items()}
        places |= {f"metrics of {name}": requests.get(f"{self.url(name)}/metrics").content for name in self.ports}
        places["Norikra's logs"] = self.norikra.api("GET", "logs").content
        for file in [*self.folder.rglob("*"), self.broker.log]:
            with suppress(IsADirectoryError, FileNotFoundError):
                places[str(file)] = file.read_bytes()
        topics = self.broker.admin.list_topics(timeout=30).topics
        unread = {(name, part) for name in topics if name.startswith("headrace.") for part in topics[name].partitions}
        cluster = Cluster(self.broker.bootstrap, Topics())
        with closing(cluster.reader(logging.getLogger(), {"isolation.level": "read_uncommitted"})) as reader:
            reader.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in unread])
            while unread:
                record = reader.poll(30)
                if record.error():
                    unread.discard((record.topic(), record.partition()))
                else:
                    parts = (record.key() or b"", record.value() or b"", repr(record.headers()).encode())
                    places.setdefault(record.topic(), bytearray()).extend(b"".join(parts))
        return places

    def _is_ready(self, name):
        assert self.processes[name].process.poll() is None, self.processes[name].output
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url(name)}/readyz", timeout=30).ok
