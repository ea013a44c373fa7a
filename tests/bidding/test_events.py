"""The Event Engine's routes."""

import pytest
from pytest import approx

from tests.bidding.samples import constant_model, event, scores_topic

SPENDING = {
    "variables": {"amount": {"path": "$.amount"}},
    "aggregates": {"spent": {"type": "sum", "variable": "amount"}},
}


@pytest.fixture(scope="module")
def shop(new_app):
    triggers = {"rich": {"expression": "spent >= 10"}}
    return new_app(**SPENDING, triggers=triggers, models={"1": constant_model(0.6, triggers=[["rich"]])})


@pytest.fixture(scope="module")
def renamed(new_app):
    return new_app(**SPENDING, fields={"user": "who", "time": "when", "type": "what", "client": "tenant"})


def spent(app, user):
    return app.ok("GET", "/profile", appid=app.name, userid=user)["spent"]


def test_each_event_is_answered_in_its_place_and_a_repeat_counts_once(installation, shop):
    batch = [event(5, amount=4), {"user_id": 5}, event("other", amount=1), 7, event("5", amount=6)]
    for _ in range(2):
        answers = shop.ok("POST", "/event", batch, appid=shop.name, headers={"Idempotency-Key": "once"})
        assert answers[::2] == [
            {"userId": 5, "scores": []},
            {"userId": "other", "scores": []},
            {"userId": "5", "scores": [{"modelId": 1, "score": approx(0.6)}]},
        ]
        assert [answer["index"] for answer in answers[1::2]] == [1, 3]
        assert "arrival_ts" in answers[1]["error"]
    assert spent(shop, 5) == 10
    assert [record["user"] for record in scores_topic(installation, shop)].count("5") == 1


def test_scores_keep_their_places_when_a_batch_fills_several_records(shop):
    batch = [event("large", amount=amount, padding="x" * 400_000) for amount in (1, 10, -10, 0, 10)]
    answers = shop.ok("POST", "/event", batch, appid=shop.name)
    assert [len(answer["scores"]) for answer in answers] == [0, 1, 0, 0, 1]


def test_a_key_writes_only_to_its_clients(admin, shop, renamed):
    ours = event("k", amount=1, client_id=shop.name)
    theirs = {"who": "k", "when": 1, "what": 1, "amount": 2, "tenant": renamed.name}
    assert shop.refusal("POST", "/event", theirs)[0] == 403
    assert shop.refusal("POST", "/event", theirs, appid=renamed.name)[0] == 403
    assert shop.refusal("POST", "/event", ours | {"client_id": "default"}, appid=shop.name)[0] == 403
    answers = shop.ok("POST", "/event", [ours, theirs, ours | {"client_id": "default"}])
    assert ["error" in answer for answer in answers] == [False, True, True]
    both = admin.ok("POST", "/v1/keys", {"apps": [shop.name, renamed.name], "rights": ["write"]})["key"]
    assert shop.ok("POST", "/event", [ours, theirs], accessKey=both) == [{"userId": "k", "scores": []}] * 2
    assert (spent(shop, "k"), spent(renamed, "k")) == (2, 2)
    assert shop.refusal("GET", "/profile", appid=shop.name, userid="k", accessKey=both)[0] == 403


def test_what_is_missing_decides_the_status(shop):
    assert shop.refusal("POST", "/event", event(1), accessKey="")[0] == 401
    assert shop.refusal("POST", "/event", event(1))[0] == 403
    assert shop.refusal("POST", "/event", {"user_id": 1}, appid=shop.name)[0] == 400
    assert shop.refusal("POST", "/event", "[{", appid=shop.name)[0] == 400
    assert shop.ok("POST", "/event", [], appid=shop.name) == []
    assert shop.refusal("GET", "/profile", userid=1)[0] == 403
    assert shop.refusal("GET", "/profile", appid=shop.name)[0] == 400
    assert shop.refusal("GET", "/models")[0] == 403


def test_the_native_route_feeds_the_same_profiles(shop):
    receipt = shop.ok("POST", "/v1/streams/activity/events", [event(9, amount=1), {"user_id": 9}, event("9", amount=2)])
    assert [each["index"] for each in receipt["rejected"]] == [1]
    assert spent(shop, 9) == 3


def test_models_are_added_listed_and_deactivated(renamed):
    def models(method, body=None, **parameters):
        return renamed.ok(method, "/models", body, appid=renamed.name, **parameters)

    assert models("POST", constant_model(0.1), modelid=3)["weight"] == 1000
    models("POST", {"inputs": ["spent"], "used": False}, modelid="draft")
    assert (models("GET", used=1), models("GET", used=0)) == ([3], ["draft"])
    models("DELETE", modelid=3)
    assert [(model["modelId"], model["active"]) for model in models("GET")] == [(3, False), ("draft", True)]
    assert models("GET", used=1) == []
    assert renamed.refusal("GET", "/models", appid=renamed.name, modelid=4)[0] == 404
