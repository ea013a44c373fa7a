"""The recorded statements give the rows that Esper gave, over a file and on partitions that crash."""

import json
import random
from pathlib import Path

import pytest

from tests.engine.cluster import Cluster
from tests.engine.scenario import play, results_of
from tests.esper import comparable, headrace_rows

CASES = json.loads((Path(__file__).parents[1] / "cases/queries.json").read_text())
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])


def recorded(case):
    return [(line["at"], False, line["row"]) for line in case["rows"]]


def events_of(case):
    return [(line["at"], line["stream"], line["event"]) for line in case["events"]]


@each_case
def test_over_a_file(case):
    ordered = "order by" in case["epl"].lower()
    rows = headrace_rows({"q": case["epl"]}, None, events_of(case), 0, case["until"])["q"]
    assert comparable(rows, ordered) == comparable(recorded(case), ordered)


@each_case
def test_on_partitions_that_crash(case):
    cluster = Cluster(2, seed=1, crashes=0.05)
    start = cluster.now = 86_400_000  # a round time, for the grids that start at 0
    cluster.now -= 1
    cluster.put_query("q", case["epl"])
    play(cluster, [(start + at, *rest) for at, *rest in events_of(case)], random.Random(1))
    cluster.run_for(start + case["until"] + 1 - cluster.now)
    rows = [(at - start, *rest) for at, *rest in results_of(cluster, "q", start + case["until"])]
    assert comparable(rows) == comparable(recorded(case))
