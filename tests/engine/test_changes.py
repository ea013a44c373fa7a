"""Streams and queries that are added, replaced and removed while events flow."""

import pytest

from processors.queries import revisions
from schemas.catalog import Abandon
from schemas.errors import QueryError, Refusal, WouldDropState
from tests.engine.cluster import APP, Cluster

SUM = "select sum(v) as total from S#time(10 sec)"


@pytest.fixture
def cluster():
    cluster = Cluster(8, seed=3, crashes=0.1)
    cluster.put_stream("S", "k")
    return cluster


def send(cluster, *values, **options):
    cluster.send("S", *({"k": value, "v": value} for value in values), **options)
    cluster.run_for(1)


def test_a_new_query_starts_empty_even_on_a_window_that_another_has_filled(cluster):
    cluster.put_query("old", SUM)
    send(cluster, 1, 2)
    cluster.put_query("new", SUM)
    send(cluster, 4)
    assert cluster.rows("old")[-1] == {"total": 7}
    cluster.run_for(20_000)
    assert cluster.rows("new") == [{"total": 4}, {"total": None}]


def test_a_replaced_query_keeps_its_window_and_rebuilds_its_aggregates(cluster):
    cluster.put_query("q", "select v from S#time(10 sec)")
    send(cluster, 1, 2, 9)
    cluster.put_query("q", "select v % 2 as odd, max(v) as top from S#time(10 sec) where v < 9 group by v % 2")
    send(cluster, -1)
    send(cluster, 0)
    assert cluster.rows("q")[3:] == [{"odd": -1, "top": -1}, {"odd": 0, "top": 2}]


def test_a_replaced_join_keeps_one_window_and_starts_the_changed_one_afresh(cluster):
    join = "select s.v as s, t.v as t from S#time(10 sec) s, T#time({} sec) t where s.k = t.k"
    cluster.put_query("q", join.format(10))
    send(cluster, 1)
    cluster.send("T", {"k": 2, "v": "forgotten"})
    cluster.put_query("q", join.format(20), reset=True)
    cluster.send("T", {"k": 1, "v": "new"})
    send(cluster, 2)
    assert cluster.rows("q") == [{"s": 1, "t": "new"}]


def test_running_totals_survive_a_renamed_column(cluster):
    cluster.put_query("q", "select sum(v) as a from S")
    send(cluster, 1, 2)
    cluster.put_query("q", "select sum(v) as b from S")
    send(cluster, 4)
    assert cluster.rows("q")[-1] == {"b": 7}


def test_a_removed_query_delivers_what_it_held_and_leaves_no_state(cluster):
    cluster.put_query("q", f"{SUM} output last every 1 min")
    send(cluster, *range(100))
    cluster.put_query("q", None)
    cut = cluster.now
    send(cluster, 1000)
    cluster.run_for(120_000)
    assert cluster.timed_rows("q") == [(cut - 1, {"total": 4950})]
    assert [key for key, _ in cluster.stored() if key not in (b"checkpoint", b"~ids")] == []


def test_a_restart_in_the_middle_of_a_change_loses_no_held_row():
    cluster = Cluster(2)
    cluster.put_stream("S", "k")
    cluster.put_query("q", f"{SUM} output last every 1 min")
    send(cluster, 5)
    cluster.put_query("q", None)
    for node in cluster.nodes:
        node.fetch()
        node.work()
        node.commit()
    for node in cluster.nodes:
        node.crash("kept")
    cluster.settle()
    assert cluster.rows("q") == [{"total": 5}]


@pytest.mark.parametrize("partitions", [1, 8])
def test_a_change_goes_through_when_the_clock_of_the_log_has_stepped_back(partitions):
    cluster = Cluster(partitions)
    cluster.put_stream("S", "k")
    cluster.put_query("q", "select v from S#time(10 sec) output every 1 min")
    cluster.now += 100
    cluster.send("S", {"k": 1, "v": 1})
    cluster.now -= 50
    cluster.put_query("q", SUM)
    cluster.run_for(100)
    send(cluster, 2)
    assert cluster.rows("q") == [{"v": 1}, {"total": 3}]


