"""The real commands: a count that was changed in Kafka, a move, and a rebuild on another Kafka."""

import json
import shutil
import stat
import time
import uuid
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient, NewPartitions

from schemas.cluster import Cluster
from schemas.errors import Refusal
from schemas.installation import Installation
from schemas.partitioner import partition_of
from schemas.topics import Topics
from services.commands.moving import rebuild_installation
from services.failure import Failure
from services.installation import read_installation
from services.kafka_admin import ensure_cursors_topic, ensure_topics, existing_topics
from services.moving.export import EXPORT_FORMAT, Export, write_export
from tests.archive.reference import files_in, held_events
from tests.commands.processes import Background, error_line, headrace
from tests.engine.cluster import APP
from tests.engine.cluster import Cluster as InMemory
from tests.gateway.process import GatewayProcess
from tests.gateway.records import PARTITIONS, read_topic, slices
from tests.moving.in_memory import LOG, archive_of
from tests.moving.shop import ADMIN_KEY, USERS, running
from tests.support import free_port, wait_until


def where(cluster):
    return "--kafka", cluster.bootstrap, "--prefix", cluster.topics.prefix


def grow(cluster, names, count):
    admin = AdminClient(cluster.client_config())
    for growth in admin.create_partitions([NewPartitions(name, count) for name in names]).values():
        growth.result()
    wait_until(lambda: all(len(admin.list_topics(name).topics[name].partitions) == count for name in names))


def succeed(*arguments):
    outcome = headrace(*arguments)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def archived(folder):
    return {stream: len(events) for stream, events in held_events(files_in(folder / "archive")).items()}


@pytest.fixture(scope="module")
def old(kafka, tmp_path_factory):
    """A stopped installation and its backup. Afterwards a lone gateway took events, under a changed count."""
    folder, backup = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("backup")
    cluster = Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))
    with running(folder, *where(cluster), "--partitions", PARTITIONS) as shop:
        key = shop.fill()
        seen, cursor = shop.survey(key), shop.up.get("/v1/queries/totals/results", limit=1)["cursor"]
        early = headrace("move", *where(cluster), "--to-prefix", "early", "--archive", folder / "archive")
        succeed("catalog", "export", backup / "catalog.json", *where(cluster))
    shutil.copytree(folder / "archive", backup / "archive")
    with GatewayProcess(cluster, "--norikra-port", "0", "--norikra-http-port", "0") as gateway:
        grow(cluster, cluster.topics.partitioned, 7)
        gateway.ok("POST", "/v1/streams/Late/events", [{"id": f"late {number}"} for number in range(100)])
        gateway.ok("POST", "/v1/streams/Payments/events", {"id": "u1"})
        gateway.ok("POST", "/v1/streams/Orders/events", {"id": "due", "customer": "ann", "amount": 0, "due": 0.05})
    return SimpleNamespace(**locals())


def goes_on(shop, totals, paid):
    """Windows, joins and counts are as they were, and nothing else has been published."""
    shop.order("new", 5)
    shop.send("Payments", {"id": "u2"})
    shop.norikra.send("access", [{"path": "/b"}])
    assert shop.rows("totals", totals + 1)[totals:] == [{"customer": "ann", "total": len(USERS) + 5}]
    assert shop.rows("paid", len(paid) + 1) == [*paid, {"id": "u2"}]
    assert shop.norikra.rows("hits", 1) == [{"n": 3}]


def test_a_running_gateway_keeps_to_the_old_count(old):
    late = [(number, json.loads(part.events)) for number, part in slices(old.cluster, "Late")]
    assert sum(len(events) for _, events in late) == 100
    assert all(number == partition_of(each["id"].encode(), PARTITIONS) for number, events in late for each in events)


@pytest.mark.parametrize("role", ["gateway", "worker", "archiver", "up"])
def test_every_role_refuses_a_count_that_was_changed_on_all_topics(old, role, tmp_path):
    outcome = headrace(role, *where(old.cluster), "--port", free_port(), cwd=tmp_path, HEADRACE_ADMIN_KEY=ADMIN_KEY)
    assert "events has 7 partitions, but 4 are expected" in error_line(outcome)
    assert "`headrace move" in outcome.stderr


def test_a_count_that_was_changed_on_any_one_topic_is_refused(kafka, topics):
    cluster = Cluster(kafka, topics)
    ensure_topics(cluster, 1)
    ensure_cursors_topic(cluster)
    # Against the order of the checks, so that each is the first to fail.
    for name in (topics.cursors, topics.catalog, topics.changelog, topics.shuffle, topics.events, topics.installation):
        grow(cluster, [name], 2)
        with pytest.raises(Refusal, match=f"{name} has 2 partitions, but 1 are expected.*headrace move"):
            ensure_topics(cluster, None)


