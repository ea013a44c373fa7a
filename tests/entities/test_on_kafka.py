"""The entities topic and the restore of the indexes, with real workers on a real broker."""

import json
import random
from operator import itemgetter

from confluent_kafka import Producer

from schemas.cluster import Cluster
from schemas.envelope import Envelope, Erasure, Slice
from schemas.limits import MIB
from schemas.partitioner import partition_of
from schemas.wire import pack
from services.kafka_admin import ensure_entities_topic
from services.ports import LOOPBACK
from tests.bench.entity_traffic import change
from tests.entities import reference
from tests.entities.stores import event, events_slice
from tests.event_api.callers import Caller
from tests.faults.installation import PARTITIONS, Installation, wait_until_shared
from tests.support import wait_until

APP = "default"

_id = itemgetter("eventId")


def test_the_topic_and_reads_follow_the_fold_through_kills_retention_and_an_erasure(kafka, topics, tmp_path):
    cluster, draw = Cluster(kafka, topics), random.Random(1)
    installation = Installation(cluster, tmp_path)
    ensure_entities_topic(cluster, PARTITIONS, APP)
    producer = Producer(cluster.client_config() | {"message.max.bytes": 2 * MIB})
    kept = []

    def send(each, part):
        producer.produce(
            topics.events, pack(Envelope([part])), partition=partition_of(each["entityId"].encode(), PARTITIONS)
        )

    def write():
        for _ in range(300):
            kept.append(change(draw, f"u{draw.randrange(40)}", draw.randrange(1000)))
            send(kept[-1], events_slice(kept[-1:], APP))
        for _ in range(100):
            doomed = kept.pop(draw.randrange(len(kept)))
            send(doomed, Slice(APP, "events_deleted", "entityId", None, json.dumps([doomed]).encode()))
        producer.flush()

    def compacted():
        latest = {tuple(json.loads(each.key())): each.value() for each in installation.read(topics.entities(APP))}
        return {key: json.loads(value) for key, value in latest.items() if value}

    def caught_up():
        return compacted() == {("", *name): entity for name, entity in reference.entities(kept).items()}

    with installation.cleanup:
        # The second worker has no disk, and the third has one that is behind the changelog.
        for disk, kill in ("a", False), ("b", True), ("a", True):
            worker = installation.start_worker(disk)
            wait_until_shared(worker)
            write()
            wait_until(caught_up)
            write()
            worker.kill() if kill else worker.stop()
        worker = installation.start_worker("a")
        wait_until(caught_up)
        caller = Caller(f"http://{LOOPBACK}:{installation.gateway.port}", installation.key, APP)
        assert sorted(caller.find(), key=_id) == sorted(kept, key=_id)
        for (_, name), entity in reference.entities(kept, until=501).items():
            assert caller.ok("GET", f"/v1/entities/user/{name}", at=reference.time_text(500)) == entity

        # Nothing but the worker's own tick can bring this event to its age.
        caller.ok("PUT", f"/v1/apps/{APP}/retention", {"duration_ms": 2500})
        caller.post({"event": "buy", "entityType": "user", "entityId": "u"})
        wait_until(lambda: not caller.find(event="buy"))

        for number in range(10):
            large = event("$set", "large", 1, {f"p{number}": "x" * (MIB - 1000)})
            send(large, events_slice([large], APP))
        producer.flush()
        wait_until(lambda: compacted().get(("", "user", "large"), {}).get("properties", {}) is None)
        assert len(caller.ok("GET", "/v1/entities/user/large")["properties"]) == 10

        for number in range(PARTITIONS):
            producer.produce(topics.events, pack(Erasure(APP, "channels")), partition=number)
        producer.flush()
        wait_until(lambda: compacted() == {})
        worker.stop()
