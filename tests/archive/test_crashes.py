"""Random logs, with a fault at every change to the store, against the reference."""

import errno
import itertools
import json
import os
import random
from contextlib import suppress

import pytest

from schemas.envelope import Envelope, Erasure, Slice, Tick
from schemas.limits import MAX_TIME_MS, RETRY_MEMORY_MS
from schemas.wire import pack
from services.archive import reading, series_editor, writer
from services.archive.copying import copy_archive
from services.archive.label import ensure_archive
from services.archive.layout import Source, apps_in, streams_of
from services.archive.reading import Selection
from services.archive.writer import Overtaken, PartitionWriter
from services.failure import Failure
from tests.archive.reference import expected_events, held_events
from tests.archive.stores import Crash, WatchedBucket, WatchedFolder

SOURCE = Source("0123456789ab", 0)
STEPS = [0] * 8 + [1] * 6 + [7, 7, -5, RETRY_MEMORY_MS // 2, RETRY_MEMORY_MS - 1]


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(series_editor, "FULL_FILE_BYTES", 300)
    monkeypatch.setattr(series_editor, "FULL_OBJECT_BYTES", 600)
    monkeypatch.setattr(series_editor, "SMALL_OBJECT_BYTES", 100)
    monkeypatch.setattr(reading, "_BUFFER_BYTES", 0)
    monkeypatch.setattr(reading, "_LEAST_BUFFER_BYTES", 100)
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(params=[WatchedFolder, WatchedBucket])
def new_store(request, tmp_path):
    numbers = itertools.count()
    return lambda: request.param(tmp_path / str(next(numbers)))


def random_log(seed, length=24):
    draw, ids = random.Random(seed), itertools.count()
    log, sent, timestamp = [], [], 1_700_000_000_000

    def part():
        if sent and draw.random() < 0.25:
            return draw.choice(sent)
        # Equal events are common, so that nothing can rely on telling lines apart.
        events = [{"n": draw.choice([0, next(ids)]), "channel": draw.choice("ab")} for _ in range(draw.randint(1, 3))]
        text = json.dumps(events, indent=draw.choice([None, 1])).encode()
        retry_id = draw.choice([None, draw.randbytes(16), draw.randbytes(16)])
        sent.append(
            Slice(draw.choice(["a", "a", "a", "A"]), draw.choice(["events", "events", "S"]), None, retry_id, text)
        )
        return sent[-1]

    for _ in range(length):
        timestamp += draw.choice(STEPS)
        erasure = Erasure("a", draw.choice(["app", "channels", "channel", "channel", "channel"]), "a")
        envelope = Envelope([part() for _ in range(draw.randint(1, 2))])
        log.append((timestamp, draw.choices([envelope, Tick(), erasure], [10, 1, 1])[0]))
    return log


def archive(store, log, draw):
    """As the archiver does, in batches of random length."""
    ensure_archive(store)
    partition = PartitionWriter(store, SOURCE)
    while partition.offset < len(log) or partition.has_work:
        for offset in range(partition.offset, min(partition.offset + draw.randint(1, 5), len(log))):
            partition.take(offset, log[offset][0], pack(log[offset][1]))
        try:
            with suppress(OSError):
                partition.save()
        except Overtaken:
            partition = PartitionWriter(store, SOURCE)


def read_back(store, between=lambda: None):
    found = {}
    for app in apps_in(store):
        times = []
        for at, stream, events in Selection(store, app, streams_of(store, app)).moments(0, MAX_TIME_MS, pytest.fail):
            found.setdefault((app, stream), []).extend((at, json.loads(bytes(event))) for event in events)
            times.append(at)
            between()
        assert times == sorted(times)
    return found


def with_each_fault(new_store, log, seed, fault):
    """Stores that are set to meet the fault at the first change of a run, at the second, and so on."""
    archive(clean := new_store(), log, random.Random(seed))
    assert held_events(clean.files()) == expected_events(log) != {}
    for change in range(2, clean.changes + 1):
        store = new_store()
        store.fault = (change, lambda half_done, store=store: fault(store, half_done))
        yield store


@pytest.mark.parametrize("seed", range(4))
def test_a_crash_at_any_change_leaves_each_event_once(new_store, seed):
    log, draw = random_log(seed), random.Random(seed)

    def crash(store, half_done):
        if draw.random() < 0.7:
            half_done()
        raise Crash

    for store in with_each_fault(new_store, log, seed, crash):
        with pytest.raises(Crash):
            archive(store, log, random.Random(seed))
        store.fault = (store.changes + draw.randint(1, 8), store.fault[1])
        with suppress(Crash):  # again, during the recovery
            archive(store, log, draw)
        store.fault = None
        archive(store, log, draw)
        assert held_events(store.files()) == read_back(store) == expected_events(log)
        assert not any(path.endswith(".draft") for path in store.files() if not path.startswith("archive."))


@pytest.mark.parametrize("seed", range(6, 8))
def test_a_failed_save_can_be_repeated(new_store, seed):
    log = random_log(seed)

    def fill_up(store, half_done):
        half_done()
        raise OSError(errno.ENOSPC, "No space left on device")

    for store in with_each_fault(new_store, log, seed, fill_up):
        archive(store, log, random.Random(seed))
        assert held_events(store.files()) == expected_events(log)


@pytest.mark.parametrize("seed", range(9, 15))
def test_an_archiver_that_stalls_where_nothing_locks_harms_no_successor(seed):
    log, draw = random_log(seed), random.Random(seed)

    def stall(store, half_done):
        archive(store, log[: draw.randint(1, len(log))], draw)

    for store in with_each_fault(WatchedBucket, log, seed, stall):
        archive(store, log, random.Random(seed))
        assert read_back(store) == expected_events(log)


@pytest.mark.parametrize("seed", range(15, 17))
def test_a_backup_taken_during_any_change_is_carried_on_without_gap_or_repeat(new_store, seed):
    log, draw, backups = random_log(seed), random.Random(seed), []

    def back_up(store, half_done):
        half_done()
        backups.append(WatchedBucket())
        copy_archive(store, backups[-1])
        raise Crash

    for store in with_each_fault(new_store, log, seed, back_up):
        with pytest.raises(Crash):
            archive(store, log, random.Random(seed))
        held_events(backups[-1].files())  # whole lines only
        copy_archive(backups[-1], restored := new_store())
        archive(restored, log, draw)
        assert held_events(restored.files()) == expected_events(log)


@pytest.mark.parametrize("seed", range(18, 21))
def test_the_archive_may_move_on_at_any_point_of_a_backup(new_store, seed):
    log, draw = random_log(seed), random.Random(seed)
    for change in itertools.count(1):
        archive(store := new_store(), log[:12], draw)
        backup = new_store()
        backup.fault = (change, lambda _, store=store: archive(store, log[:18], draw))
        copy_archive(store, backup)
        if backup.changes < change:
            break
        archive(backup, log, draw)
        assert held_events(backup.files()) == expected_events(log)


def test_an_interrupted_restore_is_unusable_until_it_is_repeated(new_store):
    log, draw = random_log(24), random.Random(24)
    archive(backup := new_store(), log[:12], draw)

    def crash(_):
        raise Crash

    for change in itertools.count(2):
        archive(store := new_store(), log[:18], draw)
        store.fault = (store.changes + change, crash)
        with suppress(Crash):
            copy_archive(backup, store)
            break
        with pytest.raises(Failure, match="has not finished"):
            archive(store, log, draw)
        copy_archive(backup, store)
        assert held_events(store.files()) == expected_events(log[:12])
        archive(store, log, draw)
        assert held_events(store.files()) == expected_events(log)
    assert change > 5


@pytest.mark.parametrize("seed", range(25, 35))
def test_a_reader_sees_each_surviving_event_once_while_files_are_joined_and_erased(new_store, seed):
    draw, ids = random.Random(seed), itertools.count()

    def envelope():
        events = [{"n": next(ids), "channel": draw.choice("ab")} for _ in range(3)]
        return Envelope([Slice("a", "events", None, None, json.dumps(events).encode())])

    log = [(1000 + place // 2, envelope()) for place in range(40)]
    archive(store := new_store(), log, draw)
    survivors = [pair for pair in expected_events(log)["a", "events"] if pair[1]["channel"] == "b"]

    def move_on():
        if len(log) < 60:
            log.append((1000 + len(log), draw.choices([envelope(), Erasure("a", "channel", "a")], [4, 1])[0]))
            archive(store, log, draw)

    seen = read_back(store, move_on)["a", "events"]
    assert [pair for pair in seen if pair[1]["channel"] == "b"][: len(survivors)] == survivors
    assert len({event["n"] for _, event in seen}) == len(seen)


def test_a_clock_that_stands_still_gives_bounded_blocks_and_the_same_ones_after_a_restart(new_store, monkeypatch):
    monkeypatch.setattr(writer, "FULL_MILLISECOND_BYTES", 200)
    log = [(1000, Envelope([Slice("a", "S", None, None, b'[{"n":%d}]' % n)])) for n in range(40)]
    archive(whole := new_store(), log, random.Random(1))
    restarted = new_store()
    for length in range(1, 41):
        archive(restarted, log[:length], random.Random(length))
    held = held_events(restarted.files())["a", "S"]
    assert held == held_events(whole.files())["a", "S"]
    assert [event["n"] for _, event in held] == list(range(40))
    assert held[-1][0] == 1007
