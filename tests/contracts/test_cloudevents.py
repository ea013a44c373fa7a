"""CloudEvents, sent with the official SDK."""

import base64
import json
import uuid
from datetime import UTC, datetime

import pytest
import requests
from cloudevents.core.bindings.http import HTTPMessage, to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent
from hypothesis import given
from hypothesis import strategies as st
from requests.structures import CaseInsensitiveDict

from ingest.native.cloudevents import read_cloudevents
from schemas.http.cloudevents import BATCH, STRUCTURED
from schemas.limits import MAX_CLOUDEVENTS
from schemas.partitioner import partition_of
from tests.faults.installation import PARTITIONS
from tests.support import wait_until

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
ATTRIBUTES = {"specversion": "1.0", "id": "1", "source": "/shop", "type": "order"}
HEADERS = {f"ce-{name}": value for name, value in ATTRIBUTES.items()}


def cloud(data=None, **attributes):
    return CloudEvent(ATTRIBUTES | {"id": uuid.uuid4().hex, "time": NOON} | attributes, data)


def to_batch(*events):
    return HTTPMessage({"Content-Type": BATCH}, b"[%b]" % b",".join(to_structured_event(each).body for each in events))


MODES = [to_binary_event, to_structured_event, to_batch]


def send(app, stream, message):
    with requests.Session() as session:
        session.trust_env = False
        headers = message.headers | {"Authorization": f"Bearer {app.key}"}
        return session.post(f"{app.url}/v1/streams/{stream}/events", message.body, headers=headers, timeout=30)


def declare(app, stream, epl, **settings):
    app.ok("PUT", f"/v1/streams/{stream}", settings)
    return app.ok("PUT", f"/v1/queries/{stream}", {"epl": epl})["topic"]


def rows(app, query):
    app.find()  # a read of every partition waits for their commits
    return [each["row"] for each in app.ok("GET", f"/v1/queries/{query}/results")["rows"]]


def flattened(message):
    (event,) = read_cloudevents(CaseInsensitiveDict(message.headers), message.body)
    return json.loads(event.text)


def test_queries_see_the_data_and_the_attributes_in_every_mode(app):
    declare(app, "Orders", "select amount, buyer.city as city, ce_subject, ce_time, ce_region from Orders")
    for number, mode in enumerate(MODES):
        event = cloud({"amount": number, "buyer": {"city": "Köln"}}, subject='5 € "50%"', region="eu")
        assert send(app, "Orders", mode(event)).json() == {"accepted": 1, "rejected": []}
    same = {"city": "Köln", "ce_subject": '5 € "50%"', "ce_time": "2026-01-05T12:00:00Z", "ce_region": "eu"}
    assert rows(app, "Orders") == [{"amount": number, **same} for number in range(3)]


def test_equal_source_and_id_count_once_in_any_mode_and_batch(app):
    declare(app, "Twice", "select ce_source, ce_id from Twice")
    first, second, elsewhere = cloud(id="1"), cloud(id="2"), cloud(id="1", source="/till")
    changed = cloud({"attempt": 2}, id="1")
    for message in (*(mode(first) for mode in MODES), to_batch(second, changed, second, elsewhere)):
        assert send(app, "Twice", message).status_code == 200
    assert [tuple(row.values()) for row in rows(app, "Twice")] == [("/shop", "1"), ("/shop", "2"), ("/till", "1")]
    declare(app, "Other", "select ce_id from Other")
    send(app, "Other", to_batch(first))
    assert rows(app, "Other") == [{"ce_id": "1"}]


def test_partitionkey_spreads_a_stream_and_keeps_each_keys_order(app, installation):
    topic = declare(app, "Keyed", "select n from Keyed", key="ce_partitionkey")
    events = [cloud({"n": n}, partitionkey=f"k{n % 5}") for n in range(30)]
    reply = send(app, "Keyed", to_batch(*events, cloud(), *events)).json()
    assert reply["rejected"] == [{"index": 30, "error": "the stream's key 'ce_partitionkey' is missing"}]
    assert len(rows(app, "Keyed")) == 30
    by_key = {}
    for record in installation.read(topic):
        assert record.partition() == partition_of(record.key(), PARTITIONS)
        by_key.setdefault(record.key(), []).append(json.loads(record.value())["n"])
    assert by_key == {b"k%d" % key: list(range(key, 30, 5)) for key in range(5)}


