"""The transaction study on eight partitions."""

import random
from itertools import groupby, takewhile
from pathlib import Path

import pytest

from services.manifest import read_manifest
from services.simulator import study_events
from tests.engine.cluster import APP, Cluster
from tests.engine.scenario import in_cluster_order, tiny_sizes
from tests.study_reference import QUERIES, STREAMS, SUMMARIES, A, B, C, comparable, study_rows

EXAMPLE = read_manifest(Path(__file__).parents[2] / "examples" / "study.yaml").queries
WINDOW_MS = 3000


def study(cluster, rate=""):
    for stream in STREAMS:
        cluster.put_stream(stream, "transactionId")
    for name, epl in EXAMPLE.items():
        short = epl.replace("30 minutes", "3 sec").replace("60 minutes", "6 sec")
        cluster.put_query(name, short + (rate if name in SUMMARIES else ""))
    cluster.run_for(1)
    return cluster


def feed(cluster, seconds, rate, linger_ms=50):
    """Send simulated traffic in batches, and give the arrivals in the order that the cluster takes them."""
    end = cluster.now + seconds * 1000
    events = takewhile(lambda each: each[0] < end, study_events(7, rate, start_ms=cluster.now, loss=(0.02, 0.02, 0.05)))
    arrivals = []
    for batch, together in groupby(events, lambda each: each[0] // linger_ms):
        cluster.now = (batch + 1) * linger_ms
        sent = [(stream, event) for _, stream, event in together]
        cluster.send_mixed(sent)
        arrivals += [(cluster.now, *each) for each in sent]
        cluster.stir()
    return in_cluster_order(arrivals, dict.fromkeys(STREAMS, "transactionId"))


def assert_rows_of_the_reference(cluster, arrivals, every_ms=None):
    cluster.run_for(4 * WINDOW_MS)
    until = cluster.now - 1
    for query in QUERIES:
        origin = cluster.history.current.app(APP).queries[query].started
        expected = study_rows(
            arrivals, window_ms=WINDOW_MS, c_window_ms=2 * WINDOW_MS, until=until, every_ms=every_ms, origin=origin
        )[query]
        assert len(expected) > 5
        assert comparable(row for row in cluster.timed_rows(query) if row[0] <= until) == comparable(expected), query
    failed = {row["transactionId"] for row in cluster.rows("missing")}
    assert sorted(row["transactionId"] for row in cluster.rows("missing_once")) == sorted(failed)
    assert not cluster.rejected


@pytest.mark.parametrize("every_ms", [None, 500])
def test_the_rows_are_those_of_the_reference_despite_crashes(every_ms):
    with tiny_sizes(random.Random(1)):
        cluster = study(Cluster(8, seed=1, crashes=0.03), f"output last every {every_ms} msec" if every_ms else "")
        assert_rows_of_the_reference(cluster, feed(cluster, 8, 150), every_ms)


def test_a_backlog_raises_no_false_alarm():
    cluster = study(Cluster(8))
    assert_rows_of_the_reference(cluster, feed(cluster, 10, 3000))


def test_an_alarm_fires_on_idle_input_and_not_before_its_time():
    cluster = study(Cluster(8))
    sent_at = cluster.now
    cluster.send(A, {"transactionId": "lost", "customerId": "ann"}, {"transactionId": "fine", "customerId": "bob"})
    cluster.send(B, {"transactionId": "lost"})
    cluster.send(C, {"transactionId": "fine"})
    cluster.run_for(WINDOW_MS - 1)
    assert cluster.rows("missing") == []
    cluster.run_for(2)
    assert len(cluster.rows("missing")) == 2
    assert cluster.timed_rows("missing_once") == [(sent_at + WINDOW_MS, {"transactionId": "lost", "customerId": "ann"})]


def test_a_lagging_partition_holds_the_totals_back_rather_than_skewing_them():
    cluster = study(Cluster(8))
    arrivals = feed(cluster, 5, 300)
    for _ in range(5):
        for node in cluster.nodes[1:]:
            node.fetch()
            node.work()
            node.commit()
            node.ask()
    assert cluster.rows("combined")
    assert cluster.rows("totals") == cluster.rows("by_supplier") == []
    assert_rows_of_the_reference(cluster, arrivals)


def test_state_and_traffic_die_down_once_the_windows_are_empty():
    with tiny_sizes(random.Random(2)):
        cluster = study(Cluster(8, seed=2))
        feed(cluster, 4, 500)
        cluster.run_for(1)
        assert len(cluster.stored()) > 2000
        cluster.run_for(4 * WINDOW_MS)
    left = cluster.stored()
    assert len(left) < 30 * cluster.partitions
    assert sum(len(value) for _, value in left) < 2000 * cluster.partitions
    assert [node.partition.needs() for node in cluster.nodes] == [[]] * cluster.partitions
