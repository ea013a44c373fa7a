"""What a query that is suspended on request misses, and what it keeps."""

import random

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from schemas.suspension import Suspension
from tests.engine import any_statement
from tests.engine.cluster import Cluster
from tests.engine.scenario import play, results_of, tiny_sizes, unordered
from tests.engine.test_any_statement import deployed, draw_keys


def suspend(cluster, name, cause="request"):
    cluster.revise(lambda app, at: app.with_query(name, app.queries[name].suspended(Suspension(cause, "", at))))


def resume(cluster, name):
    cluster.revise(lambda app, at: app.with_query(name, app.queries[name].resumed(at)))


def play_some(cluster, draw):
    play(cluster, list(any_statement.events(draw, 12, cluster.now)), draw)
    cluster.run_for(draw.choice((1, 30)))


def follows_from_windows(traits):
    """An outer join's aggregates also depend on the order in which partners came."""
    return not traits & {"rate", "no window", "batch"} and ("outer" not in traits or "plain" in traits)


@settings(max_examples=30, phases=[Phase.generate])
@given(st.integers(0, 1 << 32))
def test_a_resumed_query_with_windows_gives_the_rows_of_one_that_was_never_suspended(seed):
    draw = random.Random(seed)
    while not follows_from_windows((drawn := any_statement.statement(draw)).traits):
        pass
    with tiny_sizes(draw):
        cluster = deployed(Cluster(3, seed, crashes=0.03), draw_keys(draw), {"paused": drawn.epl, "always": drawn.epl})
        play_some(cluster, draw)
        suspend(cluster, "paused")
        since = cluster.now
        play_some(cluster, draw)
        resume(cluster, "paused")
        until = cluster.now
        play_some(cluster, draw)
        paused, always = (results_of(cluster, name, cluster.now - 1) for name in ("paused", "always"))
        assert unordered(paused) == unordered([row for row in always if not since <= row[0] < until]), drawn.epl
        assert cluster.rejected == []


@settings(max_examples=20, phases=[Phase.generate])
@given(st.integers(0, 1 << 32), st.sampled_from(["request", "state"]))
def test_any_statement_is_silent_while_suspended_and_leaves_no_state_behind(seed, cause):
    draw = random.Random(seed)
    epl = any_statement.statement(draw).epl
    with tiny_sizes(draw):
        cluster = deployed(Cluster(3, seed, crashes=0.03), draw_keys(draw), {"q": epl})
        play_some(cluster, draw)
        suspend(cluster, "q", cause)
        since = cluster.now
        play_some(cluster, draw)
        resume(cluster, "q")
        until = cluster.now
        play_some(cluster, draw)
        cluster.put_query("q", None)
        cluster.run_for(10)
    assert not [at for at, _ in cluster.timed_rows("q") if since <= at < until], epl
    assert not [key for key, _ in cluster.stored() if key.startswith(b"q")], epl
    assert cluster.rejected == []


def test_what_no_window_holds_goes_on_without_the_skipped_events():
    cluster = Cluster(2)
    statements = {
        "total": "select count(*) as n from A",
        "batch": "select count(*) as n from A#time_batch(1 sec)",
        "pairs": "select a.id as a, b.id as b from pattern [every a=A(id = 1) -> b=A(id > 1)]",
        "alarm": "select a.id from pattern [every a=A(id = 1) -> timer:interval(500 msec)]",
    }
    deployed(cluster, {"A": "id"}, statements)
    cluster.send("A", {"id": 1})
    cluster.run_for(10)
    for name in statements:
        suspend(cluster, name)
    cluster.send("A", {"id": 2})
    cluster.run_for(5000)
    for name in statements:
        resume(cluster, name)
    cluster.send("A", {"id": 3})
    cluster.run_for(1000)
    assert {name: cluster.rows(name) for name in statements} == {
        "total": [{"n": 1}, {"n": 2}],
        "batch": [{"n": 1}],
        "pairs": [{"a": 1, "b": 3}],
        "alarm": [],
    }


def test_an_event_that_came_while_suspended_still_answers_a_search_for_missing_ones():
    cluster = Cluster(2)
    epl = "select rstream a.k as k from A#time(1 sec) a left join B#time(1 sec) b on a.k = b.k where b.k is null"
    deployed(cluster, {"A": "k", "B": "k"}, {"missing": epl.replace("left", "left outer")})
    cluster.send("A", {"k": "answered"}, {"k": "lost"})
    cluster.run_for(10)
    suspend(cluster, "missing")
    cluster.send("B", {"k": "answered"})
    cluster.run_for(10)
    resume(cluster, "missing")
    cluster.run_for(2000)
    assert cluster.rows("missing") == [{"k": "lost"}]


def test_a_query_on_event_time_stands_still():
    cluster = Cluster(2)
    cluster.put_stream("A", "id", time="ts", lateness=0)
    cluster.put_query("q", "select count(*) as n from A#time(1 min)")
    for number, change in enumerate((suspend, resume, lambda *_: None)):
        cluster.send("A", {"id": number, "ts": cluster.now})
        cluster.run_for(10_000)
        change(cluster, "q")
    cluster.run_for(200_000)
    assert [row["n"] for row in cluster.rows("q")] == [1, 2, 1, 0]


def test_held_rows_are_given_when_their_query_is_suspended():
    cluster = deployed(
        Cluster(2), {"A": "id"}, {"q": "select count(*) as n from A#time(1 hour) output last every 1 min"}
    )
    cluster.send("A", {"id": 1}, {"id": 2})
    suspend(cluster, "q")
    cluster.send("A", {"id": 3})
    cluster.run_for(10)
    assert cluster.rows("q") == [{"n": 2}]
    cluster.run_for(150_000)
    resume(cluster, "q")
    cluster.run_for(60_000)
    assert cluster.rows("q") == [{"n": 2}, {"n": 3}]
