"""A worker gives back the room of deleted state, and of partitions that it no longer has."""

import asyncio
import random

from processors.runtime import disks
from processors.runtime.assignment import Report
from processors.runtime.disk import DiskMark
from processors.runtime.faust_hooks import App
from processors.runtime.feed import Feed
from processors.state.store import LOCAL, Changes
from schemas.limits import MIB

MARK = DiskMark("log", 7, 0)


def test_tidying(tmp_path, monkeypatch):
    monkeypatch.setattr(disks, "TIDY_EVERY_S", 0.05)
    monkeypatch.setattr(disks, "UNUSED_KEPT_S", 0.5)
    monkeypatch.setattr(disks, "COMPACTED_BYTES_PER_S", 1000 * MIB)
    noise = random.Random(1).randbytes

    def stored_bytes():
        return sum(file["size"] for file in store.open(0).live_files())

    async def scenario():
        found = disks.Disks(store, 4, "log")
        assert found.offsets() == {0: 7, 1: 7}
        assert stored_bytes() > MIB
        found.close_all_but({0})
        found.open(0).write(Changes((LOCAL + b"index",), {b"window": None}), MARK)
        tidying = asyncio.create_task(found.keep_tidy())
        async with asyncio.timeout(60):
            while stored_bytes() > MIB // 10 or store.partition_path(1).exists():
                assert not tidying.done()
                await asyncio.sleep(0.1)
        assert found.offsets() == {0: 7}
        assert found.open(0).read([b"kept"]) == [b"1"]
        found.close_all_but(set())

    (tmp_path / "state").mkdir()
    store = App("group", Feed(Report(0)), 4, tmp_path).Table("state").data
    earlier = disks.Disks(store, 4, "log")
    for number in (0, 1):
        earlier.open(number).write(
            Changes((), {b"window": noise(MIB), LOCAL + b"index": noise(MIB), b"kept": b"1"}), MARK
        )
    earlier.open(2).write(Changes(), DiskMark("another log", 9, 0))
    earlier.close_all_but(set())
    asyncio.run(scenario())
