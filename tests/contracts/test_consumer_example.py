import json
import sys

from confluent_kafka import Producer

from schemas.partitioner import partition_of
from tests.commands.processes import Background
from tests.faults.installation import PARTITIONS


def test_it_prints_committed_rows_and_goes_on_where_it_stopped(app, installation):
    cluster = installation.cluster
    app.ok("PUT", "/v1/streams/Orders", {"key": "customer"})
    topic = app.ok("PUT", "/v1/queries/all", {"epl": "select amount from Orders"})["topic"]

    # What a worker that dies in the middle of a commit leaves behind.
    producer = Producer(cluster.client_config() | {"transactional.id": topic})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"{}", b"ann", partition_of(b"ann", PARTITIONS), headers={"headrace.row": "entering"})
    producer.flush(30)
    producer.abort_transaction(30)
    assert len(installation.read(topic, "read_uncommitted")) == 1

    for amount in (1, 2):
        app.ok("POST", "/v1/streams/Orders/events", {"customer": "ann", "amount": amount})
        arguments = ("examples/consumer.py", topic, "--kafka", cluster.bootstrap, "--group", topic)
        with Background(*arguments, program=[sys.executable]) as consumer:
            consumer.expect(f'"amount": {amount}')
            assert consumer.press_ctrl_c() == 0
        at = app.ok("GET", "/v1/queries/all/results")["rows"][-1]["at"]
        assert json.loads(consumer.output) == {"at": at, "key": "ann", "leaving": False, "row": {"amount": amount}}
