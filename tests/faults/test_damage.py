"""A damaged disk gives an error, never a wrong answer, and is replaced when it is next opened."""

import random

import pytest

from processors.runtime.disk import DamagedDisk, DiskMark, RocksDisk, open_database
from processors.state.store import Changes
from tests.chaos.faults import damage

_draw = random.Random(1)
VALUES = {b"k%04d" % number: _draw.randbytes(100) for number in range(2000)}
MARK = DiskMark("log", 1, 1)
READS = {
    "read": lambda disk: dict(zip(VALUES, disk.read(list(VALUES)), strict=True)),
    "keys": lambda disk: list(disk.keys(b"k")),
    "scan": lambda disk: dict(disk.scan(b"k", b"l")),
    "scan backwards": lambda disk: dict(disk.scan(b"k", b"l", backwards=True)),
    "get from a view": lambda disk: list(map(disk.view().get, VALUES)),
    "scan of a view": lambda disk: dict(disk.view().scan(b"k", b"l")),
}


def filled(path):
    database = open_database(path)
    RocksDisk(database).write(Changes(writes=dict(VALUES)), MARK)
    database.close()
    return path


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_damaged_block_is_an_error(tmp_path, read):
    (table,) = filled(tmp_path).glob("*.sst")
    with table.open("r+b") as file:
        file.seek(table.stat().st_size // 2)
        file.write(b"damage")
    disk = RocksDisk(open_database(tmp_path))
    disk.check()
    with pytest.raises(DamagedDisk, match="checksum"):
        read(disk)
    with pytest.raises(DamagedDisk):
        disk.check()


@pytest.mark.parametrize("seed", range(40))
def test_after_any_damage_a_disk_is_whole_or_empty_by_its_second_start(tmp_path, seed):
    draw = random.Random(seed)
    for path in filled(tmp_path).glob(draw.choice(["*.sst", "MANIFEST-*", "CURRENT", "OPTIONS-*", "*"])):
        damage(path, draw)

    def contents():
        database = open_database(tmp_path)
        try:
            disk = RocksDisk(database)
            return disk.mark, READS["scan"](disk)
        except DamagedDisk:
            return None
        finally:
            database.close()

    assert (contents() or contents()) in [(MARK, VALUES), (None, {})]