def test_more_events_in_a_millisecond_than_there_are_stamps_spill_into_the_next(monkeypatch):
    monkeypatch.setattr("processors.partition.engine.arrival_slots", lambda number, count: range(10, 13))
    cluster = Cluster(1)
    cluster.put_query("q", "select v from S")
    start = cluster.now
    send(cluster, *range(7))
    assert cluster.timed_rows("q") == [(start + v // 3, {"v": v}) for v in range(7)]


def test_a_barrier_holds_events_up_until_its_proposal_is_decided(cluster):
    cluster.put_query("q", "select v from S")
    cluster.write_barriers("orphan")
    send(cluster, 1)
    assert cluster.rows("q") == []
    assert {node.partition.undecided for node in cluster.nodes} == {"orphan"}
    cluster.history.append(Abandon("orphan"))
    cluster.settle()
    assert cluster.rows("q") == [{"v": 1}]


def test_apps_share_nothing_and_a_change_to_one_leaves_the_other_alone(cluster):
    cluster.put_query("q", f"{SUM} output last every 1 sec")
    send(cluster, 1)
    cluster.put_query("q", SUM, app="other")
    send(cluster, 10, app="other")
    send(cluster, 2)
    cluster.run_for(1000)
    assert (cluster.rows("q"), cluster.rows("q", "other")) == ([{"total": 3}], [{"total": 10}])


def test_an_identical_put_changes_nothing(cluster):
    cluster.put_query("q", SUM)
    version = cluster.history.current.version
    cluster.put_query("q", SUM)
    cluster.put_stream("S", "k")
    assert cluster.history.current.version == version


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SUM, "select sum(v) as total from S#time(20 sec)"),
        (SUM, "select sum(v) as total from S(v > 0)#time(10 sec)"),
        (SUM, "select sum(v) as total from S"),
        ("select sum(v) as total from S", "select sum(v) as total from S where v > 0"),
    ],
)
def test_a_replacement_that_drops_state_needs_reset(cluster, before, after):
    cluster.put_query("q", before)
    send(cluster, 1)
    with pytest.raises(WouldDropState, match=r"query 'q'.*reset=true"):
        cluster.put_query("q", after)
    cluster.put_query("q", after, reset=True)
    send(cluster, 2)
    assert cluster.rows("q") == [{"total": 1}, {"total": 2}]


def test_a_new_key_needs_reset_only_on_a_stream_in_use(cluster):
    cluster.put_stream("S", "v")
    cluster.put_query("q", SUM)
    send(cluster, 1)
    with pytest.raises(WouldDropState, match="query 'q' reads the stream"):
        cluster.put_stream("S", "k")
    cluster.put_stream("S", "k", reset=True)
    send(cluster, 2)
    assert cluster.rows("q") == [{"total": 1}, {"total": 2}]


def test_a_change_that_strands_the_window_of_another_query_needs_reset(cluster):
    cluster.put_query("reader", "select count(*) from D#time(1 min)")
    with pytest.raises(WouldDropState, match="query 'reader' would start a window afresh"):
        cluster.put_query("writer", "insert into D select v from S")


def test_replacing_a_writer_keeps_the_windows_of_its_readers(cluster):
    cluster.put_query("writer", "insert into D select v from S")
    cluster.put_query("q", "select sum(v) as total from D#time(1 min)")
    send(cluster, 1)
    cluster.put_query("writer", "insert into D select v * 10 as v from S")
    send(cluster, 2)
    assert cluster.rows("q") == [{"total": 1}, {"total": 21}]


def test_inserts_that_loop_are_refused(cluster):
    cluster.put_query("there", "insert into T select v from S")
    with pytest.raises(QueryError, match="would loop for ever"):
        cluster.put_query("back", "insert into S select v from T")
    with pytest.raises(Refusal, match="would loop for ever"):
        cluster.put_query("there", "insert into S select v from S")


@pytest.mark.parametrize(
    ("epl", "note"),
    [
        ("select v from S", None),
        ("select v, count(*) from S#time(1) group by v", None),
        ("select * from S#time(1) s, T#time(1) t where s.v = t.v", None),
        (SUM, "its last step runs on one partition, as it has no group by"),
        ("select g, count(*) from T group by g", "the key 'g' would spread it"),
        ("select * from S#time(1) s, T#time(1) t where s.v < t.v", "the join runs on one partition"),
    ],
)
def test_the_outline_says_why_a_statement_is_not_spread(cluster, epl, note):
    cluster.put_query("q", epl)
    outline = revisions.outline(cluster.history.current.app(APP), "q")
    assert outline.spread == (note is None)
    assert [note in each for each in outline.notes] == ([True] if note else [])


def test_a_window_outlives_a_writer_that_comes_and_goes():
    cluster = Cluster(2)
    cluster.put_query("sum", "select sum(v) as total from T#length(5)")
    cluster.send("T", {"v": 1})
    cluster.put_query("writer", "insert into T select v from S")
    cluster.send("S", {"v": 2})
    cluster.put_query("writer", None)
    cluster.send("T", {"v": 4})
    cluster.run_for(1)
    assert cluster.rows("sum") == [{"total": 1}, {"total": 3}, {"total": 7}]


def test_a_window_lets_go_of_the_events_that_no_query_sees():
    cluster = Cluster(1)
    cluster.put_query("old", "select count(*) from T#time(1 day)")
    cluster.send("T", {"text": "x" * 100_000})
    cluster.put_query("new", "select count(*) from T#time(1 day)")
    cluster.run_for(1)
    assert max(len(value) for _, value in cluster.stored()) > 100_000
    cluster.put_query("old", None)
    cluster.run_for(1)
    assert max(len(value) for _, value in cluster.stored()) < 100_000
