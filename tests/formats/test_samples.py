"""Work goes on from the stored samples of every format version.

A failure means that this version would misread what an earlier one stored. See docs/operations.md.
"""

import asyncio
import gzip
import json
import shutil
import threading
from types import SimpleNamespace
from typing import get_args

import msgspec
import pytest
from confluent_kafka import Producer

from ingest.app_topics import AppTopics
from ingest.norikra.ledger import Ledger
from ingest.producer import AsyncProducer
from ingest.rejected.resends import Resends
from ingest.results.cursor import parse_cursor
from processors.queries.operators.base import Node
from processors.queries.planner import plan_app
from processors.runtime.disk import RocksDisk, open_database
from processors.runtime.restore import describe_changelog, restore
from schemas.catalog import ENTRY, AccessKey, History
from schemas.cluster import Cluster
from schemas.envelope import RECORD, Record
from schemas.installation import Installation
from schemas.topics import STATE_KEY
from schemas.wire import FORMAT, unpack
from services.archive.layout import Source
from services.archive.store import open_store
from services.archive.writer import PartitionWriter
from services.installation import read_installation
from services.kafka_admin import ensure_cursors_topic, ensure_installation_topic, ensure_rejected_topics, ensure_topics
from services.moving.export import read_export
from tests.archive.reference import files_in, held_events
from tests.engine.cluster import APP
from tests.entities.stores import Rocks
from tests.formats.world import PARTITIONS, SAMPLES, Records, World
from tests.moving.in_memory import LOG, rebuild_into


def opened(folder):
    records = msgspec.msgpack.decode(gzip.decompress((folder / "topics.msgpack.gz").read_bytes()), type=Records)
    facts = json.loads(gzip.decompress((folder / "expected.json.gz").read_bytes()))
    history = History()
    for record in records.catalog:
        history.append(unpack(record, ENTRY))
    return SimpleNamespace(folder=folder, records=records, history=history, **facts)


@pytest.fixture(params=sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)
def sample(request):
    return opened(request.param)


def with_topics(sample):
    world = World(PARTITIONS)
    world.history, world.now = sample.history, sample.now
    for node in world.nodes:
        node.events, node.shuffle = sample.records.events[node.number], sample.records.shuffle[node.number]
        node.changelog = {
            key.removeprefix(STATE_KEY): value for key, value in sample.records.changelog[node.number].items()
        }
    return world


def produce(cluster, topic, items, partition=0):
    writer = Producer(cluster.client_config())
    writer.list_topics(topic, 30)
    for key, value in items:
        writer.produce(topic, value, key, partition)
    assert writer.flush(30) == 0


def kinds_of(kind):
    """Those that have no kinds of their own."""
    return {leaf for each in kind.__subclasses__() for leaf in kinds_of(each) or [each]}


def test_this_version_has_a_sample_with_every_kind_of_operator_and_of_unread_record():
    sample = opened(SAMPLES / f"format-{FORMAT[0]}")
    world = with_topics(sample)
    for node in world.nodes:
        node.restart("wiped")
    marks = [(node, node.partition.checkpoint) for node in world.nodes]
    unread = [record for node, mark in marks for _, record in node.events[mark.events_offset :]]
    assert {type(unpack(record, RECORD)) for record in unread} == set(get_args(Record))
    assert any(node.shuffle[mark.shuffle_offset :] for node, mark in marks)
    nodes = plan_app(APP, sample.history.at(marks[0][1].catalog_version).app(APP)).nodes
    inner = [each for node in nodes for each in getattr(node, "nodes", ())]
    assert {type(node) for node in nodes + inner} == kinds_of(Node)
    assert all(sample.outcome["rows"].values())


def test_nodes_have_the_ids_under_which_their_state_is_stored(sample):
    assert with_topics(sample).state_ids() == sample.state_ids


def test_a_worker_without_a_disk_goes_on_from_the_topics(sample, kafka, topics, tmp_path):
    world, cluster = with_topics(sample), Cluster(kafka, topics)
    ensure_topics(cluster, PARTITIONS)
    for node in world.nodes:
        produce(cluster, topics.changelog, sample.records.changelog[node.number].items(), node.number)
        database = open_database(tmp_path / str(node.number))
        restore(cluster, describe_changelog(cluster), node.number, RocksDisk(database), threading.Event())
        node.disk = Rocks(database)
        node.restart("kept")
    outcome = world.go_on(sample.later)
    assert outcome == sample.outcome
    assert [each["eventId"] for each in outcome["events"][""] if each["event"] == "view"] == ["moves"]
    assert all(profile["backfilled"] == profile["recent"] for profile in outcome["profiles"].values())
    assert sample.history.current.keys == {"0" * 64: AccessKey("abcd", [APP], ["write", "read"])}


def test_a_worker_goes_on_from_its_disk(sample, tmp_path):
    world = with_topics(sample)
    copy = shutil.copytree(sample.folder / "rocksdb", tmp_path / "rocksdb")
    for node in world.nodes:
        node.disk = Rocks(open_database(copy / str(node.number)))
        assert node.disk.mark is not None
        node.restart("kept")
    assert world.go_on(sample.later) == sample.outcome


def test_a_rebuild_goes_on_from_the_export_and_the_archive(sample):
    history = read_export(sample.folder / "catalog.json").history()
    assert history.current == sample.history.current
    world = rebuild_into(World(PARTITIONS), open_store(str(sample.folder / "archive")), history, sample.now)
    unbroken = with_topics(sample)
    for node in unbroken.nodes:
        node.restart("wiped")
    # Less the repeat, which a rebuilt installation cannot know.
    since = sample.now + 1
    assert world.go_on(sample.later[1:], since) == unbroken.go_on(sample.later, since)


def test_an_archiver_goes_on_from_its_journal_and_knows_a_repeat(sample, tmp_path):
    world, archive = with_topics(sample), shutil.copytree(sample.folder / "archive", tmp_path / "archive")
    before = held_events(files_in(archive))[APP, "A"]
    world.play(sample.later)
    for node in world.nodes:
        writer = PartitionWriter(open_store(str(archive)), Source(LOG, node.number))
        assert writer.offset > 0
        for offset in range(writer.offset, len(node.events)):
            writer.take(offset, *node.events[offset])
        writer.save()
    added = [(at, event) for at, stream, event, _ in sample.later[1:] if stream == "A"]
    assert sorted(held_events(files_in(archive))[APP, "A"]) == sorted(before) + added


def test_a_gateway_goes_on_from_its_small_topics_and_its_readers_cursors(sample, kafka, topics):
    cluster, records = Cluster(kafka, topics), sample.records
    ensure_installation_topic(cluster)
    ensure_cursors_topic(cluster)
    ensure_rejected_topics(cluster, PARTITIONS, APP)
    produce(cluster, topics.cursors, records.cursors.items())
    for topic, values in ((topics.installation, records.installation), (topics.resends, records.resends)):
        produce(cluster, topic, [(None, value) for value in values])

    async def go_on():
        async with AsyncProducer(cluster) as producer, Ledger(cluster, producer) as ledger:
            assert await ledger.claim(b"third", {"results": [6, 10]}) == {"results": [5, 9]}
            async with Resends(cluster, producer, AppTopics(lambda app: None)) as resends:
                assert resends.ids == {"an id"}
                assert [resends.follows_resend(b"a digest", 1, offset) for offset in (6, 7)] == [False, True]

    asyncio.run(go_on())
    assert read_installation(cluster) == Installation(PARTITIONS, "rebuilt", [LOG])
    assert parse_cursor(sample.result_cursor, "results", PARTITIONS).offsets == [3, 9]
