"""A stock Headrace worker as a side. The harness stands in for the gateway, so that it can drive the clock."""

import hashlib
import sys
from contextlib import suppress

import requests

from schemas.catalog import App, Change, Stream
from schemas.cluster import Cluster
from schemas.envelope import Barrier, Envelope, Slice
from schemas.topics import Topics
from schemas.wire import pack
from services.kafka_admin import ensure_app_topics, ensure_topics
from services.ports import LOOPBACK
from tests.bench import usage
from tests.bench.job import COMMIT_MS
from tests.bench.side import Side
from tests.support import free_port

APP = "default"

_CLOCK = "message.timestamp.type"


class Headrace(Side):
    launcher = "services"

    def __init__(self, name, broker, job, folder, **options):
        super().__init__(name, broker, job, folder, **options)
        self.topics = Topics(name)
        self.events_topic = self.topics.events
        self.group = self.topics.worker_group

    def results_topic(self, query):
        return self.topics.results(APP, query)

    def prepare(self):
        cluster = Cluster(self.broker.bootstrap, self.topics)
        ensure_topics(cluster, self.broker.partitions)
        ensure_app_topics(cluster, self.broker.partitions, APP, self.queries)
        self.drive_clock(True)
        self.register_queries()
        self.drive_clock(False)
        return self.command(self.folder)

    def drive_clock(self, driven):
        """A worker does not start while the clock is driven."""
        self.broker.configure(self.events_topic, _CLOCK, "CreateTime" if driven else "LogAppendTime")

    def command(self, folder):
        flags = ["--kafka", self.broker.bootstrap, "--prefix", self.name, "--data-dir", folder]
        self._port = free_port()
        flags += ["--port", str(self._port), "--commit-interval-ms", str(COMMIT_MS)]
        return [sys.executable, "-m", self.launcher, "worker", *flags]

    def start(self):
        super().start()
        self.drive_clock(True)

    def restart(self):
        """After `stop`. Returns once every partition is served."""
        self.drive_clock(False)
        self.launch()
        self._wait("restore", self._serves_all, progress=lambda: usage.disk_mib(self.folder))

    def get(self, path):
        """From the worker whose command was made last."""
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{LOOPBACK}:{self._port}{path}", timeout=30)

    def _serves_all(self):
        with suppress(requests.RequestException):
            return len(self.get("/readyz").json()["partitions"]) == self.broker.partitions
        return False

    def records(self, batch):
        # As for a request with an Idempotency-Key, so the worker pays for remembering it.
        retry_id = hashlib.blake2b(b"".join(batch.arrays.values()), digest_size=16).digest()
        key = self.keys[batch.stream]
        for partition, array in batch.arrays.items():
            yield partition, batch.at, None, pack(Envelope([Slice(APP, batch.stream, key, retry_id, array)])), None

    def register_queries(self):
        from processors.queries import revisions

        cut = self.job.origin
        app = App()
        for stream, key in self.keys.items():
            app = revisions.put_stream(app, stream, Stream(key=key), reset=False, at=cut)
        for query, epl in self.job.statements().items():
            app = revisions.put_query(app, query, epl, reset=False, at=cut)
        self.change_catalog(Change("study", expected=0, cut=cut, app=APP, streams=app.streams, queries=app.queries))

    def change_catalog(self, change):
        cut = change.cut
        barrier = pack(Barrier(change.proposal))
        self.loader.load((partition, cut - 1, None, barrier, None) for partition in range(self.broker.partitions))
        self.broker.loader(self.topics.catalog).load([(0, cut, None, pack(change), None)])
