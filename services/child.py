"""Child processes that cannot outlive their parent."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

# The guard leads the child's process group. Its input ends when the parent closes it or dies, even by SIGKILL.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")


class Child:
    """Runs in a process group of its own, so Ctrl-C reaches only the parent, which stops its children in order."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        settings: Mapping[str, str] = {},
        cwd: Path | None = None,
        stdout: IO[bytes] | int | None = None,
        stderr: IO[bytes] | int | None = None,
    ) -> None:
        """`settings` are added to the environment."""
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self.process = subprocess.Popen(
            command,
            env={**os.environ, **settings},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=self._guard.pid,
        )

    def stop(self, patience: float = 20) -> None:
        """Ask the process to end, and kill what is left of its group after `patience` seconds."""
        self.process.terminate()
        self.reap(patience)

    def reap(self, patience: float) -> None:
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
        finally:
            self._guard.communicate()
        self.process.wait()
