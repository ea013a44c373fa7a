"""A standby makes an engine every second, in a process that seldom collects cycles."""

import gc

from processors.queries.operators.index import Index
from processors.state.store import State
from tests.engine.cluster import Cluster


def test_warming_up_leaves_no_index_or_state_for_the_collector():
    cluster = Cluster(1)
    cluster.put_query("q", "select count(*) from A#time(1 hour) a, B#time(1 hour) b where a.id = b.id")
    cluster.send("A", *({"id": number} for number in range(100)))
    cluster.run_for(1)

    def held():
        return [each for each in gc.get_objects() if isinstance(each, Index | State)]

    gc.collect()
    gc.disable()
    try:
        before = len(held())
        cluster.nodes[0].follow()
        assert len(held()) == before
    finally:
        gc.enable()
