"""Keeps the processes of `headrace up` running."""

import signal
import sys
import time
from collections.abc import Iterable, Mapping
from types import FrameType

from services.child import Child

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 15
_HEALTHY_SECONDS = 30  # a process that lasted this long starts its back-off afresh
_PATIENCE = 20


def headrace_command(name: str, flags: Iterable[tuple[str, object]] = ()) -> list[str]:
    # -P keeps a `services` or `schemas` folder in the working directory from hiding ours.
    return [sys.executable, "-P", "-m", "services", name, *(f"--{flag}={value}" for flag, value in flags)]


def interrupt_once_on_signals() -> None:
    """Make Ctrl-C or SIGTERM raise KeyboardInterrupt. Repeats are dropped, so that the clean-up can finish."""
    interrupted = False

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)


class Supervised:
    def __init__(self, name: str, command: list[str], settings: Mapping[str, str] = {}) -> None:
        self.name = name
        self.early_exits = 0  # in a row
        self._command = command
        self._settings = settings
        self._child: Child | None = None
        self._start_at = 0.0

    def tend(self) -> None:
        """Start the process if it is due, or notice that it has ended. Never blocks."""
        now = time.monotonic()
        if self._child is None:
            if now >= self._start_at:
                self._child = Child(self._command, settings=self._settings)
                self._start_at = now
        elif (code := self._child.process.poll()) is not None:
            self._child.reap(0)
            self._child = None
            self.early_exits = self.early_exits + 1 if now - self._start_at < _HEALTHY_SECONDS else 0
            delay = min(_FIRST_DELAY * 2 ** min(self.early_exits, 10), _LONGEST_DELAY)
            self._start_at = now + delay
            ending = f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"
            print(f"{self.name} {ending}; restarting it in {delay:g} s", file=sys.stderr)

    @staticmethod
    def stop_together(processes: Iterable["Supervised"]) -> None:
        """All at once, so that workers do not hand their partitions to each other on the way out."""
        children = [process._child for process in processes if process._child is not None]
        for child in children:
            child.process.terminate()
        deadline = time.monotonic() + _PATIENCE
        for child in children:
            child.reap(max(0, deadline - time.monotonic()))
