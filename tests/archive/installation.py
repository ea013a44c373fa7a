"""An events topic on real Kafka, and archivers in processes of their own."""

import itertools
import json
import threading
import time
from contextlib import contextmanager, suppress

import requests
from confluent_kafka import ConsumerGroupTopicPartitions, Producer
from confluent_kafka.admin import AdminClient

from schemas.envelope import Envelope, Slice
from schemas.wire import pack
from services.kafka_admin import ensure_topics
from tests.archive.reference import files_in, held_events
from tests.commands.processes import Background
from tests.gateway.records import PARTITIONS
from tests.support import free_port, wait_until


def metric(url, name):
    """The sum over its labels, or None if it is absent."""
    lines = requests.get(url, timeout=30).text.splitlines()
    values = [float(line.split()[-1]) for line in lines if line.startswith(f"headrace_archiver_{name}")]
    return sum(values) if values else None


def numbers_in(folder, app="default", stream="S"):
    """The field `n` of each event that plain tools would find. None if they caught a write half way."""
    with suppress(FileNotFoundError, AssertionError):
        return sorted(event["n"] for _, event in held_events(files_in(folder)).get((app, stream), []))


class ArchiverProcess(Background):
    def __init__(self, cluster, archive, *flags):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        where = ["--kafka", cluster.bootstrap, "--prefix", cluster.topics.prefix, "--archive", archive, "--port", port]
        super().__init__("archiver", *where, "--session-timeout-ms", 6000, *flags)

    def probe(self, path):
        assert self.process.poll() is None, self.output
        with suppress(requests.ConnectionError):
            return requests.get(self.url + path, timeout=30)

    def metric(self, name):
        return metric(f"{self.url}/metrics", name)

    def wait_until_ready(self):
        return wait_until(lambda: self.probe("/readyz")).json()["partitions"]

    def catch_up(self):
        wait_until(lambda: self.probe("/readyz") and self.metric("lag_records") == 0)


class Installation:
    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.folder = folder
        self.admin = AdminClient(cluster.client_config())
        ensure_topics(cluster, PARTITIONS)

    def archiver(self, *flags, archive=None):
        return ArchiverProcess(self.cluster, archive or self.folder, *flags)

    def append(self, records, partitions=(0,)):
        producer = Producer(self.cluster.client_config())
        for record in records:
            for partition in partitions:
                value = record if isinstance(record, bytes) else pack(record)
                producer.produce(self.cluster.topics.events, value, partition=partition)
        assert producer.flush(30) == 0

    def group_offsets(self):
        group = self.cluster.topics.archiver_group
        (listing,) = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)]).values()
        return {place.partition: place.offset for place in listing.result().topic_partitions}


def envelope(*events, app="default", stream="S", retry_id=None):
    return Envelope([Slice(app, stream, None, retry_id, json.dumps(events).encode())])


@contextmanager
def load(gateway):
    """Gives the list of numbers that were accepted. Each batch is sent again, twenty batches later."""
    gateway.ok("PUT", "/v1/streams/S", {"key": "n"})
    accepted, stop, errors = [], threading.Event(), []

    def post(batch):
        events = [{"n": n, "text": "line\nbreak \u2028 é"} for n in range(50 * batch, 50 * batch + 50)]
        body = json.dumps(events, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode()
        gateway.ok("POST", "/v1/streams/S/events", body, headers={"Idempotency-Key": str(batch)})
        return [event["n"] for event in events]

    def send():
        try:
            for batch in itertools.takewhile(lambda _: not stop.is_set(), range(3000)):
                accepted.extend(post(batch))
                post(max(batch - 20, 0))
                time.sleep(0.01)
        except Exception as error:
            errors.append(error)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield accepted
    finally:
        stop.set()
        sender.join()
    assert accepted and not errors
