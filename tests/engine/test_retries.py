import pytest

from processors.partition.retries import IDLE_SWEEP_MS
from schemas.limits import RETRY_MEMORY_MS
from tests.engine.cluster import Cluster

EVENTS = [{"k": number} for number in range(40)]


@pytest.fixture
def cluster():
    cluster = Cluster(8)
    cluster.put_stream("S", "k")
    cluster.put_query("q", "select k from S")
    return cluster


def send(cluster, retry_id):
    """How many rows the batch adds."""
    before = len(cluster.rows("q"))
    cluster.send("S", *EVENTS, retry_id=retry_id)
    cluster.settle()
    return len(cluster.rows("q")) - before


def test_a_repeat_counts_once_for_a_day(cluster):
    assert send(cluster, b"one") == 40
    cluster.now += RETRY_MEMORY_MS - 1
    assert (send(cluster, b"one"), send(cluster, b"two")) == (0, 40)
    cluster.now += 1
    assert send(cluster, b"one") == 40
    cluster.now += 5
    assert [send(cluster, retry_id) for retry_id in (b"one", b"one", b"two")] == [0, 0, 0]


def test_batches_without_an_id_always_count(cluster):
    assert (send(cluster, None), send(cluster, None)) == (40, 40)


@pytest.mark.parametrize("disk", ["kept", "wiped"])
def test_a_retry_completes_a_partial_write_even_after_a_crash(cluster, disk):
    cluster.send("S", *EVENTS, retry_id=b"one")
    for node in cluster.nodes[:3]:
        node.events.pop()
    cluster.settle()
    assert 0 < len(cluster.rows("q")) < 40
    for node in cluster.nodes:
        node.crash(disk)
    send(cluster, b"one")
    assert sorted(row["k"] for row in cluster.rows("q")) == list(range(40))


@pytest.mark.parametrize("idle", [False, True])
def test_old_ids_leave_the_disk(cluster, idle):
    for number in range(50):
        cluster.now += 1
        send(cluster, bytes([number]))
    assert len(cluster.stored()) > 50 * cluster.partitions
    cluster.now += RETRY_MEMORY_MS + 1
    if idle:
        cluster.run_for(IDLE_SWEEP_MS)
    else:
        send(cluster, None)
    assert len(cluster.stored()) <= 3 * cluster.partitions
