"""Erasure and retention."""

import pytest

from processors.entities.erasure import STEP_KEYS
from processors.entities.retention import SETTLING_MS, STEP_EVENTS
from tests.engine.cluster import APP, START
from tests.entities.reference import time_text
from tests.entities.stores import StoreCluster, event

HOUR = 3_600_000


def mentions(cluster, text):
    stored = [*cluster.stored(), *(item for node in cluster.nodes for item in node.changelog.items())]
    return sum(text in key + value for key, value in stored)


@pytest.mark.parametrize("restart", ["kept", "stale", "wiped"])
def test_an_erasure_hides_at_once_and_then_removes_everything_in_steps(new_cluster, restart):
    cluster = new_cluster(1)
    (node,) = cluster.nodes
    cluster.post(*(event("$set", f"secret{number}", 1) for number in range(3 * STEP_KEYS)), channel="c")
    cluster.post(other := event("$set", "u", 1))
    cluster.settle()
    node.write_disk()
    node.remember_disk()
    cluster.changes.clear()
    cluster.erase("channel", channel="c")
    node.fetch()
    node.work(2)
    node.commit()
    assert cluster.events(channel="c") == cluster.entities(channel="c") == []
    assert len(cluster.changes[APP]) == STEP_KEYS
    node.crash(restart)
    cluster.settle()
    assert [entity for _, entity in cluster.changes[APP]] == [None] * 3 * STEP_KEYS
    assert mentions(cluster, b"secret") == 0
    node.crash(restart)
    assert mentions(cluster, b"secret") == 0
    assert cluster.events() == [other]


def test_a_late_tombstone_spares_an_entity_that_was_made_again():
    cluster = StoreCluster(1)
    cluster.post(event("$set", "u", 1, {"old": 1}), event("$set", "v", 1))
    cluster.erase("channels")
    cluster.post(event("$set", "u", 0, {"new": 1}))
    cluster.settle()
    assert {name: each["properties"] for name, each in cluster.compacted().items()} == {("user", "u"): {"new": 1}}


def test_nothing_is_written_to_the_topic_of_an_erased_app():
    cluster = StoreCluster(1)
    cluster.post(event("$set", "secret", 1), channel="c")
    cluster.settle()
    cluster.changes.clear()
    cluster.erase("channel", channel="c")
    cluster.post(event("$set", "secret", 1))
    cluster.erase("app")
    cluster.settle()
    assert not cluster.changes
    assert mentions(cluster, b"secret") == 0


def test_events_expire_on_an_idle_log_unless_they_fold(new_cluster):
    cluster = new_cluster()
    folded = [event("$set", "u", 1, {"a": 1}), event("$delete", "u", 2), event("$unset", "u", 3, {"a": 0})]
    cluster.post(*folded, event("buy", "secret", 4), recent := event("buy", "u", START))
    cluster.post(elsewhere := event("buy", "u", 4), app="other")
    cluster.retain(duration_ms=HOUR)
    cluster.run_for(HOUR - 1000)
    assert cluster.events() == [*folded, recent]
    assert mentions(cluster, b"secret") == 0
    cluster.run_for(1000)
    assert cluster.events() == folded
    assert not any(node.partition.needs() for node in cluster.nodes)
    cluster.post(late := event("buy", "u", 4))
    cluster.settle()
    assert cluster.events(start=4) == [late]
    cluster.run_for(1000)
    assert cluster.events() == folded
    assert cluster.events(app="other") == [elsewhere]


def test_retention_can_be_turned_off():
    cluster = StoreCluster()
    cluster.retain(duration_ms=HOUR)
    cluster.post(bought := event("buy", "u", START))
    cluster.retain()
    cluster.run_for(2 * HOUR)
    assert cluster.events() == [bought]


def test_expiry_goes_in_steps_beside_the_input():
    cluster = StoreCluster(1)
    (node,) = cluster.nodes
    cluster.post(*(event("buy", "u", 1) for _ in range(3 * STEP_EVENTS)))
    cluster.settle()
    cluster.retain(duration_ms=HOUR)
    cluster.post(event("$set", "u", 1))
    node.fetch()
    node.work(2)
    node.commit()
    assert cluster.entity("u")
    assert len(cluster.events(event="buy")) == 2 * STEP_EVENTS


def test_of_equal_events_the_latest_stays(new_cluster):
    cluster = new_cluster()
    cluster.retain(remove_duplicates=True)
    cluster.post(
        latest := event("buy", "u", 9, {"a": 1, "b": {"c": 2, "d": 3}}), event("buy", "u", 1, latest["properties"])
    )
    differing = [
        event("buy", "u", 2, {"a": 1}),
        latest | {"eventId": "p", "prId": ""},
        latest | {"eventId": "v", "entityId": "v"},
    ]
    cluster.post(*differing)
    cluster.run_for(SETTLING_MS - 1000)
    assert len(cluster.events()) == 5
    cluster.run_for(2000)
    cluster.post(event("buy", "u", 8, {"b": {"d": 3, "c": 2}, "a": 1}))
    cluster.run_for(2 * SETTLING_MS)
    assert cluster.events() == [differing[0], latest, *differing[1:]]
    cluster.delete(latest)
    cluster.post(again := event("buy", "u", 0, latest["properties"]))
    cluster.run_for(2 * SETTLING_MS)
    assert cluster.events() == [again, *differing]


def test_compression_gives_one_set_with_the_latest_time():
    cluster = StoreCluster()
    cluster.retain(compress_properties=True)
    cluster.post(event("$set", "u", 1, {"gone": 1}), deletion := event("$delete", "u", 2))
    cluster.post(event("$set", "u", 3, {"a": "secret", "b": 1, "c": 1}), event("$set", "u", 5, {"a": 2}))
    cluster.run_for(2 * SETTLING_MS)
    cluster.post(event("$unset", "u", 7, {"b": 0}), event("$set", "u", 4, {"c": 3, "a": 0}))
    cluster.run_for(2 * SETTLING_MS)
    kept, merged = cluster.events()
    assert kept == deletion
    assert (merged["event"], merged["properties"], merged["eventTime"]) == ("$set", {"a": 2, "c": 3}, time_text(7))
    assert cluster.by_id(merged["eventId"]) == [merged]
    assert mentions(cluster, b"secret") == 0
    cluster.delete(merged)
    cluster.settle()
    assert cluster.entity("u") is None and cluster.compacted() == {}
