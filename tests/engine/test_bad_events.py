"""A bad event, or a statement that fails on one, is reported, and all else goes on."""

import pytest

from schemas.envelope import Envelope, Slice
from schemas.limits import MAX_KEY_BYTES, MAX_ROW_BYTES
from tests.engine.cluster import APP, Cluster


@pytest.fixture
def cluster():
    cluster = Cluster(8)
    cluster.put_stream("S", "k")
    cluster.put_query("all", "select k from S")
    return cluster


@pytest.mark.parametrize(
    ("epl", "bad", "error"),
    [
        ("select v + 1 from S", "text", "expected a number, but found text"),
        ("select 1 % v from S", 0, "an integer % 0"),
        ("select k from S(v > 0)", [1], "cannot compare an array"),
        ("select k from S#time(1) where v > 0", True, "cannot compare a boolean"),
        ("select irstream sum(v) from S#time(1)", {"a": 1}, "expected a number, but found an object"),
        ("select rstream v * 2 from S#time(1)", "text", "expected a number"),
        ("select count(*) from S#time(1) group by v", "x" * (MAX_KEY_BYTES + 1), "a key may have up to"),
        ("select max(v) from S#time(1)", "x" * 2000, "min and max take text of up to"),
        ("select v as a, v as b from S", "x" * (MAX_ROW_BYTES // 2), "the limit is"),
        ("select a.k from S#time(1) a, S#time(1) b where a.k = b.k and a.v < 5", "text", "cannot compare text"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_statement_loses_only_the_row_that_it_fails_on(cluster, epl, bad, error):
    cluster.put_query("q", epl)
    cluster.put_stream("S", "k", app="spared")
    cluster.put_query("q", epl, app="spared")
    for k, v in enumerate((1, bad, 2)):
        cluster.send("S", {"k": k, "v": v})
        cluster.send("S", *([] if v is bad else [{"k": k, "v": v}]), app="spared")
        cluster.run_for(1)
    cluster.run_for(2000)
    assert [error in each["error"] for each in cluster.rejected] == [True]
    assert len(cluster.rows("all")) == 3
    assert cluster.timed_rows("q") == cluster.timed_rows("q", "spared") != []


def test_a_rejection_names_the_time_the_query_and_the_event(cluster):
    cluster.put_query("q", "select -v from S")
    cluster.send("S", {"k": 1, "v": "a"})
    cluster.settle()
    error = 'expected a number, but found text ("a")'
    assert cluster.rejected[0].pop("arrival")
    assert cluster.rejected == [{"at": cluster.now, "query": "q", "error": error, "event": {"k": 1, "v": "a"}}]


def test_unreadable_records_and_slices_are_passed_over(cluster):
    cluster.nodes[0].events += [(cluster.now, b"\x07junk"), (cluster.now, None)]
    cluster.nodes[0].shuffle.append(b"\x01junk")
    cluster.append(0, Envelope([Slice(APP, "S", "k", None, b"[1"), Slice(APP, "S", "k", None, b'[{"k": 1}]')]))
    cluster.settle()
    assert cluster.rows("all") == [{"k": 1}]
    assert [each["error"].split(":")[0] for each in cluster.rejected] == ["the events are unreadable"]


def test_events_that_were_routed_by_another_key_are_rejected(cluster):
    cluster.append(0, Envelope([Slice(APP, "S", "v", None, b'[{"k": 1, "v": 2}]')]))
    cluster.settle()
    assert cluster.rows("all") == []
    assert [(each["stream"], each["event"]) for each in cluster.rejected] == [("S", {"k": 1, "v": 2})]


def test_values_of_any_kind_can_be_grouped_counted_and_joined_across_partitions(cluster):
    values = [1, 1.0, "1", True, None, 1.5, 1e300, (1 << 64) - 1, -(1 << 63), [1], {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    cluster.put_query("groups", "select v, count(*) as n from S#time(1) group by v output last every 500 msec")
    cluster.put_query("distinct", "select count(distinct v) as n from S#time(1)")
    cluster.put_query("join", "select a.k as a, b.k as b from S#time(1) a, S#time(1) b where a.v = b.v and a.k < b.k")
    cluster.send("S", *({"k": k, "v": v} for k, v in enumerate(values)))
    cluster.run_for(600)
    assert sorted(row["n"] for row in cluster.rows("groups")) == [1] * 8 + [2, 2]
    assert cluster.rows("distinct")[-1] == {"n": 9}
    assert sorted((row["a"], row["b"]) for row in cluster.rows("join")) == [(0, 1), (10, 11)]
    assert not cluster.rejected
