"""Makes the samples of this version's formats: `python -m tests.formats.make`."""

import gzip
import json
import shutil

import msgspec

from ingest.rejected.resends import _Entry
from ingest.results.cursor import Cursor
from schemas.catalog import Abandon
from schemas.installation import Installation
from schemas.topics import STATE_KEY
from schemas.wire import FORMAT, pack
from services.moving.export import EXPORT_FORMAT, Export, write_export
from tests.formats.story import live
from tests.formats.world import PARTITIONS, SAMPLES, Records, World
from tests.moving.in_memory import LOG, archive_of


def make(folder):
    (folder / "rocksdb").mkdir(parents=True)
    stopped, unbroken = World(PARTITIONS, folder=folder / "rocksdb"), World(PARTITIONS)
    later = live(stopped)
    stopped.flush()
    stopped.close()
    for diary in [*folder.glob("rocksdb/*/LO[CG]*"), *folder.glob("rocksdb/*/*.log")]:
        diary.unlink()

    changes = list(stopped.history.outcomes.values())
    records = Records(
        events=[node.events for node in stopped.nodes],
        shuffle=[node.shuffle for node in stopped.nodes],
        changelog=[{STATE_KEY + key: value for key, value in node.changelog.items()} for node in stopped.nodes],
        catalog=list(map(pack, [Abandon("abandoned"), *changes])),
        installation=[pack(Installation(PARTITIONS, "rebuilding")), pack(Installation(PARTITIONS, "rebuilt", [LOG]))],
        cursors={b"first": pack({"results": [3, 9]}), b"second": pack({"results": [5, 2]})},
        resends=[pack(_Entry([4, 7], {"an id": b"a digest"}))],
    )
    (folder / "topics.msgpack.gz").write_bytes(gzip.compress(msgspec.msgpack.encode(records), mtime=0))
    archive_of(stopped, folder / "archive")
    write_export(Export(EXPORT_FORMAT, PARTITIONS, [LOG], changes), folder / "catalog.json")

    # The right results are those of partitions that never stopped, and so never read a stored format back.
    live(unbroken)
    unbroken.results.clear()
    facts = {
        "now": stopped.now,
        "state_ids": stopped.state_ids(),
        "result_cursor": Cursor.on("results", 7, [3, 9]).text(),
        "later": later,
        "outcome": unbroken.go_on(later),
    }
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(facts).encode(), mtime=0))


if __name__ == "__main__":
    target = SAMPLES / f"format-{FORMAT[0]}"
    shutil.rmtree(target, ignore_errors=True)
    make(target)
    print(f"Made {target}")
