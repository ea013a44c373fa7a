"""`headrace run` and `headrace archive replay` over an archive."""

import gzip
import random
import re

import pytest

from schemas.envelope import Erasure
from schemas.wire import pack
from services.archive.label import ensure_archive
from services.archive.layout import DAY_MS, Source
from services.archive.series_editor import FULL_OBJECT_BYTES
from services.archive.store import open_store
from services.archive.writer import PartitionWriter
from tests.archive.installation import envelope, numbers_in
from tests.archive.stores import WatchedBucket
from tests.commands.processes import error_line, headrace, json_lines
from tests.event_api.callers import Admin, at, event, event_path
from tests.support import wait_until

TIMES = sorted(random.Random(1).sample(range(2 * DAY_MS), 60))
LINES = [{"stream": "AAB"[n % 3], "at": ms, "event": {"n": n}} for n, ms in enumerate(TIMES)]
QUERIES = "@Name('a') select n, count(*) as c from A.win:time(3 hours); @Name('b') select n from B"


@pytest.fixture
def folder(tmp_path):
    ensure_archive(store := open_store(str(tmp_path / "archive")))
    for partition in range(4):
        writer = PartitionWriter(store, Source("0123456789ab", partition))
        for offset, line in enumerate(LINES[partition::4]):
            writer.take(2 * offset, line["at"], pack(envelope(line["event"], app="Shop", stream=line["stream"])))
            writer.take(2 * offset + 1, line["at"], pack(envelope({"n": -1}, app="shop", stream="A")))
        writer.save()
    return tmp_path / "archive"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "queries.epl").write_text(QUERIES)
    return lambda *arguments, **options: headrace("run", tmp_path / "queries.epl", *arguments, **options)


@pytest.mark.parametrize(
    ("place", "flags", "wanted"),
    [
        ("{}", ["--app", "Shop"], LINES),
        ("asyncwrapper::file://{}/Shop~1/", ["--from", TIMES[7], "--until", TIMES[50]], LINES),
        ("{}/Shop~1/A~1/1970-01-02", [], [line for line in LINES if line["stream"] == "A" and line["at"] >= DAY_MS]),
    ],
)
def test_run_gives_the_rows_of_one_sorted_file(run, folder, place, flags, wanted):
    outcome = run(place.format(folder), *flags)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert outcome.stdout == run("-", *flags, stdin=json_lines(wanted)).stdout != ""


