import json
import time

import requests

from schemas.cluster import Cluster
from schemas.topics import Topics
from tests.commands.conftest import client, stack  # noqa: F401
from tests.commands.processes import headrace
from tests.gateway.records import read_topic
from tests.support import wait_until

T = 1_000_000_020_000
APP = """
streams:
  Orders: {key: id, time: placed, lateness: 2 sec, idle: 2 sec}
queries:
  totals: select shop, count(*) as n from Orders group by shop output last every 1 min
"""


def test_a_backlog_from_years_ago_through_http(stack, client, kafka, tmp_path):  # noqa: F811
    (tmp_path / "app.yaml").write_text(APP)
    assert "created" in headrace("apply", tmp_path / "app.yaml", **client).stdout
    assert headrace("apply", tmp_path / "app.yaml", **client).stdout.count("unchanged") == 2
    app, began_ms = client["HEADRACE_APP"], time.time() * 1000
    assert stack.get("/v1/streams/Orders", app=app)["lateness"] == "2 sec"

    def post(events):
        url = f"{stack.url}/v1/streams/Orders/events"
        requests.post(url, params={"accessKey": stack.key, "app": app}, json=events, timeout=30).raise_for_status()

    def results():
        return stack.get("/v1/queries/totals/results", app=app, limit=1000)["rows"]

    for minute in range(10):
        post([{"id": n, "shop": n % 2, "placed": T + minute * 60_000 + (n ^ 1) * 1000} for n in range(60)])
    wait_until(lambda: len(results()) == 20)  # the last two need the idle clock
    rows = sorted((each["at"], each["row"]["shop"], each["row"]["n"]) for each in results())
    assert rows == [(T + minute * 60_000, shop, minute * 30) for minute in range(1, 11) for shop in (0, 1)]

    broker = Cluster(kafka, Topics())
    topic = stack.get("/v1/queries/totals", app=app)["topic"]
    assert all(record.timestamp()[1] >= began_ms for record in read_topic(broker, topic, 2))
    post([{"id": 1, "placed": "2001-09-09T01:47:00Z"}, {"id": 1}])
    rejected = topic.replace("results.totals", "rejected")
    wait_until(lambda: len(read_topic(broker, rejected, 2)) == 2)
    reasons = sorted(json.loads(record.value())["error"] for record in read_topic(broker, rejected, 2))
    assert ("is late" in reasons[0], "lacks its time" in reasons[1]) == (True, True)
