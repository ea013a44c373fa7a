import pytest

from processors.queries import revisions
from processors.queries.event_time.clock import GRACE_MS
from schemas.errors import QueryError, Refusal, WouldDropState
from tests.engine.cluster import APP, START, Cluster, partition_for

T = 1_000_000_020_000  # a whole minute in 2001
DAY = 86_400_000


def timed(*queries, key=None, streams="A", partitions=8, lateness="5 sec", **timing):
    cluster = Cluster(partitions)
    for stream in streams:
        cluster.put_stream(stream, key, time="t", lateness=lateness, **timing)
    for number, epl in enumerate(queries):
        cluster.put_query(f"q{number}", epl)
    return cluster


def send(cluster, stream, *times, k=1):
    cluster.send(stream, *({"k": k, "t": at} for at in times))
    cluster.run_for(1)


def times(cluster, query="q0"):
    return [at - T for at, _ in cluster.timed_rows(query)]


@pytest.mark.parametrize("key", [None, "k"])
def test_events_wait_for_the_lateness_and_a_later_one_is_rejected_once(key):
    cluster = timed("select t from A", "select count(*) as n from A", key=key)
    send(cluster, "A", T + 3000, T + 1000, T + 6000)
    assert times(cluster) == [1000]
    send(cluster, "A", T + 999, T + 1000, T + 8000)
    assert times(cluster) == [1000, 1000, 3000]
    [late] = cluster.rejected
    assert (late["stream"], late["event"]["t"], late["at"] > START) == ("A", T + 999, True)
    assert "late: its time is 2001-09-09T01:47:00.999Z" in late["error"]


def test_times_in_every_form_and_those_that_are_none():
    cluster = timed("select t from A", lateness=0)
    good = [T, T + 0.5, str(T), "2001-09-09T01:47:00Z", "2001-09-09 03:47:00.000+02:00", "2001-09-09t01:47:00"]
    bad = {None: "lacks", "noon": "neither", True: "neither", "²": "neither", -1: "1970", START + DAY: "future"}
    send(cluster, "A", *bad, *good, 1e300, [T])
    assert times(cluster) == [0] * len(good)
    reasons = [*bad.values(), "future", "neither"]
    assert all(word in each["error"] for word, each in zip(reasons, cluster.rejected, strict=True))


def test_an_event_from_the_near_future_waits_and_makes_no_other_late():
    cluster = timed("select t from A")
    send(cluster, "A", START + 600_000, START - 4000)
    cluster.run_for(60_000)
    assert (cluster.rows("q0"), cluster.rejected) == ([{"t": START - 4000}], [])
    cluster.run_for(600_000)
    assert len(cluster.rows("q0")) == 2


@pytest.mark.parametrize("key", [None, "k"])
def test_an_idle_streams_clock_runs_on_from_its_own_time(key):
    cluster = timed("select rstream t from A#time(1 min)", key=key)
    send(cluster, "A", T)
    cluster.run_for(10_000 + 5000 + 59_000)
    assert times(cluster) == []
    cluster.run_for(2000)
    assert times(cluster) == [60_000]
    send(cluster, "A", T + 70_000)
    assert not cluster.rejected


