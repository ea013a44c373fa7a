"""What PredictionIO's clients expect."""

import json
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import predictionio
import pytest

from tests.event_api.callers import event

CASES = json.loads((Path(__file__).parents[1] / "cases" / "event-api.json").read_text())


@pytest.fixture(scope="module")
def owner(admin):
    return admin.new_app(channels=["mobile"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(owner, admin, case):
    for key in (owner.key, admin.key):
        reply = owner.call(case["method"], case["path"].replace("KEY", key), case["body"], accessKey=None)
        assert (reply.status_code, reply.headers["Content-Type"]) == (case["status"], "application/json"), reply.text
        assert reply.ok or set(reply.json()) == {"message"}


@pytest.mark.parametrize("channel", [None, "mobile"])
def test_the_python_sdk(owner, channel):
    client = predictionio.EventClient(owner.key, owner.url, channel=channel, timeout=30)
    india = datetime(2020, 1, 2, 3, 4, 5, 678_000, timezone(timedelta(hours=5, minutes=30)))
    try:
        assert client.get_status() == {"status": "alive"}
        client.set_user(7, {"tier": "gold", "age": 30}, india)
        client.unset_user(7, {"age": None}, datetime(2021, 1, 1, tzinfo=UTC))
        bought = client.record_user_action_on_item("buy", 7, "a/b c").json_body["eventId"]
        client.set_item("a/b c")
        client.delete_item("a/b c")

        found = client.get_events(entityType="user", entityId="7", reversed=True)
        assert [each["event"] for each in found] == ["buy", "$unset", "$set"]
        assert found[2]["eventTime"] == "2020-01-02T03:04:05.678+05:30"
        assert client.get_event(bought) == found[0]
        assert found[0].items() >= event("buy", "7", targetEntityType="item", targetEntityId="a/b c").items()
        assert owner.ok("GET", "/v1/entities/user/7", channel=channel)["properties"] == {"tier": "gold"}

        client.delete_event(bought)
        with pytest.raises(predictionio.NotFoundError):
            client.get_event(bought)
    finally:
        client.close()
