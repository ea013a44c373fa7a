"""Restores that a compacted changelog, or an unlucky disk, makes awkward."""

from processors.entities.erasure import STEP_KEYS
from processors.entities.keys import SEGMENTS
from processors.entities.recovery import with_indexes
from processors.state.store import LOCAL, MemoryDisk
from tests.entities.stores import StoreCluster, event


def test_a_replacement_may_come_before_the_removal_of_what_it_replaced():
    cluster = StoreCluster(1)
    (node,) = cluster.nodes
    cluster.post(event("$set", "u", 9, {"old": 1}, id="x"), event("buy", "u", 1))
    cluster.settle()
    lagging = MemoryDisk()
    lagging.values = dict(cluster.stored())
    cluster.post(new := event("$set", "u", 5, {"new": 1}, id="x"))
    cluster.settle()
    cluster.stored()
    for key, value in sorted(node.changelog.items(), reverse=True):
        lagging.write(with_indexes(lagging, {key: value}))
    node.disk = lagging
    assert cluster.by_id("x") == [new]
    assert cluster.entity("u")["properties"] == {"new": 1}


def test_a_disk_that_left_in_the_middle_of_an_erasure_loses_its_indexes():
    cluster = StoreCluster(1)
    (node,) = cluster.nodes
    cluster.post(*(event("buy", "secret", 1, {"a": "x" * 9000}) for _ in range(STEP_KEYS + 1)))
    cluster.settle()
    cluster.erase("channels")
    node.fetch()
    while sum(key.startswith(SEGMENTS) for key in node.changelog) > 1:
        node.work(1)
        node.commit()
    node.write_disk()
    node.remember_disk()
    assert sum(key.startswith(LOCAL) and b"secret" in key for key in node.disk.values) > STEP_KEYS
    cluster.settle()
    node.crash("stale")
    assert not any(b"secret" in key for key in node.disk.values)