def test_a_damaged_line_spoils_no_other_and_a_compressed_file_is_named(run, folder):
    clean = run(folder / "Shop~1").stdout
    file = next(folder.glob("Shop~1/A~1/*/*/*.txt"))
    first, *rest = file.read_bytes().splitlines()
    file.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([first, b"", b"\xff{", *rest, b'{"stream":"A","at":9']))
    outcome = run(folder / "Shop~1")
    assert (outcome.returncode, outcome.stdout) == (1, clean)
    assert str(file.parent) in error_line(outcome)
    file.with_suffix(".txt.gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()
    assert "is compressed" in error_line(run(folder / "Shop~1"))


def test_mistakes_are_named(run, folder, tmp_path):
    assert "--app" in error_line(run(folder))
    assert "holds: Shop, shop" in error_line(run(folder, "--app", "SHOP"))
    assert "not in an archive" in error_line(run(tmp_path))
    assert "not known" in error_line(headrace("up", "--data-dir", tmp_path, "--archive", "nowhere://x"))
    assert "BadZipFile" in error_line(run(f"zip://::file://{folder}/archive.json"))
    assert "inside" in error_line(headrace("archive", "backup", folder / "copy", "--archive", folder))
    assert "streams are: A" in error_line(headrace("archive", "replay", "--archive", folder / "shop", "--stream", "B"))
    (folder / "archive.json").write_text('{"format": 2}')
    assert "format 2" in error_line(run(folder / "shop"))


def test_replay_keeps_the_order_and_a_resumed_one_counts_once(stack, client, folder, tmp_path):
    app = client.pop("HEADRACE_APP")
    (tmp_path / "app.yaml").write_text(
        "queries: {a: insert into U select n from A, b: insert into U select n from B, all: select n from U}"
    )
    assert headrace("apply", tmp_path / "app.yaml", "--app", app, **client).returncode == 0
    replay = ["archive", "replay", "--archive", folder, "--app", "Shop", "--into", app]
    begun = headrace(*replay, "--until", TIMES[20], **client)  # ends between two batches, as an interruption does
    assert "Replayed 21 events" in begun.stdout
    ticket = re.search(r"--resume (\S+)", begun.stderr)[1]
    assert "Replayed 60 events" in headrace(*replay, "--resume", ticket, **client).stdout
    assert headrace(*replay, "--stream", "B", "--from", TIMES[53], "--until", TIMES[56], **client).returncode == 0
    wanted = [*range(60), 53, 56]
    wait_until(lambda: len(stack.rows("all", app=app)) >= len(wanted))
    assert [row["n"] for row in stack.rows("all", app=app)] == wanted


def test_up_archives_by_default_and_a_replay_into_the_same_app_is_archived_once_more(stack, client):
    folder, app = stack.data_dir / "archive", client["HEADRACE_APP"]
    assert headrace("send", "S", "-", stdin=json_lines([{"n": 1}, {"n": 2}]), **client).returncode == 0
    wait_until(lambda: numbers_in(folder, app) == [1, 2])
    wait_until(lambda: "Replayed 2" in headrace("archive", "replay", "--archive", folder, **client).stdout)
    wait_until(lambda: numbers_in(folder, app) == [1, 1, 2, 2])


def test_replay_restores_an_event_store_and_deleting_data_empties_the_archive(stack):
    folder, admin = stack.data_dir / "archive", Admin(stack.url, stack.key, "default")
    old, new = admin.new_app(channels=["web"]), admin.new_app(channels=["web"])
    old.batch([event("$set", f"u{n % 3}", properties={"n": n}, eventTime=at(n), eventId=f"e{n}") for n in range(9)])
    old.ok("DELETE", event_path("e8"))
    old.post(event("buy", "u9", eventTime=at(20), eventId="e7"))  # replaces an event of another entity
    old.post(event("view", eventTime=at(21)), channel="web")

    def archived(app):
        return sum(file.read_bytes().count(b"\n") for file in (folder / app.name).rglob("*.txt"))

    wait_until(lambda: archived(old) == 12)
    replay = ["archive", "replay", "--archive", folder, "--app", old.name, "--into", new.name]
    assert headrace(*replay, **stack.client_settings()).returncode == 0
    assert new.find() == old.find() and len(new.find()) == 8
    assert new.find(channel="web") == old.find(channel="web") != []
    assert new.ok("GET", "/v1/entities/user/u2")["properties"] == {"n": 5}

    settings = {"HEADRACE_URL": stack.url, "HEADRACE_ADMIN_KEY": stack.key}
    assert headrace("app", "channel-delete", old.name, "web", "-f", **settings).returncode == 0
    wait_until(lambda: archived(old) == 11)
    assert headrace("app", "delete", old.name, "-f", **settings).returncode == 0
    wait_until(lambda: not (folder / old.name).exists())
    assert archived(new) == 12


def test_an_object_store_gets_few_files_and_few_uploads():
    ensure_archive(store := WatchedBucket())
    writer = PartitionWriter(store, Source("0123456789ab", 0))
    for second in range(2000):
        writer.take(second, 1000 * second, pack(envelope({"text": "x" * 10_000})))
        writer.save()
    sizes = [len(content) for path, content in store.files().items() if path.endswith(".txt")]
    assert len(sizes) <= sum(sizes) // FULL_OBJECT_BYTES + 7
    assert store.bucket.uploaded < 15 * sum(sizes)
    writer.take(2000, 0, pack(Erasure("default", "app")))
    writer.save()
    assert len(store.files()) == 2  # the label and a checkpoint