def test_a_backlog_whose_envelopes_reach_the_partitions_one_by_one_loses_nothing():
    cluster = timed("select count(*) as n from A", key="k", lateness=0)
    keys = {partition_for("k", {"k": k}, 8): k for k in range(100)}
    for day in range(3):
        for k in keys.values():
            send(cluster, "A", *range(T + day * DAY + k, T + (day + 1) * DAY, DAY // 4), k=k)
            cluster.run_for(100)
    cluster.run_for(12_000)
    assert not cluster.rejected
    assert times(cluster) == sorted(times(cluster))
    assert cluster.rows("q0") == [{"n": n} for n in range(1, 3 * 8 * 4 + 1)]


def test_a_quiet_partition_takes_the_time_of_the_others():
    cluster = timed("select rstream k from A#time(1 min)", key="k", idle="1 day")
    send(cluster, "A", T, k=1)
    send(cluster, "A", T + DAY, k=2)
    assert cluster.rows("q0") == []
    cluster.run_for(GRACE_MS + 2000)
    assert cluster.rows("q0") == [{"k": 1}]
    send(cluster, "A", T, k=1)
    assert len(cluster.rejected) == 1


@pytest.mark.parametrize("key", [None, "k"])
def test_a_stream_that_never_spoke_follows_the_one_that_it_is_joined_with(key):
    epl = "select rstream a.k as k from A#time(1 min) a left outer join B#time(1 min) b on a.k = b.k where b.k is null"
    cluster = timed(epl, key=key, streams="AB")
    for second in range(13):
        send(cluster, "A", T + second * DAY, k=second)
        cluster.run_for(1000)
    assert cluster.timed_rows("q0")[0] == (T + 60_000, {"k": 0})


def test_a_join_waits_for_its_slower_stream():
    epl = "select a.t as a, b.t as b from A#time(1 min) a, B#time(1 min) b where a.k = b.k"
    cluster = timed(epl, key="k", streams="AB", idle="1 hour")
    send(cluster, "A", T, T + DAY)
    cluster.run_for(600_000)
    send(cluster, "B", T + 1, T + DAY)
    assert (cluster.rows("q0"), cluster.rejected) == ([{"a": T, "b": T + 1}], [])


def test_a_spread_statements_intervals_start_at_the_epoch():
    cluster = timed("select k, count(*) as n from A group by k output last every 1 min", key="k")
    send(cluster, "A", T + 7000, T + 59_999, T + 60_000, T + DAY)
    assert [(at - T, row["n"]) for at, row in cluster.timed_rows("q0")] == [(60_000, 2), (120_000, 3)]


def test_a_long_jump_is_made_in_bounded_steps_and_without_ticks():
    cluster = timed("select count(*) as n from A output last every 1 sec", partitions=1, lateness=0)
    cluster.send("A", {"t": T}, {"t": T + DAY // 2})
    [node], steps = cluster.nodes, []
    node.fetch()
    while node.work(1):
        node.commit()
        steps.append(len(cluster.results[APP, "q0"]) - sum(steps))
    assert sum(steps) == DAY // 2000
    assert max(steps) < 10_000


def test_the_rows_that_a_long_jump_inserts_cross_a_shuffle_in_parts(monkeypatch):
    monkeypatch.setattr("processors.queries.event_time.replay.STAMP_ROWS", 100)
    writer = "insert into D select a.k from pattern [every a=A -> every timer:interval(1 sec)]"
    cluster = timed(writer, "select count(*) as n from D", key="k", lateness=0, partitions=1)
    send(cluster, "A", T, T + 1_000_000)
    assert 0 < len(cluster.rows("q0")) < 1000
    for _ in range(20):
        cluster.run_for(1)
    assert cluster.rows("q1") == [{"n": n} for n in range(1, 1001)]


@pytest.mark.parametrize(
    ("epl", "spread"),
    [
        ("select g, count(*) from A#time(1 min) group by g", True),
        ("select b.g, count(*) from A#time(1 min) a, B#time(1 min) b where a.g = b.g group by b.g", True),
        ("select a.v from A#time(1 min) a, B#time(1 min) b where a.g = b.k", True),
        ("select b.g, count(*) from A#time(1 min) a, B#time(1 min) b where a.k = b.k group by b.g", False),
        ("select a.v from pattern [every a=A -> (timer:interval(1 min) and not B(g = a.g))]", True),
        ("select v from A#unique(g)", True),
        ("select count(*) from A", False),
    ],
)
def test_a_statement_is_spread_if_one_key_suits_all_its_steps(epl, spread):
    outline = revisions.outline(timed(epl, key="k", streams="AB").history.current.app(APP), "q0")
    assert (outline.spread, bool(outline.notes)) == (spread, not spread)


def test_the_two_kinds_of_time_do_not_mix():
    cluster = timed("insert into D select * from A", "insert into Plain select * from P")
    with pytest.raises(QueryError, match="'D' runs on event time and 'P' on the time of arrival") as refusal:
        cluster.put_query("x", "select * from D#time(1),\n P#time(1)")
    assert (refusal.value.line, refusal.value.column) == (2, 2)
    for stream, source in (("A", "P"), ("D", "P"), ("Plain", "A")):
        with pytest.raises(Refusal, match="insert into another stream"):
            cluster.put_query("x", f"insert into {stream} select * from {source}")
    cluster.put_query("x", "select * from D")
    send(cluster, "D", T)
    assert "needs a `time` field" in cluster.rejected[0]["error"]


@pytest.mark.parametrize("change", [{"time": "t", "lateness": 1}, {"time": "u", "lateness": 5000}, {}])
def test_a_new_time_or_lateness_needs_a_reset_and_restarts_all_readers(change):
    cluster = timed("insert into D select * from A", "select count(*) as n from D")
    send(cluster, "A", T, T + DAY)
    cluster.put_stream("A", time="t", lateness=5000, idle="1 min")
    with pytest.raises(WouldDropState, match=r"'q0'.*'q1'"):
        cluster.put_stream("A", **change)
    cluster.put_stream("A", reset=True, **change)
    cluster.send("A", {"t": T, "u": T})
    cluster.run_for(20_000)
    assert (cluster.rows("q1"), cluster.rejected) == ([{"n": 1}, {"n": 1}], [])


def test_a_replacement_that_would_strand_waiting_events_needs_a_reset():
    cluster = timed("select * from A", key="k")
    with pytest.raises(WouldDropState, match="events that wait"):
        cluster.put_query("q0", "select count(*) from A")


def test_a_removed_statement_leaves_no_state():
    cluster = timed("select k, sum(t) from A#time(1 day) group by k output every 1 day", key="k")
    send(cluster, "A", T, T + 9000)
    cluster.put_query("q0", None)
    cluster.run_for(1)
    assert [key for key, _ in cluster.stored() if key.startswith(b"q")] == []
    assert len(cluster.rows("q0")) == 1


@pytest.mark.parametrize(
    "timing",
    [{"lateness": 0}, {"time": "t", "lateness": -1}, {"time": "t", "lateness": "soon"}, {"time": "t", "idle": 5}],
)
def test_settings_that_make_no_sense_are_refused(timing):
    with pytest.raises(Refusal, match=r"`lateness`|`idle`"):
        Cluster(1).put_stream("A", **timing)
