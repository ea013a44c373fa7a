"""A restore gives exactly the committed state, however the changelog ends and after compaction."""

import threading
import time

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from processors.runtime.disk import DiskMark, RocksDisk, open_database
from processors.runtime.restore import Changelog, describe_changelog, restore
from processors.runtime.transactions import Writer
from processors.state.store import LOCAL, Changes
from schemas.topics import STATE_KEY
from services.kafka_admin import ensure_topics
from tests.gateway.records import read_topic
from tests.support import wait_until


class EarlierOwner:
    def __init__(self, cluster):
        self._topic = cluster.topics.changelog
        self.producer = Producer(cluster.client_config() | {"transactional.id": cluster.topics.transactional_id(0)})
        self.producer.init_transactions(30)

    def write(self, values, ending="commit"):
        self.producer.begin_transaction()
        for key, value in values.items():
            self.producer.produce(self._topic, value, STATE_KEY + key, 0)
        self.producer.flush()
        if ending != "open":
            getattr(self.producer, f"{ending}_transaction")(30)


@pytest.fixture
def earlier(cluster):
    ensure_topics(cluster, 1)
    return EarlierOwner(cluster)


@pytest.fixture
def disk(tmp_path):
    return RocksDisk(open_database(tmp_path / "disk"))


def restored(cluster, disk, changelog=None, fence=True):
    if fence:
        Writer(cluster, 0).fence()
    restore(cluster, changelog or describe_changelog(cluster), 0, disk, threading.Event())
    keys = [key for key in disk.keys(b"") if key < LOCAL]
    return dict(zip(keys, disk.read(keys), strict=True))


def test_an_empty_changelog(cluster, earlier, disk):
    assert restored(cluster, disk) == {}


@pytest.mark.parametrize(
    ("ending", "state"),
    [("commit", {b"a": b"2", b"c": b"2"}), ("abort", {b"a": b"1", b"b": b"1"}), ("open", {b"a": b"1", b"b": b"1"})],
)
def test_each_ending_of_the_last_transaction(cluster, earlier, disk, ending, state):
    earlier.write({b"a": b"1", b"b": b"1"})
    earlier.write({b"a": b"2", b"b": None, b"c": b"2"}, ending)
    assert restored(cluster, disk) == state


@pytest.mark.parametrize("ending", ["abort", "open"])
def test_a_changelog_in_which_nothing_was_committed(cluster, earlier, disk, ending):
    earlier.write({b"a": b"1"}, ending)
    assert restored(cluster, disk) == {}


def test_a_disk_goes_on_from_where_it_was(cluster, earlier, disk):
    earlier.write({b"a": b"1", b"b": b"1"})
    restored(cluster, disk)
    disk.write(Changes(writes={LOCAL + b"index": b"kept"}), disk.mark)
    EarlierOwner(cluster).write({b"a": None, b"c": b"2"})
    assert restored(cluster, disk) == {b"b": b"1", b"c": b"2"}
    assert disk.read([LOCAL + b"index"]) == [b"kept"]


@pytest.mark.parametrize("cause", ["another topic", "ahead of the log"])
def test_a_disk_of_another_log_starts_empty(cluster, earlier, disk, cause):
    earlier.write({b"a": b"1"})
    own = describe_changelog(cluster).id
    identity, offset = ("another", 1) if cause == "another topic" else (own, 1000)
    disk.write(Changes(writes={b"stray": b"1", LOCAL + b"index": b"1"}), DiskMark(identity, offset, 1 << 41))
    assert restored(cluster, disk) == {b"a": b"1"}
    assert disk.read([LOCAL + b"index"]) == [None]


def test_after_compaction_with_aborted_transactions_and_an_idle_producer(cluster, earlier, disk, tmp_path):
    topic = cluster.topics.changelog
    settings = {"segment.ms": "100", "delete.retention.ms": "100", "min.cleanable.dirty.ratio": "0"}
    entries = [ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in settings.items()]
    admin = AdminClient(cluster.client_config())
    for change in admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=entries)]
    ).values():
        change.result()
    earlier.write({b"deleted": b"1", b"kept": b"0"})
    assert restored(cluster, disk, fence=False) == {b"deleted": b"1", b"kept": b"0"}
    for number in range(1, 6):
        earlier.write({b"kept": b"%d" % number, b"deleted": None})
        earlier.write({b"kept": b"aborted", b"never": b"aborted"}, "abort")

    # The first producer now idles, so Kafka keeps its last batch as an empty shell.
    other = Producer(cluster.client_config())

    def compacted():
        other.produce(topic, b"stray", b"roller", 0)
        other.flush()
        time.sleep(0.15)
        keys = [record.key() for record in read_topic(cluster, topic, 1)]
        return [key for key in keys if key != b"roller"] == [STATE_KEY + b"kept"]

    wait_until(compacted)
    state = {b"kept": b"5"}  # and nothing of the other producer's
    assert restored(cluster, RocksDisk(open_database(tmp_path / "empty"))) == state
    # The first disk never saw the tombstone, which is gone. Were it trusted, the deleted key would live on.
    assert describe_changelog(cluster) == Changelog(disk.mark.changelog_id, 100)
    assert restored(cluster, disk) == state
