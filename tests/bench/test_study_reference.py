"""The reference judges the engine and its peers, so it is itself held to the rows that Esper gave."""

import json
from pathlib import Path

import pytest

from tests.study_reference import QUERIES, A, B, C, comparable, study_rows

MINUTE = 60_000


def arrival(at, stream, key, timestamp=0, customer="c1"):
    extra = {A: {"customerId": customer}, B: {}, C: {"supplierId": "s1"}}[stream]
    return at, stream, {"transactionId": key, "timestamp": timestamp, **extra}


def transaction(at, key, latency, customer):
    return [arrival(at, A, key, customer=customer), arrival(at, B, key), arrival(at, C, key, latency)]


@pytest.mark.parametrize("query", QUERIES)
def test_gives_espers_rows(query):
    case = json.loads((Path(__file__).parents[1] / "cases" / "transactions.json").read_text())
    arrivals = [(line["at"], line["stream"], line["event"]) for line in case["events"]]
    rows = study_rows(arrivals, window_ms=30 * MINUTE, c_window_ms=60 * MINUTE, until=case["until"])
    assert comparable(rows[query]) == comparable((line["at"], line["row"]) for line in case["rows"][query])


@pytest.mark.parametrize(("a_at", "alarms"), [(30, []), (31, [61])])
def test_a_c_that_leaves_in_the_same_millisecond_still_counts(a_at, alarms):
    rows = study_rows([arrival(0, C, "t"), arrival(a_at, A, "t")], window_ms=30, c_window_ms=60, until=100)
    assert [at for at, _ in rows["missing"]] == alarms


def test_throttled_output_comes_after_expiry_and_before_arrivals():
    arrivals = transaction(15, "t1", 100, "c1") + transaction(16, "t2", 300, "c2")
    rows = study_rows(arrivals, window_ms=30, c_window_ms=60, until=55, every_ms=10, origin=5)
    totals = [(at, row["avgLatencyAC"]) for at, row in rows["totals"]]
    assert totals == [(15, None), (25, 200), (35, 200), (45, 300), (55, None)]
    by_customer = [(at, row["customerId"], row["maxLatencyAC"]) for at, row in rows["by_customer"]]
    assert by_customer == [(25, "c1", 100), (25, "c2", 300), (45, "c1", None), (55, "c2", None)]
