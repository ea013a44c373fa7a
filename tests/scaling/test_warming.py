"""A standby that has followed its changelog leaves a takeover nothing to replay."""

import pytest

from processors.queries.operators.index import Index
from tests.engine.cluster import Cluster

KEYS = 6000
STATEMENTS = {
    "join": "select a.k as k from A.win:time(1 hour) a, B.win:time(1 hour) b where a.k = b.k",
    "pattern": "select a.k as k from pattern [every a=A -> b=B(k = a.k) where timer:within(1 hour)]",
}


def steps_to_take_over(node, disk):
    node.crash(disk)
    node.partition.state.short_steps = True
    steps = 0
    while node.partition.rebuilding:
        node.partition.work()
        steps += 1
    return steps


def loaded(*statements):
    """Its standby has followed all but the last fifth."""
    cluster = Cluster(1)
    for stream in "AB":
        cluster.put_stream(stream, "k")
    for number, epl in enumerate(statements):
        cluster.put_query(f"q{number}", epl)
    for first in range(0, KEYS, 200):
        if first % (KEYS // 5) == 0:
            cluster.nodes[0].follow()
        cluster.send("A", *({"k": key} for key in range(first, first + 200)))
        cluster.run_for(10)
    return cluster


def assert_all_match(cluster, *queries):
    cluster.send("B", *({"k": key} for key in range(KEYS)))
    cluster.settle()
    for query in queries:
        assert sorted(row["k"] for row in cluster.rows(query)) == list(range(KEYS))


@pytest.mark.parametrize("epl", STATEMENTS.values(), ids=STATEMENTS)
def test_local_state_is_ready(epl):
    cluster = loaded(epl)
    (node,) = cluster.nodes
    node.follow()
    assert steps_to_take_over(node, "wiped") > 10
    assert steps_to_take_over(node, "standby") <= 2
    assert_all_match(cluster, "q0")


def test_an_operator_that_fails_on_a_standby_harms_no_other(monkeypatch):
    cluster = loaded(*STATEMENTS.values())
    (node,) = cluster.nodes
    with monkeypatch.context() as patch:
        patch.setattr(Index, "catch_up", lambda index, flows: 1 / 0)
        node.follow()
    node.crash("standby")
    assert_all_match(cluster, "q0", "q1")
