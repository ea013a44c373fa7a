"""Child processes that cannot outlive their parent."""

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
        env: Mapping[str, str] | None = None,
        output: IO[bytes] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self.process = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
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
