"""Input that Kafka deleted before a worker read it is never passed over in silence."""

import json
import re
from signal import SIGKILL

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient

from schemas.catalog import Stream
from tests.faults.installation import PARTITIONS, wait_until_shared
from tests.support import wait_until


def expire(installation, topic):
    """Deletes every record, as retention would."""
    admin = AdminClient(installation.cluster.client_config())
    deletions = admin.delete_records([TopicPartition(topic, number, OFFSET_END) for number in range(PARTITIONS)])
    for deletion in deletions.values():
        deletion.result()


def send(client, *numbers):
    client.send("S", [b'{"n": %d}' % number for number in numbers])


def test_expired_events_are_logged_and_counted_even_if_no_more_come(installation):
    client = installation.client()
    client.put_query("all", "select n from S", reset=False)
    worker = installation.start_worker("only")
    send(client, 1)
    wait_until(lambda: installation.results("all"))
    worker.stop()
    send(client, 2)
    send(client, 3)
    expire(installation, installation.cluster.topics.events)

    worker = installation.start_worker("only")
    wait_until(lambda: "before they were read; their events are lost" in worker.log.read_text())
    wait_until(
        lambda: float(re.search(r"\nheadrace_worker_expired_records_total (.+)", worker.get("/metrics").text)[1]) >= 2
    )
    send(client, 4)
    wait_until(lambda: [json.loads(row.value())["n"] for row in installation.results("all")] == [1, 4])


def test_expired_parcels_stop_the_worker(installation):
    client = installation.client()
    client.put_stream("S", Stream(key="n"), reset=False)
    client.put_query("total", "select sum(n) as total from S", reset=False)
    wait_until_shared(worker := installation.start_worker("only"))
    worker.stop()
    send(client, *range(50))
    # It dies between writing parcels and reading them.
    installation.start_worker("only", fault=("after-parcels", SIGKILL)).process.wait(60)
    expire(installation, installation.cluster.topics.shuffle)

    send(client, *range(50))
    worker = installation.start_worker("only")
    assert worker.process.wait(60) == 1
    assert "ERROR stopping: the shuffle topic has a gap" in worker.log.read_text()
