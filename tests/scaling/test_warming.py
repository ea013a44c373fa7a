"""A standby that has followed its changelog leaves a takeover nothing to replay."""

import pytest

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


@pytest.mark.parametrize("epl", STATEMENTS.values(), ids=STATEMENTS)
def test_local_state_is_ready(epl):
    cluster = Cluster(1)
    (node,) = cluster.nodes
    for stream in "AB":
        cluster.put_stream(stream, "k")
    cluster.put_query("q", epl)
    for first in range(0, KEYS, 200):
        cluster.send("A", *({"k": key} for key in range(first, first + 200)))
        cluster.run_for(10)
        if first % 1000 == 800:
            node.follow()
    assert steps_to_take_over(node, "wiped") > 10
    assert steps_to_take_over(node, "standby") <= 2
    cluster.send("B", *({"k": key} for key in range(KEYS)))
    cluster.settle()
    assert sorted(row["k"] for row in cluster.rows("q")) == list(range(KEYS))
