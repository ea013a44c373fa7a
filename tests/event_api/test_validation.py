import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.event_api.counts import MAX_KIND_CHARS, MAX_KINDS, Counts
from ingest.event_api.parsing import parse_event, parse_whole_batch
from ingest.event_api.validation import judge
from schemas.events import read_event
from schemas.http.event_api import Fault
from schemas.limits import MAX_EVENT_BYTES, MAX_EVENT_DEPTH, MAX_KEY_BYTES
from tests.event_api.callers import at, event

TEXT_FIELDS = ("event", "entityType", "entityId", "targetEntityType", "targetEntityId", "eventId", "prId")
ODD_VALUES = [None, "", " ", 7, 1.5, True, [], {}, "$set", "$unset", "$delete", "$x", "pio_x", "pio_pr", "PIO_x"]
PROPERTIES = [{"a": None}, {"$a": 1}, {"pio_pr": 1}, {"a": {"$b": "pio_"}}]
CHANGES = st.dictionaries(
    st.sampled_from([*TEXT_FIELDS, "properties", "creationTime", "tags", "channel"]),
    st.sampled_from(ODD_VALUES + PROPERTIES),
    max_size=2,
)
BASES = st.sampled_from(
    [event(), event("$unset", properties={"a": 0}), event(targetEntityType="item", targetEntityId="i"), {"event": "x"}]
)


def reference(sent):
    """The stored form without its times, or None."""
    fields = {name: sent[name] for name in TEXT_FIELDS if sent.get(name) is not None}
    if any(isinstance(value, bool | list | dict) or (value == "" and name != "prId") for name, value in fields.items()):
        return None
    fields = {name: str(value) for name, value in fields.items()}
    properties = {} if sent.get("properties") is None else sent["properties"]
    if not isinstance(properties, dict) or not fields.keys() >= {"event", "entityType", "entityId"}:
        return None
    special = fields["event"] in ("$set", "$unset", "$delete")
    names = [fields[name] for name in ("entityType", "targetEntityType") if fields.get(name, "pio_pr") != "pio_pr"]
    names += [*properties, *([] if special else [fields["event"]])]
    targets = len(fields.keys() & {"targetEntityType", "targetEntityId"})
    if any(name[:1] == "$" or name[:4] == "pio_" for name in names) or targets not in ((0,) if special else (0, 2)):
        return None
    return (
        None
        if fields["event"] == "$unset" and not properties
        else {"eventId": "spare", **fields, "properties": properties}
    )


def judged(*texts):
    body = ("[" + ",".join(texts) + "]").encode(errors="surrogateescape")
    items = parse_whole_batch(body) or [parse_event(text.encode(errors="surrogateescape")) for text in texts]
    return judge(items, ["spare"] * len(items), "", len(body)).outcomes


@settings(max_examples=1000)
@given(st.lists(st.builds(lambda base, changes: base | changes, BASES, CHANGES), max_size=3))
def test_each_event_is_judged_as_by_the_reference_whatever_its_neighbours(batch):
    for sent, outcome in zip(batch, judged(*map(json.dumps, batch)), strict=True):
        stored = None if isinstance(outcome, Fault) else read_event(msgspec.json.encode(outcome))
        if stored:
            assert stored.pop("eventTime") == stored.pop("creationTime")
        assert stored == reference(sent)


def with_property(text):
    return json.dumps(event(properties={"a": "HERE"})).replace('"HERE"', text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_property(str(2**64)), "64 bits"),
        (with_property("1e999"), "properties"),
        (with_property('"\\ud800"'), "surrogate"),
        (with_property('"\udcff"'), "UTF-8"),
        (with_property("[" * (MAX_EVENT_DEPTH - 1) + "]" * (MAX_EVENT_DEPTH - 1)), "deep"),
        (with_property("[" * 100_000 + "]" * 100_000), "recursion"),
        (with_property(json.dumps("x" * MAX_EVENT_BYTES)), "limit"),
        (json.dumps(event(properties=[])), "properties must be an object"),
        (json.dumps(event(entity="é" * (MAX_KEY_BYTES // 2 + 1))), "entityId"),
        (json.dumps(event(eventId="x" * (MAX_KEY_BYTES + 1))), "eventId"),
        (json.dumps(event(eventTime=1614834367000)), "eventTime"),
        ("[]", "object"),
    ],
    ids=range(12),
)
def test_what_workers_could_not_take_is_refused_alone(text, cause):
    good = with_property("[" * (MAX_EVENT_DEPTH - 2) + str(2**63) + "]" * (MAX_EVENT_DEPTH - 2))
    before, fault, after = judged(good, text, good)
    assert (fault.status, cause in fault.message) == (400, True), fault
    assert read_event(msgspec.json.encode(before)) == read_event(msgspec.json.encode(after)) | {
        "eventTime": before.event_time,
        "creationTime": before.creation_time,
    }


def test_properties_are_stored_on_one_line():
    (stored,) = judged(json.dumps(event(properties={"a": ["b\n", 1]}), indent=2).replace("\n", "\r\n"))
    assert bytes(stored.properties) == b'{"a":["b\\n",1]}'


def test_counts_go_by_the_clock_hour_and_stay_bounded():
    now = [3600 * 10 + 5]
    counts = Counts(lambda: now[0])

    def add(*names):
        counts.add("app", 1, judged(*(json.dumps(event(name, eventTime=at(0))) for name in names)))

    def totals(life=1):
        report = msgspec.to_builtins(counts.report("app", life))
        return [
            sum(row["value"] for row in report[hour]["statusCode"]) for hour in ("currentHour", "prevHour", "longLive")
        ]

    add("a", "a")
    now[0] += 3600
    add("b")
    assert totals() == [1, 2, 3]
    assert counts.report("app", 1).prev_hour.end_time == "1970-01-01T11:00:00.000Z"
    now[0] += 7200
    assert (totals(), totals(life=2)) == ([0, 0, 3], [0, 0, 0])
    add("x" * MAX_KIND_CHARS, *map(str, range(MAX_KINDS + 5)))
    basic = counts.report("app", 1).current_hour.basic
    assert [row.key.event for row in basic] == list(map(str, range(MAX_KINDS)))
    assert totals()[0] == MAX_KINDS + 6