def test_a_stream_can_run_on_the_time_attribute(app):
    declare(app, "Timed", "select * from Timed", time="ce_time", lateness=0, idle="1 sec")
    send(app, "Timed", to_batch(cloud(), cloud(time=NOON.replace(hour=13))))
    wait_until(lambda: rows(app, "Timed"))
    assert app.ok("GET", "/v1/queries/Timed/results")["rows"][0]["at"] == NOON.timestamp() * 1000


@pytest.mark.parametrize(
    ("headers", "body", "status", "cause"),
    [
        (HEADERS | {"ce-specversion": "0.3"}, b"", 400, "specversion"),
        ({"ce-id": "1"}, b"{}", 400, "specversion"),
        (HEADERS | {"ce-source": ""}, b"", 400, "source"),
        (HEADERS | {"ce-time": "noon"}, b"", 400, "time"),
        (HEADERS | {"ce-subject": "%C0%A0"}, b"", 400, "ce-subject is not valid UTF-8"),
        (HEADERS | {"Content-Type": "application/json"}, b"{", 400, "declared as JSON"),
        (HEADERS, b'{"n": 99999999999999999999999}', 400, "64 bits"),
        (HEADERS, b"[" * 200 + b"]" * 200, 400, "nested"),
        (HEADERS, b"x" * (2 << 20), 400, "the limit is"),
        ({"Content-Type": STRUCTURED}, b"[]", 400, "not a valid JSON object"),
        ({"Content-Type": STRUCTURED}, json.dumps(ATTRIBUTES | {"data": 1, "data_base64": "AA=="}), 400, "both"),
        ({"Content-Type": "application/cloudevents+avro"}, b"x", 415, STRUCTURED),
        ({"Content-Type": BATCH}, json.dumps([{}] * (MAX_CLOUDEVENTS + 1)), 413, "at most"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_fails_with_its_cause(app, headers, body, status, cause):
    reply = send(app, "Bad", HTTPMessage(headers, body))
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text


def test_a_batch_loses_only_its_bad_events(admin):
    body = json.dumps([ATTRIBUTES, ATTRIBUTES | {"id": None}, 5])
    reply = send(admin, "Bad", HTTPMessage({"Content-Type": f"{BATCH}; charset=UTF-8"}, body)).json()
    assert (reply["accepted"], [each["index"] for each in reply["rejected"]]) == (1, [1, 2])


def test_keys_and_the_event_stores_streams_keep_their_rules(admin, app):
    message = to_structured_event(cloud())
    assert send(app, "events", message).status_code == 400
    for grant in ({"rights": ["read"]}, {"rights": ["write"], "events": ["view"]}):
        assert send(admin.new_key(app.name, **grant), "Orders", message).status_code == 403


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("data", "media_type", "fields"),
    [
        (None, None, {}),
        ({"a": 1, "ce_id": "mine"}, "application/vnd.shop+json", {"a": 1}),
        (b'{"a": 1}', "application/json", {"a": 1}),
        (b"[1, 2]", "application/json", {"data": [1, 2]}),
        ("12", "text/plain", {"data": "12"}),
        ("hello", None, {"data": "hello"}),
        (b"\xef\xbb\xbf\x00", "image/png", {"data_base64": base64.b64encode(b"\xef\xbb\xbf\x00").decode()}),
    ],
)
def test_data_of_each_type_gives_the_same_fields_in_every_mode(mode, data, media_type, fields):
    event = flattened(mode(cloud(data, id="1", **({"datacontenttype": media_type} if media_type else {}))))
    assert {name: value for name, value in event.items() if not name.startswith("ce_")} == fields
    assert event["ce_id"] == "1"


@given(st.text(min_size=1), st.dictionaries(st.text("abc"), st.text() | st.integers(-(2**63), 2**63) | st.none()))
def test_any_text_survives_every_mode(subject, data):
    expected = data | {f"ce_{name}": value for name, value in ATTRIBUTES.items()}
    expected |= {"ce_subject": subject, "ce_time": "2026-01-05T12:00:00Z"}
    assert [flattened(mode(cloud(data, id="1", subject=subject))) for mode in MODES] == [expected] * 3
