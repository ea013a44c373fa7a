import os
import random
import resource
import shutil
import time

import psutil
import pytest
from confluent_kafka import TopicPartition

from schemas.envelope import Envelope, Erasure, Slice
from services.archive.journal import Checkpoint, Journal, journalled_sources
from services.archive.store import open_store
from services.kafka_admin import ensure_topics
from tests.archive.installation import envelope, load, metric, numbers_in
from tests.archive.reference import files_in
from tests.commands.processes import READY, Up, error_line, headrace
from tests.gateway.process import GatewayProcess
from tests.gateway.records import PARTITIONS
from tests.support import wait_until


def test_kill_9_under_load_with_retries_leaves_each_event_once(installation):
    draw = random.Random(1)
    with GatewayProcess(installation.cluster) as gateway, load(gateway) as accepted:
        for _ in range(3):
            with installation.archiver("--instance", "one") as archiver:  # leaving the block is kill -9
                archiver.wait_until_ready()
                wait_until(lambda archiver=archiver: archiver.metric("events_total"))
                # The next change to the archive's folder shows that a save is under way.
                journal = installation.folder / "archive.journal"
                before, deadline = set(journal.glob("*/*.json")), time.monotonic() + 30
                while set(journal.glob("*/*.json")) == before and time.monotonic() < deadline:
                    pass
                time.sleep(draw.choice([0, 0, 0.3]))
    with installation.archiver("--instance", "one") as archiver:
        archiver.catch_up()
    assert numbers_in(installation.folder) == accepted
    assert set(installation.group_offsets()) == set(range(PARTITIONS))


@pytest.mark.parametrize("one_group", [True, False])
def test_two_archivers_on_one_archive(installation, one_group):
    """One group shares out the partitions of a URL, which has no append or lock. Two groups compete for a folder."""
    archive = f"asyncwrapper::file://{installation.folder}" if one_group else None
    flags = [] if one_group else ["--group", f"{installation.cluster.topics.prefix}.other"]
    with (
        GatewayProcess(installation.cluster) as gateway,
        installation.archiver(archive=archive) as first,
        installation.archiver(*flags, archive=archive) as second,
    ):
        with load(gateway) as accepted:
            if one_group:
                wait_until(lambda: len(first.wait_until_ready()) == len(second.wait_until_ready()) == PARTITIONS // 2)
                wait_until(lambda: first.metric("events_total") and second.metric("events_total"))
            else:
                wait_until(lambda: "moved by someone else" in first.output + second.output)
            first.process.terminate()
            assert first.wait() == 0
        wait_until(lambda: len(second.wait_until_ready()) == PARTITIONS)
        second.catch_up()
    assert numbers_in(installation.folder) == accepted


def test_a_full_disk_loses_nothing_and_shows_in_the_lag(installation):
    installation.append([envelope({"n": 0})])
    with installation.archiver() as archiver:
        archiver.catch_up()
        process = psutil.Process(archiver.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))  # writes stop short, and then fail
        installation.append(envelope({"n": n}) for n in range(1, 51))
        archiver.expect("cannot archive.*File too large")
        installation.append(envelope({"n": n}) for n in range(51, 101))
        assert archiver.metric("lag_records") == 100
        assert installation.group_offsets()[0] == 1
        assert (archiver.probe("/healthz").status_code, archiver.probe("/readyz").status_code) == (200, 503)
        assert numbers_in(installation.folder) == [0]
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        archiver.catch_up()
    assert numbers_in(installation.folder) == list(range(101))


def test_a_disk_that_hangs_holds_up_neither_the_start_nor_queries_nor_the_stop(kafka, topics, tmp_path):
    (tmp_path / "archive").mkdir()
    os.mkfifo(tmp_path / "archive" / "archive.json")  # opening it never returns
    (tmp_path / "app.yaml").write_text("queries: {all: select n from S}")
    with Up(tmp_path, "--kafka", kafka, "--prefix", topics.prefix, "--partitions", 1) as up:
        client = up.client_settings()
        assert headrace("apply", tmp_path / "app.yaml", **client).returncode == 0
        assert headrace("send", "S", "-", stdin='{"n": 1}', **client).returncode == 0
        assert wait_until(lambda: up.rows("all")) == [{"n": 1}]
        assert wait_until(lambda: metric(up.expect(r"lag is at (\S+)")[1], "lag_records")) > 0
        assert up.press_ctrl_c() == 0
        assert up.family() == []


