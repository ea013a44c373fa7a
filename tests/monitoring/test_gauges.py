"""The gauges of queries, on partitions in memory."""

import random
from functools import partial

import pytest

from processors.queries.planner import plan_app
from schemas.errors import QueryError
from schemas.suspension import Suspension
from tests.engine.cluster import APP, Cluster

BY_G = "select g, count(*) as n, max(v) as top from S#time(1 sec) group by g"


def cluster_with(epl, gauges=100, timing=None, **options):
    cluster = Cluster(4, **options)
    cluster.put_stream("S", "k", **timing or {})
    cluster.put_query("q", epl, gauges=gauges)
    return cluster


def node_of(cluster):
    return plan_app(APP, cluster.history.current.app(APP)).gauges["q"]


def shown(cluster):
    cluster.run_for(1)
    cluster.stored()
    found = [item for node in cluster.nodes for item in node_of(cluster).groups(node.disk)]
    assert len(found) == len(dict(found))
    return dict(found)


def dropped(cluster):
    return sum(node_of(cluster).dropped(node.disk) for node in cluster.nodes)


def send_groups(cluster, groups, v=1):
    for group in groups:
        cluster.send("S", {"k": group, "g": group, "v": v})
        cluster.run_for(1)


def latest_rows(cluster, column):
    rows = {row[column]: row for _, leaving, _, row in cluster.results[APP, "q"] if not leaving}
    numbers = {group: {n: v for n, v in row.items() if n != column and v is not None} for group, row in rows.items()}
    return {(group,): each for group, each in numbers.items() if each}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("epl", "column", "timing"),
    [
        (BY_G, "g", {}),
        (BY_G, "g", {"time": "t", "lateness": 100}),
        (f"{BY_G} output last every 300 msec", "g", {}),
        ("select irstream k, avg(v) as mean from S#time(1 sec) group by k", "k", {}),
        ("select g, sum(v) as total from S#time_batch(500 msec) group by g", "g", {}),
    ],
)
def test_gauges_equal_the_latest_rows_through_crashes(epl, column, timing, seed):
    draw, cluster = random.Random(seed), cluster_with(epl, timing=timing, seed=seed, crashes=0.1)
    sizes = []
    for _ in range(15):
        for _ in range(draw.choice((0, 1, 6))):
            event = {"k": draw.choice("abcdef"), "g": draw.choice("uvwxyz"), "v": draw.randrange(50), "t": cluster.now}
            cluster.send("S", event)
            cluster.stir()
        cluster.run_for(draw.choice((1, 200, 700)))
        found = shown(cluster)
        assert found == latest_rows(cluster, column)
        sizes.append(len(found))
    assert any(sizes)


def test_the_cap_holds_over_all_partitions_and_only_a_group_of_zeros_makes_way():
    cluster = cluster_with(BY_G, gauges=5)
    send_groups(cluster, "abcd")
    assert (list(shown(cluster)), dropped(cluster)) == ([("a",), ("b",)], 2)
    for node in cluster.nodes:
        node.crash("wiped")
    send_groups(cluster, "eb", v=7)
    assert (shown(cluster), dropped(cluster)) == ({("a",): {"n": 1, "top": 1}, ("b",): {"n": 2, "top": 7}}, 3)
    cluster.run_for(2000)
    assert all(numbers == {"n": 0} for numbers in shown(cluster).values())
    send_groups(cluster, "xy")
    found = shown(cluster)
    assert found[("x",)] == found[("y",)] == {"n": 1, "top": 1}
    assert sum(map(len, found.values())) <= 5


def test_a_new_cap_keeps_the_values_and_switching_off_leaves_no_state():
    cluster = cluster_with(BY_G)
    send_groups(cluster, "abc")
    cluster.put_query("q", BY_G, gauges=4)
    assert shown(cluster) == {(group,): {"n": 1, "top": 1} for group in "ab"}
    prefix = node_of(cluster).groups_prefix
    cluster.put_query("q", BY_G)
    send_groups(cluster, "a")
    assert cluster.rows("q")[-1] == {"g": "a", "n": 2, "top": 1}
    assert not [key for key, _ in cluster.stored() if key.startswith(prefix)]


def test_a_resumed_query_shows_no_group_that_left_its_window_meanwhile():
    cluster = cluster_with(BY_G)
    send_groups(cluster, "a")
    suspension = partial(Suspension, "request", "why not")
    cluster.revise(lambda app, at: app.with_query("q", app.queries["q"].suspended(suspension(at))))
    cluster.run_for(2000)
    cluster.revise(lambda app, at: app.with_query("q", app.queries["q"].resumed(at)))
    send_groups(cluster, "b")
    assert shown(cluster) == {("b",): {"n": 1, "top": 1}}


def test_any_group_and_column_name_gives_a_legal_label_and_only_numbers_count():
    epl = "select g as app, v % 2, k as `1st`, max(v) as top, count(*) > 0 as seen, 'x' as note from S"
    cluster = cluster_with(f"{epl} group by g, v % 2, k")
    cluster.send("S", {"k": 5, "v": 3}, {"k": 'a"\n', "g": True, "v": 2}, {"k": 1, "g": "x" * 257, "v": 1})
    assert shown(cluster) == {("", "1", "5"): {"top": 3}, ("true", "0", 'a"\n'): {"top": 2}}
    assert list(node_of(cluster).labels.values()) == ["group_app", "v_2", "group_1st"]
    assert dropped(cluster) == 1


@pytest.mark.parametrize(
    ("epl", "complaint"),
    [
        ("select count(*) from S group by g", "select all that is grouped by"),
        ("select v from S", "aggregate, or add group by"),
        ("select g as `a b`, k as a_b, count(*) from S group by g, k", "both be the label 'a_b'"),
    ],
)
def test_a_query_whose_series_would_be_ambiguous_is_refused(epl, complaint):
    with pytest.raises(QueryError, match=complaint):
        cluster_with(epl)
