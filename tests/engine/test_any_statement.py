"""Statements of every kind give the same rows however they are spread, cut into envelopes and interrupted."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine import any_statement
from tests.engine.cluster import Cluster
from tests.engine.scenario import in_cluster_order, play, results_of, tiny_sizes, unordered

seeds = st.integers(0, 1 << 32)


def deployed(cluster, keys, statements):
    for stream, key in keys.items():
        cluster.put_stream(stream, key)
    for name, epl in statements.items():
        cluster.put_query(name, epl)
    return cluster


def draw_keys(draw):
    return {stream: draw.choice(("k", "k", "k", "id", None)) for stream in any_statement.STREAMS}


def rows(cluster, name):
    return unordered(results_of(cluster, name, cluster.now - 1))


@settings(max_examples=40)
@given(seeds)
def test_eight_partitions_that_crash_give_the_rows_of_one(seed):
    draw = random.Random(seed)
    keys, statements = draw_keys(draw), {f"q{number}": any_statement.statement(draw).epl for number in range(5)}
    calm = deployed(Cluster(1), keys, statements)
    events = in_cluster_order(any_statement.events(draw, 30, calm.now), keys)
    play(calm, events, draw)
    calm.run_for(120)
    with tiny_sizes(draw):
        rough = deployed(Cluster(8, seed, crashes=0.03), keys, statements)
        play(rough, events, draw)
        rough.run_for(120)
    assert rough.rejected == calm.rejected == []
    for name, epl in statements.items():
        assert rows(rough, name) == rows(calm, name), (keys, epl)


@settings(max_examples=60)
@given(seeds)
def test_a_key_changes_no_row_but_for_where_grids_start(seed):
    draw = random.Random(seed)
    drawn = {f"q{number}": any_statement.statement(draw) for number in range(6)}
    statements = {
        name: each.epl
        for name, each in drawn.items()
        if "rate" not in each.traits and "time_batch(" not in each.epl.replace("time_batch(20 msec, 7L)", "")
    }
    keys = draw_keys(draw)
    keyless, keyed = deployed(Cluster(1), dict.fromkeys(keys), statements), deployed(Cluster(8), keys, statements)
    events = in_cluster_order(any_statement.events(draw, 30, keyed.now), keys)
    for cluster in (keyless, keyed):
        play(cluster, events, draw)
        cluster.run_for(120)
    for name, epl in statements.items():
        assert rows(keyed, name) == rows(keyless, name), (keys, epl)


@settings(max_examples=40)
@given(seeds)
def test_new_aggregates_are_rebuilt_from_any_window_and_all_state_goes_with_the_statement(seed):
    draw = random.Random(seed)
    window = draw.choice(("length(4)", "unique(k)", "groupwin(k)#length(2)", "sort(3, v)", "ext_timed(ts, 90 msec)"))
    source = draw.choice((f"A#{window} a", f"A#{window} a, B#length_batch(2) b where a.k = b.k"))
    new = f"select a.g, sum(a.v), last(a.id) from {source} group by a.g {draw.choice(('', 'order by a.g'))}"
    keys = draw_keys(draw)
    with tiny_sizes(draw):
        cluster = deployed(Cluster(3, seed, crashes=0.05), keys, {"q": f"select a.id from {source}"})
        cluster.put_query("always", new)
        play(cluster, list(any_statement.events(draw, 20, cluster.now)), draw)
        cluster.put_query("q", new)
        cut = cluster.now
        play(cluster, list(any_statement.events(draw, 20, cut)), draw)
        cluster.run_for(10)
        since = [[row for row in results_of(cluster, name, cluster.now) if row[0] >= cut] for name in ("q", "always")]
        assert unordered(since[0]) == unordered(since[1]), new
        cluster.put_query("q", None)
        cluster.put_query("always", None)
        cluster.run_for(10)
    assert not [key for key, _ in cluster.stored() if key.startswith(b"q")]
