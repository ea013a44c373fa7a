"""A tour of every route, and the records that it leaves on every public topic."""

import json
from contextlib import suppress

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource
from jsonschema import ValidationError

from ingest.contracts.openapi import openapi
from services.commands.contracts import gateway_router
from tests.bidding import samples
from tests.contracts.checking import conform
from tests.event_api.callers import event
from tests.support import wait_until

SCORING = {
    "variables": {"price": {"path": "$.price"}},
    "dictionaries": {"bands": {"labels": [{"label": "low", "max": 10}]}},
    "aggregates": {"views": {"type": "count"}},
    "triggers": {"seen": {"expression": "views > 0"}},
    "models": {"7": samples.constant_model(0.5, triggers=[["seen"]]), "bids": samples.constant_model(0.25)},
}
QUERIES = {
    "totals": "select irstream customer, sum(amount) as total from Orders group by customer",
    "dated": "select * from Visits",
}
# By the part of the path that comes before.
NAMES = {"streams": "Orders", "queries": "totals", "apps": "default", "entities": "user", "user": "ann", "events": "e1"}
NAMES |= {"ui": "main.js"} | {kind: next(iter(entries)) for kind, entries in SCORING.items()}
SEGMENT = {"version": "2", "type": "identify", "userId": "u", "timestamp": "2020-01-01T00:00:00Z"}
MAILCHIMP = "type=cleaned&fired_at=2020-01-01+00:00:00&data[list_id]=l&data[campaign_id]=c&data[reason]=r&data[email]=e"


def run_queries(admin):
    admin.ok("PUT", "/v1/streams/Orders", {"key": "customer", "fields": {"customer": "string"}})
    admin.ok("PUT", "/v1/streams/Visits", {"time": "at", "lateness": 0, "idle": "1 sec"})
    for name, epl in QUERIES.items():
        admin.ok("PUT", f"/v1/queries/{name}", {"epl": epl})
    orders = [{"customer": "c", "amount": amount} for amount in (1, 2, "many")]
    assert admin.ok("POST", "/v1/streams/Orders/events", [*orders, {}])["rejected"]
    admin.ok("POST", "/v1/streams/Visits/events", [{"at": 1000}, {"at": 5000}])
    for name in QUERIES:
        wait_until(lambda name=name: admin.ok("GET", f"/v1/queries/{name}/results", limit=10)["rows"])
    wait_until(lambda: admin.ok("GET", "/v1/rejected")["rejected"])
    admin.ok("POST", "/v1/rejected/resend", {})
    admin.ok("POST", "/v1/queries/dated/check", {"epl": QUERIES["totals"]})
    admin.ok("POST", "/v1/queries/dated/suspend")
    admin.ok("POST", "/v1/queries/dated/resume")
    admin.ok("PATCH", "/v1/norikra", {"targets": [{"name": "log"}]}, dry_run=True)


def store_events(admin):
    admin.post(event("$set", "ann", eventId="e1", properties={"tier": "gold"}))
    admin.batch([event("$set", "bob", properties={}), event("$delete", "bob"), event("$unknown")])
    admin.ok("DELETE", f"/events/{admin.post(event(targetEntityType='item', targetEntityId='i'))}.json")
    admin.ok("POST", "/v1/apps/default/import", [event(), event("$unknown")])
    admin.ok("POST", "/webhooks/segmentio.json", SEGMENT)
    admin.ok(
        "POST", "/webhooks/mailchimp.form", MAILCHIMP, headers={"Content-Type": "application/x-www-form-urlencoded"}
    )


def score(admin):
    admin.ok("PATCH", "/v1/scoring", SCORING)
    admin.ok("PUT", "/v1/fields", {"client": "tenant"})
    assert admin.ok("POST", "/event", [samples.event("u"), {}], appid="default")[0]["scores"]
    admin.ok("GET", "/profile", appid="default", userid="u")
    admin.ok("POST", "/v1/bids", samples.bid_request())
    admin.ok("POST", "/v1/bids/trial", samples.bid_request())
    admin.ok("POST", "/v1/openrtb", samples.bid_request())
    assert admin.call("POST", "/v1/openrtb", samples.bid_request(cur=["EUR"])).status_code == 204
    assert admin.call("POST", "/v1/openrtb", {}).status_code == 400
    assert admin.call("POST", "/v1/bids", samples.bid_request(tmax=0)).headers["Headrace-Degraded"]
    admin.ok("POST", "/v1/jsonpath", {"path": "$.a", "document": {"a": 1}})
    start = admin.ok("POST", "/v1/backfill/start", {})
    line = {"at": 1, "number": 0, "stream": "activity", "event": samples.event("u", arrival_ts=1)}
    admin.ok("POST", "/v1/backfill", {"aggregates": start["aggregates"], "events": [line]})
    for choice in ({}, {"modelid": "7"}, {"used": "1"}):
        admin.ok("GET", "/models", appid="default", **choice)