def test_no_archive_runs_no_archiver(kafka, topics, tmp_path):
    with Up(tmp_path, "--kafka", kafka, "--prefix", topics.prefix, "--partitions", 1, "--no-archive") as up:
        up.expect(READY)
        assert up.members("archiver") == []
    assert not (tmp_path / "archive").exists()


def test_erasures_bad_records_expiry_and_a_new_topic(installation):
    folder, topic, everywhere = installation.folder, installation.cluster.topics.events, range(PARTITIONS)
    installation.append(
        [
            envelope({"n": 1}, {"n": 2, "channel": "x"}, app="shop", stream="events"),
            envelope({"n": 3}, app="shop"),
            envelope({"n": 4}, app="Shop"),
            b"not a record",
            Envelope([Slice("../up", "S", None, None, b"[{}]"), Slice("shop", "S", None, None, b"[{")]),
            Erasure("shop", "channel", "x"),
            envelope({"n": 5, "channel": "x"}, app="shop", stream="events"),
        ],
        partitions=[1],
    )
    with installation.archiver("--instance", "one") as archiver:
        archiver.catch_up()
        assert archiver.metric("unreadable_total") == 3
    assert numbers_in(folder, "shop", "events") == [1, 5]
    assert {path.name for path in folder.iterdir()} == {"archive.json", "archive.journal", "shop", "Shop~1"}

    installation.append([envelope({"n": n}) for n in range(5)], partitions=[1])
    for deletion in installation.admin.delete_records([TopicPartition(topic, 1, 10)]).values():
        deletion.result()
    # As if Kafka had lost an archived record of partition 2, and used its offset again.
    store = open_store(str(folder))
    journal = Journal(store, journalled_sources(store)[0]._replace(partition=2))
    journal.write(Checkpoint(number=1, offset=1, at=1000, block_offset=1))
    installation.append([envelope({"n": n}, stream="T") for n in range(2)], partitions=[2])
    with installation.archiver("--instance", "one") as archiver:
        archiver.expect("ERROR partition 1: Kafka deleted offsets 7 to 9")
        archiver.catch_up()
        assert archiver.metric("expired_records_total") == 3
        assert numbers_in(folder) == [3, 4]
        archiver.expect("ERROR partition 2: Kafka has lost records")
        assert numbers_in(folder, stream="T") == [0, 1]

        installation.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in installation.admin.list_topics(timeout=30).topics)
        ensure_topics(installation.cluster, PARTITIONS)
        installation.append([envelope({"n": n}) for n in range(10, 30)], partitions=[1])
        wait_until(lambda: numbers_in(folder) == [3, 4, *range(10, 30)])

        installation.append([Erasure("shop", "app")], everywhere)
        wait_until(lambda: not (folder / "shop").exists())
    assert numbers_in(folder, "Shop") == [4]


def test_backup_and_restore_under_load(installation, tmp_path):
    folder, backup = installation.folder, tmp_path / "backup"
    with GatewayProcess(installation.cluster) as gateway, installation.archiver() as archiver:
        with load(gateway) as accepted:
            before = wait_until(lambda: numbers_in(folder))
            outcome = headrace("archive", "backup", backup, "--archive", folder)
            saved = numbers_in(backup)
            assert f"Backed up {len(saved)} events" in outcome.stdout
            assert set(before) <= set(saved) and len(set(saved)) == len(saved)
            assert "a place of its own" in error_line(headrace("archive", "backup", backup, "--archive", folder))

            assert "--replace" in error_line(headrace("archive", "restore", backup, "--archive", folder))
            assert headrace("archive", "restore", backup, "--archive", folder, "--replace").returncode == 0
            wait_until(lambda: len(numbers_in(folder) or ()) > len(saved))

            shutil.rmtree(folder.rename(tmp_path / "lost"), ignore_errors=True)
            archiver.expect("cannot archive.*is not an archive")
            assert headrace("archive", "restore", backup, "--archive", folder, "--replace").returncode == 0
        archiver.catch_up()
        wait_until(lambda: len(numbers_in(folder) or ()) >= len(accepted))
    assert numbers_in(folder) == accepted
    assert sum(path.endswith(".txt") for path in files_in(folder)) <= 2 * PARTITIONS  # one for each day