def test_a_move_to_more_partitions_publishes_only_what_was_owed(old, topics):
    assert "are running" in error_line(old.early)
    new, before = Cluster(old.kafka, topics), archived(old.folder)
    move = "move", *where(old.cluster), "--to-prefix", topics.prefix, "--archive", old.folder / "archive"
    with Background(*move, "--partitions", 5, TMPDIR=old.folder) as interrupted:
        wait_until(lambda: topics.changelog in existing_topics(new) or interrupted.process.poll() is not None)
    assert read_installation(new) == Installation(5, "rebuilding")
    with pytest.raises(Refusal, match="has not finished"):
        ensure_topics(new, None)
    assert "on 6 partitions" in succeed(*move, "--partitions", 6)

    with running(old.folder, *where(new)) as shop:
        assert shop.survey(old.key) == old.seen
        goes_on(shop, totals=1, paid=[{"id": "u1"}])
        assert shop.up.rows("unpaid") == [{"id": "due"}]
        shop.order("last", due=0.05)
        assert shop.rows("unpaid", 2)[1:] == [{"id": "last"}]
    entities = [json.loads(each.value()) for each in read_topic(new, topics.entities("site"), 6)]
    assert sorted(entities, key=lambda each: each["entityId"]) == old.seen["entities"]["entities"]
    added = {"Orders": 3, "Payments": 2, "Late": 100, "access": 1}
    assert archived(old.folder) == before | {
        ("default", stream): before.get(("default", stream), 0) + count for stream, count in added.items()
    }
    assert "is in use" in error_line(headrace(*move))


def test_a_rebuild_on_an_empty_kafka_goes_on_from_the_backup(old):
    assert old.seen["profiles"][0] == {"spent": 7, "visits": 1}
    assert [len(events) for events in old.seen["events"]] == [len(USERS), 1]
    prefix = "--prefix", old.cluster.topics.prefix
    assert "on 4 partitions" in succeed("rebuild", old.backup / "catalog.json", "--data-dir", old.backup, *prefix)
    with running(old.backup, "--kafka-port", free_port(), *prefix) as shop:
        assert shop.survey(old.key) == old.seen
        goes_on(shop, totals=0, paid=[])
        assert shop.up.rows("unpaid") == []
        assert len(shop.up.rows("totals", after=old.cursor)) == 1


def test_the_timers_of_a_gap_fire_unless_it_is_passed_quietly(kafka, tmp_path, capsys):
    """The archive is a minute old, and also holds the events of an installation that was wiped before."""
    world = InMemory(2)
    world.now = time.time_ns() // 10**6 - 60_000
    world.put_query("late", "select rstream id from S#time(10 sec)")
    world.send("S", {"id": "wiped"})
    archive_of(world, tmp_path / "archive", "f" * 12)
    for node in world.nodes:
        node.events.clear()
    for name in ("early", "late"):
        world.now += 5000
        world.send("S", {"id": name})
    archive_of(world, tmp_path / "archive")
    write_export(Export(EXPORT_FORMAT, 2, [LOG], list(world.history.outcomes.values())), tmp_path / "catalog.json")

    new = Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))
    assert rebuild_installation(new, 1, tmp_path / "catalog.json", str(tmp_path / "archive"), world.now + 7000) == 0
    assert "Rebuilt 2 events" in capsys.readouterr().out
    assert read_installation(new) == Installation(1, "rebuilt", [LOG])
    with Background("worker", *where(new), "--port", free_port(), "--data-dir", tmp_path / "worker"):
        rows = wait_until(lambda: read_topic(new, new.topics.results(APP, "late"), 1))
    assert [(row.timestamp()[1], json.loads(row.value())) for row in rows] == [(world.now + 10_000, {"id": "late"})]


def test_an_export_is_private_and_holds_no_secret_in_the_clear(old):
    export = old.backup / "catalog.json"
    assert stat.S_IMODE(export.stat().st_mode) == 0o600
    assert old.key not in export.read_text()
    assert not any(change.get("worker_secret") for change in json.loads(export.read_text())["changes"])


def test_a_wrong_export_or_archive_is_refused_before_any_topic_is_made(old, topics, tmp_path):
    new, export = Cluster(old.kafka, topics), json.loads((old.backup / "catalog.json").read_text())
    for text, cause in [
        (json.dumps(export)[:-100], "is not a catalog export"),
        (json.dumps(export | {"format": 99}), "has format 99"),
        (json.dumps(export | {"changes": export["changes"][1:]}), "is damaged"),
        (json.dumps(export | {"logs": ["0" * 12]}), "is not this installation's archive"),
    ]:
        (tmp_path / "catalog.json").write_text(text)
        with pytest.raises((Failure, Refusal), match=cause):
            rebuild_installation(new, None, tmp_path / "catalog.json", str(old.folder / "archive"), 0)
    assert "has no installation" in error_line(headrace("catalog", "export", tmp_path / "other.json", *where(new)))
    assert not [name for name in existing_topics(new) if name.startswith(topics.prefix)]
