from urllib.parse import urlencode

import msgspec
import pytest

from ingest.event_api import mailchimp, segment
from schemas.errors import Refusal
from tests.event_api.callers import at, event, event_path

SNAKE = {"version": 2, "sent_at": at(9), "timestamp": at(1), "user_id": "u1"}
CAMEL = {"timestamp": at(1), "userId": "u1", "anonymousId": "a1", "messageId": "m1"}
LIBRARY = {"name": "analytics.js", "version": "2"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
LIST = {"targetEntityType": "list", "targetEntityId": "list_id"}
MERGES = {"EMAIL": "e", "FNAME": "é", "LNAME": ""}


def from_segment(message):
    return segment.to_event(msgspec.json.encode(message))


def form_of(kind, *fields):
    """Each field's value is its name."""
    merges = {f"data[merges][{name}]": value for name, value in MERGES.items()}
    data = {f"data[{name}]": name for name in ("id", "new_id", "list_id", *fields)}
    return urlencode({"type": kind, "fired_at": "2020-01-01 00:00:01", **data, **merges})


@pytest.mark.parametrize(
    ("kind", "snake", "camel"),
    [
        ("identify", {"traits": {"userId": 1}}, None),
        ("track", {"event": "Paid", "properties": {"sum": 1}}, None),
        ("page", {"name": "Home"}, None),
        ("screen", {}, None),
        ("group", {"group_id": "g", "traits": {}}, {"groupId": "g", "traits": {}}),
        ("alias", {"previous_id": "p"}, {"previousId": "p"}),
    ],
)
def test_both_spellings_of_segment_give_one_event(kind, snake, camel):
    expected = event(kind, eventTime=at(1), properties=snake)
    assert from_segment(SNAKE | snake | {"type": kind}) == expected
    assert from_segment(CAMEL | (camel or snake) | {"type": kind}) == expected


def test_segments_context_is_kept_only_when_it_is_whole():
    def context(**fields):
        return from_segment(CAMEL | {"type": "page", "context": fields})["properties"].get("context")

    kept = {"ip": "127.0.0.1", "library": LIBRARY, "os": {"name": "x"}}
    assert context(**kept, userAgent="ua", locale="en") == kept | {"user_agent": "ua"}
    assert context(**kept) is context(ip="i", userAgent="ua", library={"name": "x"}) is None


@pytest.mark.parametrize("field", ["version", "sent_at", "timestamp", "user_id", "type", "event"])
def test_segment_names_the_missing_field(field):
    with pytest.raises(Refusal, match=field):
        from_segment(SNAKE | {"type": "track", "event": "Paid", field: None})


@pytest.mark.parametrize(
    ("kind", "entity", "names"),
    [
        ("subscribe", ("user", "id"), "email email_type merges ip_opt ip_signup"),
        ("unsubscribe", ("user", "id"), "action reason email email_type merges ip_opt campaign_id"),
        ("profile", ("user", "id"), "email email_type merges ip_opt"),
        ("upemail", ("user", "new_id"), "new_email old_email"),
        ("cleaned", ("list", "list_id"), "campaign_id reason email"),
        ("campaign", ("campaign", "id"), "subject status reason"),
    ],
)
def test_mailchimp(kind, entity, names):
    properties = {name: MERGES if name == "merges" else name for name in names.split()}
    if kind == "cleaned":
        properties["campaignId"] = properties.pop("campaign_id")
    expected = event(kind, entity[1], entityType=entity[0], eventTime="2020-01-01T00:00:01Z", properties=properties)
    assert mailchimp.to_event(form_of(kind, *names.split()).encode()) == expected | ({} if kind == "cleaned" else LIST)
    with pytest.raises(Refusal, match=names.split()[0]):
        mailchimp.to_event(form_of(kind, *names.split()[1:]).encode())


def test_webhooks_store_their_events(app):
    def stored(path, body, **options):
        return app.ok("GET", event_path(app.ok("POST", path, body, **options)["eventId"]))

    anonymous = CAMEL | {"type": "page", "userId": None}
    assert stored("/webhooks/segmentio.json", anonymous).items() >= event("page", "a1", eventTime=at(1)).items()
    form = form_of("upemail", "new_email", "old_email")
    assert stored("/webhooks/mailchimp.form", form, headers=FORM).items() >= (LIST | {"eventTime": at(1)}).items()
    assert app.call("POST", "/webhooks/mailchimp.form", form).status_code == 415
    assert app.call("POST", "/webhooks/mailchimp.form", "type=other", headers=FORM).status_code == 400
    assert app.call("POST", "/webhooks/segmentio.json", anonymous | {"timestamp": "today"}).status_code == 400
    assert app.refusal("GET", "/webhooks/segmentio.form") == (
        404,
        "webhooks connection for segmentio is not supported.",
    )
