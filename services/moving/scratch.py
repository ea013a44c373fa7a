"""The RocksDB databases of a rebuild, which last only as long as it does."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from processors.runtime.disk import DiskMark, RocksDisk, open_database
from processors.state.store import LOCAL, Changes, Items

_NO_MARK = DiskMark("", 0, 0)


class ScratchDisk(RocksDisk):
    def save(self, changes: Changes) -> None:
        self.write(changes, _NO_MARK)

    def durable(self) -> Items:
        return self.scan(b"", LOCAL)


@contextmanager
def scratch_disks() -> Iterator[Callable[[], ScratchDisk]]:
    """Gives a function that makes an empty one."""
    with tempfile.TemporaryDirectory(prefix="headrace-rebuild-") as folder, ExitStack() as databases:
        names = map(str, count())
        yield lambda: ScratchDisk(databases.enter_context(closing(open_database(Path(folder, next(names))))))