def is_left(operation, admin):
    """Whether it can succeed, and has not yet."""
    return min(operation["responses"]).startswith("2") and operation["operationId"] not in admin.succeeded


def read_everything_else(admin, key_id):
    for template, operations in admin.document["paths"].items():
        if "get" in operations and is_left(operations["get"], admin):
            parts = template.split("/")
            for number, part in enumerate(parts):
                if "{" in part:
                    parts[number] = (NAMES | {"keys": key_id}).get(parts[number - 1], "x") + part.partition("}")[2]
            admin.call("GET", "/".join(parts))


def put_and_delete(admin):
    """In an app of its own, so that the other's topics keep their records."""
    admin.ok("POST", "/v1/apps", {"name": "other"})
    admin.ok("POST", "/v1/apps/other/channels", {"name": "c"})
    admin.ok("PUT", "/v1/apps/other/retention", {"duration_ms": 1000})
    admin.ok("DELETE", "/v1/apps/other/channels/c")
    admin.ok("DELETE", "/v1/apps/other/data")
    admin.ok("DELETE", "/v1/apps/other")
    entries = {kind: list(own.values())[-1] for kind, own in SCORING.items()}
    for kind, entry in (entries | {"streams": {}, "queries": {"epl": "select * from Orders"}}).items():
        admin.ok("PUT", f"/v1/{kind}/brief", entry)
        admin.ok("DELETE", f"/v1/{kind}/brief")
    admin.ok("DELETE", "/v1/fields")
    admin.ok("POST", "/models", samples.constant_model(0.5), appid="default", modelid="8")
    admin.ok("DELETE", "/models", appid="default", modelid="8")


@pytest.fixture(scope="module")
def toured(admin):
    run_queries(admin)
    store_events(admin)
    score(admin)
    key = admin.ok("POST", "/v1/keys", {"apps": ["default"], "rights": ["write"], "events": ["view"]})
    read_everything_else(admin, key["id"])
    admin.ok("DELETE", f"/v1/keys/{key['id']}")
    put_and_delete(admin)
    return admin


def test_every_operation_answers_as_described(toured):
    operations = [each for path in toured.document["paths"].values() for each in path.values()]
    assert not [each["operationId"] for each in operations if is_left(each, toured)], "add these to the tour"


def test_the_gateway_serves_what_the_command_prints(admin):
    assert admin.document == json.loads(json.dumps(openapi(gateway_router())))


def test_errors_are_as_described(admin):
    assert admin.call("PUT", "/v1/queries/bad", {"epl": "select from"}).json()["line"] == 1
    assert admin.call("GET", "/v1/streams/absent").status_code == 404


def test_a_key_is_needed_exactly_where_the_document_says(admin, installation):
    for path, operations in admin.document["paths"].items():
        if "get" in operations:
            status = installation.gateway.get(path.replace("{", "").replace("}", "")).status_code
            assert (status == 401) == bool(operations["get"]["security"]), path


@pytest.mark.parametrize("wrong", [{"accepted": 1}, {"accepted": 1, "rejected": [], "more": 1}])
def test_the_check_notices_a_missing_or_undescribed_field(admin, wrong):
    with pytest.raises(ValidationError):
        conform(wrong, {"$ref": "#/components/schemas/Receipt"}, admin.document)


def message_of(record, channel, document):
    """The name of the one message whose payload fits. Its key and headers must fit too."""
    fitting = []
    for message in channel["messages"].values():
        with suppress(ValidationError):
            conform(json.loads(record.value() or "null"), message["payload"], document)
            fitting.append(message)
    assert len(fitting) == 1, record.value()
    (message,) = fitting
    key_schema = message.get("bindings", {}).get("kafka", {}).get("key", {"type": "null"})
    key = record.key() and record.key().decode()
    conform(json.loads(key) if key_schema.get("type") == "array" else key, key_schema, document)
    headers = {name: value.decode() for name, value in record.headers() or []}
    conform(headers, message.get("headers", {"maxProperties": 0}), document)
    return message["name"]


def test_every_topic_and_its_records_are_as_described(toured, installation):
    document, records, seen = toured.ok("GET", "/asyncapi.json"), [], set()
    kafka = AdminClient(installation.cluster.client_config())
    for channel in document["channels"].values():
        for topic in {channel["address"].format(app="default", query=query) for query in QUERIES}:
            records += (own := installation.read(topic))
            seen |= {message_of(record, channel, document) for record in own}
            (settings,) = kafka.describe_configs([ConfigResource("topic", topic)]).values()
            policy = settings.result()["cleanup.policy"].value.split(",")
            assert channel["bindings"]["kafka"]["topicConfiguration"] == {"cleanup.policy": policy}
    assert seen >= {"row", "entity", "event", "bid", "rejected"}
    headers = [dict(record.headers() or []) for record in records]
    assert any("headrace.at" in each for each in headers) and {"headrace.row": b"leaving"} in headers
    assert any(record.value() is None for record in records)
