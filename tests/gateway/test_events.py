import gzip
import json
from codecs import BOM_UTF8
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from schemas.limits import MAX_BODY_BYTES, MAX_EVENT_BYTES, MAX_KEY_BYTES, MIB
from schemas.partitioner import home_partition, key_bytes, partition_of
from tests.gateway.process import GatewayProcess, Reply
from tests.gateway.records import PARTITIONS, envelopes, slices, stored_events

GZIP = {"Content-Encoding": "gzip"}


def test_every_form_of_body_reaches_a_new_keyless_stream_in_order_and_unchanged(
    gateway: GatewayProcess, name: str
) -> None:
    bodies = [
        (b'{"n": 1.50}', {"Content-Type": "application/x-www-form-urlencoded"}),
        (b'[{"n": "\\u00e9"}, {"n": 3e0}]', {"Content-Type": "application/x-ndjson"}),
        (BOM_UTF8 + b'{"n":4}\r\n\r\n{"n":5}\r\n', {"Content-Type": "application/json"}),
        (gzip.compress(b'{"n":6}\n') + gzip.compress(b'{"n":7}\n'), GZIP),
        (b"[]", {}),
    ]
    replies = [gateway.ok("POST", f"/v1/streams/{name}/events", body, headers=headers) for body, headers in bodies]
    assert replies == [{"accepted": count, "rejected": []} for count in (1, 2, 2, 2, 0)]
    stored = slices(gateway.cluster, name)
    assert [piece.events for _, piece in stored] == [
        b'[{"n": 1.50}]',
        b'[{"n": "\\u00e9"},{"n": 3e0}]',
        b'[{"n":4},{"n":5}]',
        b'[{"n":6},{"n":7}]',
    ]
    assert {(partition, piece.app, piece.routed_by, piece.retry_id) for partition, piece in stored} == {
        (home_partition("default", PARTITIONS), "default", None, None)
    }
    assert gateway.ok("GET", f"/v1/streams/{name}") == {"name": name, "key": None, "fields": {}}


def test_a_key_decides_the_partition(gateway: GatewayProcess, name: str) -> None:
    gateway.ok("PUT", f"/v1/streams/{name}", {"key": "id"})
    keys = [*range(20), *map(float, range(20)), *"abcdé", "", True, 0.5, 1e300]
    gateway.ok("POST", f"/v1/streams/{name}/events", [{"id": key, "n": n} for n, key in enumerate(keys)])
    stored = {p: [event["n"] for event in json.loads(piece.events)] for p, piece in slices(gateway.cluster, name)}
    assert stored == {
        partition: [n for n, key in enumerate(keys) if partition_of(key_bytes(key), PARTITIONS) == partition]
        for partition in range(PARTITIONS)
    }


@pytest.mark.parametrize("template", [(b"", b"\n", b""), (b"[", b",", b"]")], ids=["lines", "array"])
def test_each_bad_event_is_reported_and_the_rest_kept(
    gateway: GatewayProcess, name: str, template: tuple[bytes, bytes, bytes]
) -> None:
    gateway.ok("PUT", f"/v1/streams/{name}", {"key": "id", "fields": {"count": "integer", "price": "float"}})
    bad = {
        b'{"id": oops}': "not a valid JSON object",
        b"[1]": "not a valid JSON object",
        b'{"id": "\xff"}': "not a valid JSON object",
        b'{"id": 1, "x": 1e999}': "not a valid JSON object",
        b"{}": "missing",
        b'{"id": null}': "null",
        b'{"id": [1]}': "must be a string",
        b'{"id": "%b"}' % (b"k" * (MAX_KEY_BYTES + 1)): "limit",
        b'{"id": 1, "x": "%b"}' % (b"x" * MAX_EVENT_BYTES): "limit",
        b'{"id": 1, "x": %b}' % (b"[" * 2000 + b"]" * 2000): "nested",
        b'{"id": 1, "x": %b, "x": 0}' % (b"[" * 64 + b"]" * 64): "nested",
        b'{"id": 1, "x": %d}' % 2**64: "64 bits",
        b'{"id": 1, "count": true}': "declared as integer",
        b'{"id": 1, "count": 1.5}': "declared as integer",
        b'{"id": 1, "price": "1"}': "declared as float",
    }
    good = {"id": 1, "count": None, "price": 2, "more": {}}
    opening, separator, closing = template
    body = opening + separator.join(text for event in bad for text in (json.dumps(good).encode(), event)) + closing
    reply = gateway.ok("POST", f"/v1/streams/{name}/events", body)
    assert reply["accepted"] == len(bad)
    assert [rejection["index"] for rejection in reply["rejected"]] == list(range(1, 2 * len(bad), 2))
    for rejection, cause in zip(reply["rejected"], bad.values(), strict=True):
        assert cause in rejection["error"]
    assert stored_events(gateway.cluster, name) == [good] * len(bad)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"hello", {}, 400),
        (b"{}", GZIP, 400),
        (gzip.compress(b"{}")[:-4], GZIP, 400),
        (gzip.compress(b"{}"), {"Content-Type": "application/x-ndjson"}, 400),
        (b"--x\r\n\r\n{}\r\n--x--", {"Content-Type": "multipart/form-data; boundary=x"}, 415),
        (b"{}", {"Content-Encoding": "br"}, 415),
        (b" " * (MAX_BODY_BYTES + 1), {}, 413),
        (gzip.compress(b" " * (MAX_BODY_BYTES + 1)), GZIP, 413),
    ],
    ids=[
        "not-json",
        "not-gzip",
        "cut-gzip",
        "undeclared-gzip",
        "form",
        "other-encoding",
        "too-large",
        "too-large-inflated",
    ],
)
def test_an_unusable_body_changes_nothing(
    gateway: GatewayProcess, name: str, body: bytes, headers: dict[str, str], status: int
) -> None:
    reply = gateway.call("POST", f"/v1/streams/{name}/events", body, headers=headers)
    assert (reply.status, list(reply.body)) == (status, ["message"])
    assert gateway.call("GET", f"/v1/streams/{name}").status == 404
    assert gateway.metric("headrace_buffer_bytes") == 0


