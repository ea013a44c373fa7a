import json
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from schemas.cluster import Cluster
from schemas.limits import MAX_BODY_BYTES, MAX_RECORD_BYTES
from schemas.partitioner import partition_of
from schemas.topics import Topics
from services.local_kafka import LocalKafka
from tests.gateway.process import ADMIN_KEY, GatewayProcess, Reply
from tests.gateway.records import PARTITIONS, slices, stored_events
from tests.norikra.callers import Norikra
from tests.support import free_port, wait_until


def limit_records(cluster: Cluster, size: int) -> None:
    entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", cluster.topics.events, incremental_configs=[entry])
    admin = AdminClient(cluster.client_config())
    admin.incremental_alter_configs([resource])[resource].result()
    wait_until(lambda: admin.describe_configs([resource])[resource].result()["max.message.bytes"].value == str(size))


def test_a_retry_through_another_gateway_completes_a_partial_write(
    gateway: GatewayProcess, other_gateway: GatewayProcess, name: str
) -> None:
    cluster, path, headers = gateway.cluster, f"/v1/streams/{name}/events", {"Idempotency-Key": "once"}
    gateway.ok("PUT", f"/v1/streams/{name}", {"key": "id"})
    events = [{"id": n, "noise": os.urandom(20_000 if n == 0 else 0).hex()} for n in range(40)]
    limit_records(cluster, 10_000)  # so that Kafka turns down one partition's share
    try:
        assert gateway.call("POST", path, events, headers=headers).status == 503
    finally:
        limit_records(cluster, MAX_RECORD_BYTES)
    partial = slices(cluster, name)
    assert {partition for partition, _ in partial} == set(range(PARTITIONS)) - {partition_of(b"0", PARTITIONS)}

    other_gateway.ok("POST", path, events, headers=headers)
    stored = slices(cluster, name)
    assert len(stored) == 2 * PARTITIONS - 1
    counted_once = {(partition, piece.retry_id): piece for partition, piece in stored}.values()
    assert sorted((e for piece in counted_once for e in json.loads(piece.events)), key=lambda e: e["id"]) == events
    wait_until(lambda: gateway.call("POST", path, {"id": 0}).status == 200)


def test_a_full_buffer_turns_requests_away_until_it_drains(gateway: GatewayProcess, name: str) -> None:
    path, held = f"/v1/streams/{name}/events", MAX_BODY_BYTES - 100_000
    with ExitStack() as uploads:
        for _ in range(4):
            uploads.enter_context(closing(gateway.begin_upload(path, MAX_BODY_BYTES, b" " * held)))
        wait_until(lambda: gateway.metric("headrace_buffer_bytes") >= 4 * held)
        reply = gateway.call("POST", path, {"text": "x" * 500_000})
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
    wait_until(lambda: gateway.metric("headrace_buffer_bytes") == 0)
    gateway.ok("POST", path, {"n": 1})
    assert stored_events(gateway.cluster, name) == [{"n": 1}]


def test_stopping_finishes_the_requests_in_flight(gateway: GatewayProcess, name: str) -> None:
    with (
        GatewayProcess(gateway.cluster) as stopping,
        closing(stopping.begin_upload(f"/v1/streams/{name}/events", 7, b'{"n"')) as upload,
    ):
        wait_until(lambda: stopping.metric("headrace_buffer_bytes") > 0)
        stopping.process.terminate()
        wait_until(lambda: not stopping.listening())
        upload.send(b":1}")
        assert Reply.read(upload.getresponse()).status == 200
        stopping.process.wait(30)
    assert stored_events(gateway.cluster, name) == [{"n": 1}]


def test_ready_means_that_the_workers_cover_every_partition(gateway: GatewayProcess) -> None:
    class Worker(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"partitions": served}).encode())

    served = [0, 2]
    with HTTPServer(("127.0.0.1", 0), Worker) as worker:
        threading.Thread(target=worker.serve_forever, daemon=True).start()
        flags = ["--worker-port", str(worker.server_port), "--worker-port", str(free_port())]
        with GatewayProcess(gateway.cluster, *flags) as watching:
            reply = watching.call("GET", "/readyz", key=None)
            assert (reply.status, reply.body["message"][-4:]) == (503, "1, 3")
            served += [1, 3]
            assert watching.call("GET", "/readyz", key=None).status == 200
        worker.shutdown()


@contextmanager
def frozen(broker: LocalKafka) -> Iterator[None]:
    os.kill(broker.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(broker.pid, signal.SIGCONT)


@contextmanager
def stopped(broker: LocalKafka) -> Iterator[None]:
    broker.stop()
    yield
    broker.start()


def assert_the_event_api_fails_each_event(gateway: GatewayProcess) -> None:
    event, typed = {"event": "view", "entityType": "user", "entityId": "u1"}, {"Content-Type": "application/json"}
    assert gateway.call("POST", f"/events.json?accessKey={ADMIN_KEY}", event, headers=typed).status == 500
    results = gateway.ok("POST", f"/batch/events.json?accessKey={ADMIN_KEY}", [event, {}], headers=typed)
    assert [result["status"] for result in results] == [500, 400]


def test_the_gateway_says_when_kafka_is_away_and_recovers_by_itself(tmp_path: Path, topics: Topics) -> None:
    path = "/v1/streams/s/events"
    requests = [
        ("POST", path, {"sent": "during"}),
        ("POST", "/v1/streams/new/events", {}),
        ("PUT", "/v1/streams/keyed", {"key": "id"}),
        ("GET", "/v1/queries/q/results"),
        ("GET", "/readyz"),
    ]
    norikra = Norikra()
    with (
        LocalKafka(tmp_path, free_port()) as broker,
        GatewayProcess(Cluster(broker.bootstrap, topics), *map(str, norikra.flags)) as gateway,
    ):
        gateway.ok("PUT", "/v1/queries/q", {"epl": "select * from s"})
        for outage in (frozen, stopped):
            gateway.ok("POST", path, {"sent": "before"})
            with outage(broker), ThreadPoolExecutor(len(requests)) as pool:
                for _ in range(2):  # finding out, and then knowing
                    replies = list(pool.map(lambda request: gateway.call(*request), requests))
                    assert {(reply.status, reply.headers["Retry-After"]) for reply in replies} == {(503, "1")}
                assert gateway.metric("headrace_kafka_up") == 0
                assert norikra.failure("send", "t", [{"n": 1}])[0] == "ServiceUnavailableError"
                assert norikra.failure("open", "t", None, True)[0] == norikra.failure("sweep")[0] == "ServerError"
                assert gateway.call("GET", "/healthz").status == 200
                assert_the_event_api_fails_each_event(gateway)
            wait_until(lambda: gateway.call("POST", path, {"sent": "after"}).status == 200)
            wait_until(lambda: gateway.call("GET", "/v1/queries/q/results").status == 200)
            gateway.ok("PUT", f"/v1/streams/{outage.__name__}", {"key": "id"})
        sent = [event["sent"] for event in stored_events(gateway.cluster, "s")]
        assert (sent.count("before"), sent[-1]) == (2, "after")
