"""Data folders, which one process uses at a time."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from services.failure import Failure


@contextmanager
def exclusive_use(data_dir: Path, command: str) -> Iterator[None]:
    data_dir.mkdir(parents=True, exist_ok=True)
    with (data_dir / f"{command}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"{data_dir} is in use by another `headrace {command}`; choose another --data-dir") from None
        yield
