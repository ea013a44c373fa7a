"""`headrace backfill` against `headrace up`, on real Kafka."""

import json
import re
import shutil
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

import pytest
import requests
import yaml

from schemas.cluster import Cluster
from schemas.topics import Topics
from services.archive.reading import select
from tests.commands.processes import CHECKOUT, READY, Up, error_line, headrace
from tests.gateway.records import read_topic
from tests.profiles.desks import AMOUNT, event
from tests.support import wait_until

PARTITIONS = 3
TOTALS = {"n": {"type": "count"}, "total": {"type": "sum", "variable": "amount"}}


class Shop:
    def __init__(self, up: Up, cluster: Cluster, archive: Path):
        self.up, self.cluster, self.archive = up, cluster, archive
        self.app = f"app-{uuid.uuid4().hex[:8]}"

    def call(self, method, path, body=None, status=200, **parameters):
        parameters |= {"accessKey": self.up.key, "app" if path.startswith("/v1") else "appid": self.app}
        reply = requests.request(method, self.up.url + path, json=body, params=parameters, timeout=30)
        assert reply.status_code == status, reply.text
        return reply.json()

    def post(self, *users, **fields):
        return self.call("POST", "/event", [event(user, time.time_ns() // 1_000_000, **fields) for user in users])

    def backfill(self, *arguments, archive=None):
        arguments = "--archive", archive or self.archive, "--app", self.app, *arguments
        return headrace("backfill", *arguments, **self.up.client_settings())

    def archived(self):
        moments = select(str(self.archive), self.app, []).moments(0, 1 << 42, pytest.fail)
        return sum(len(moment.events) for moment in moments)


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    folder, prefix = tmp_path_factory.mktemp("backfill"), f"test-{uuid.uuid4().hex[:8]}"
    with Up(
        folder, "--kafka", kafka, "--prefix", prefix, "--partitions", PARTITIONS, HEADRACE_ADMIN_KEY="k" * 24
    ) as up:
        up.expect(READY)
        yield up, Cluster(kafka, Topics(prefix)), folder / "archive"


@pytest.fixture
def shop(stack):
    return Shop(*stack)


def test_a_backfill_counts_each_event_once_while_others_arrive(shop):
    users = range(6)
    shop.post(*list(users) * 500, amount=2)
    shop.call("POST", "/v1/bids", {"id": "r", "imp": [{"id": "1"}, {"id": "2"}], "user": {"id": "0"}})
    rounds, stop = [], threading.Event()

    def keep_sending():
        while not stop.wait(0.02) and len(rounds) < 20_000:
            rounds.append(shop.post(*users, amount=2))

    (sender := threading.Thread(target=keep_sending)).start()
    try:
        shop.call("PATCH", "/v1/scoring", {"variables": AMOUNT, "aggregates": TOTALS})
        assert shop.call("GET", "/profile", userid=1)["n"] <= len(rounds) + 1
        for names in (["n"], []):
            outcome = shop.backfill(*names)
            assert outcome.returncode == 0, outcome.stderr
    finally:
        stop.set()
        sender.join()
    each = 500 + len(rounds)
    expected = [{"n": each + 2 * (user == 0), "total": 2 * each} for user in users]
    assert [shop.call("GET", "/profile", userid=user) for user in users] == expected
    wait_until(lambda: shop.archived() >= 6 * each + 1)
    assert shop.archived() == 6 * each + 1


def test_a_backfill_refuses_an_archive_that_is_behind_and_a_changed_aggregate(shop, tmp_path):
    shop.post("u")
    wait_until(lambda: (shop.archive / shop.app).exists())
    shutil.copy(shop.archive / "archive.json", tmp_path)
    since = shop.call("PUT", "/v1/aggregates/n", TOTALS["n"])["since"]
    for partition in range(PARTITIONS):
        (journal := tmp_path / "archive.journal" / f"{'0' * 12}-{partition:03}").mkdir(parents=True)
        (journal / f"{1:020}.json").write_text(json.dumps({"at": since - (partition == 1)}))
    assert "only 2 of 3 partitions" in error_line(shop.backfill("--wait-seconds", 0, archive=tmp_path))
    assert "'m' is not" in shop.call("POST", "/v1/backfill/start", {"aggregates": ["m"]}, 400)["message"]
    line = {"at": 1, "number": 0, "stream": "activity", "event": event("u", 1)}
    shop.call("POST", "/v1/backfill", {"aggregates": {"n": since - 1}, "events": [line]}, 409)
    shop.call("POST", "/v1/backfill", {"aggregates": {"n": since}, "events": [line, line]}, 400)
    assert shop.call("GET", "/profile", userid="u") == {"n": 0}


def test_the_manuals_example_scores_once(shop):
    example = re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs/profiles.md").read_text(), re.DOTALL)[1]
    entries = yaml.safe_load(example)
    entries["aggregates"]["spent_today"]["window"]["size"] *= 36_500  # so that midnight cannot fall within the test
    shop.call("PATCH", "/v1/scoring", entries)
    answers = shop.post(5, "5", 5, kind="purchase", amount=60, section=3)
    assert [len(answer["scores"]) for answer in answers] == [0, 1, 0]
    published = read_topic(shop.cluster, shop.cluster.topics.scores(shop.app), PARTITIONS)
    assert Counter(message.key() for message in published) == {b"5": 1}
    assert json.loads(published[0].value())["features"] == {"D_share": 1, "top_of_ten": 60}