def test_a_chunked_body_has_the_same_limit(gateway: GatewayProcess, name: str) -> None:
    with closing(gateway.connect()) as connection:
        connection.request("POST", f"/v1/streams/{name}/events?accessKey=the-admin-key", iter([b" " * MIB] * 17))
        assert Reply.read(connection.getresponse()).status == 413


def test_only_the_same_request_has_the_same_retry_ids(
    gateway: GatewayProcess, other_gateway: GatewayProcess, name: str
) -> None:
    path, body = f"/v1/streams/{name}/events", b'{"n":1}'
    gateway.ok("POST", path, body, headers={"Idempotency-Key": "a"})
    other_gateway.ok("POST", path, gzip.compress(body), headers={"Idempotency-Key": "a"} | GZIP)
    gateway.ok("POST", path, body, headers={"Idempotency-Key": "\xff"})
    gateway.ok("POST", path, b'{"n":2}', headers={"Idempotency-Key": "a"})
    gateway.ok("POST", f"{path}?app={name}", body, headers={"Idempotency-Key": "a"})
    ids = [piece.retry_id for _, piece in slices(gateway.cluster, name) if piece.app == "default"]
    assert ids[0] == ids[1]
    assert len({piece.retry_id for _, piece in slices(gateway.cluster, name)}) == 4
    assert {len(retry_id) for retry_id in ids} == {16}


def test_a_retry_brings_the_events_that_a_changed_stream_now_accepts(gateway: GatewayProcess, name: str) -> None:
    for kind, accepted in (("integer", 1), ("float", 2)):
        gateway.ok("PUT", f"/v1/streams/{name}", {"fields": {"n": kind}})
        reply = gateway.ok("POST", f"/v1/streams/{name}/events", b'{"n":1}{"n":1.5}', headers={"Idempotency-Key": "a"})
        assert reply["accepted"] == accepted
    assert len({piece.retry_id for _, piece in slices(gateway.cluster, name)}) == 2


def test_a_large_batch_is_split_the_same_way_each_time(gateway: GatewayProcess, name: str) -> None:
    events = [{"n": n, "text": "x" * 1000} for n in range(3000)]
    for _ in range(2):
        gateway.ok("POST", f"/v1/streams/{name}/events", events, headers={"Idempotency-Key": "large"})
    parts = [piece for _, piece in slices(gateway.cluster, name)]
    assert parts[:3] == parts[3:]
    assert len({piece.retry_id for piece in parts}) == 3
    assert [event for piece in parts[:3] for event in json.loads(piece.events)] == events
    for _, envelope in envelopes(gateway.cluster):
        assert sum(len(piece.events) for piece in envelope.slices) <= MIB + 2


def test_concurrent_requests_share_envelopes(gateway: GatewayProcess, name: str) -> None:
    path = f"/v1/streams/{name}/events"
    with GatewayProcess(gateway.cluster, "--linger-ms", "500") as patient, ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda n: patient.ok("POST", path, {"n": n}), range(20)))
        assert patient.metric("headrace_envelopes_total") < 10
        assert patient.metric("headrace_events_accepted_total") == 20
    assert sorted(event["n"] for event in stored_events(gateway.cluster, name)) == list(range(20))
