"""Runs the real commands, as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import requests

from tests.support import free_port, wait_until

CHECKOUT = Path(__file__).parents[2]
HEADRACE = (sys.executable, "-m", "services")
READY = r"Headrace is ready at (\S+)"
_MARK = "STARTED_BY_TEST"


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """The developer's own settings stay out, but for a Maven mirror."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("HEADRACE_") or name == "HEADRACE_MAVEN_REPOSITORY"
    }
    return inherited | {name: str(value) for name, value in settings.items()}


def headrace(
    *arguments: object, stdin: str = "", program: Sequence[object] = HEADRACE, cwd: Path = CHECKOUT, **settings: object
) -> subprocess.CompletedProcess[str]:
    command = [*map(str, program), *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment(settings), cwd=cwd, timeout=120
    )


def error_line(outcome: subprocess.CompletedProcess[str]) -> str:
    assert outcome.returncode != 0
    assert len(outcome.stderr.splitlines()) == 1, outcome.stderr
    return outcome.stderr


def json_lines(values: Sequence[object]) -> str:
    return "".join(json.dumps(value) + "\n" for value in values)


class Background:
    """A long-running command in a process group of its own, like a job in a terminal."""

    def __init__(
        self, *arguments: object, program: Sequence[object] = HEADRACE, cwd: Path = CHECKOUT, **settings: object
    ) -> None:
        # Descendants inherit the mark, so they can be found after they are orphaned.
        self._mark = os.urandom(8).hex()
        self.process = subprocess.Popen(
            [*map(str, program), *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment({**settings, _MARK: self._mark}),
            cwd=cwd,
            process_group=0,
        )
        self._lines: list[str] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        print(self.output)  # pytest shows it if the test has failed

    def _read(self) -> None:
        for line in self.process.stdout:
            self._lines.append(line)

    @property
    def output(self) -> str:
        return "".join(self._lines)

    def expect(self, pattern: str, timeout: float = 120) -> re.Match[str]:
        wait_until(lambda: not self._reader.is_alive() or re.search(pattern, self.output, re.MULTILINE), timeout)
        found = re.search(pattern, self.output, re.MULTILINE)
        assert found, f"it ended without printing {pattern}"
        return found

    def press_ctrl_c(self) -> int:
        os.killpg(self.process.pid, signal.SIGINT)
        return self.wait()

    def wait(self) -> int:
        code = self.process.wait(90)
        self._reader.join(10)
        return code

    def family(self) -> list[psutil.Process]:
        """Every live process that came from this one."""
        members = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == self._mark:
                    members.append(process)
        return members

    def members(self, argument: str) -> list[psutil.Process]:
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                found += [process] if argument in process.cmdline() else []
        return found


class Up(Background):
    """`headrace up` on a free port."""

    def __init__(self, data_dir: Path, *arguments: object, port: int | None = None, **options: Any) -> None:
        self.data_dir = data_dir
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._given_key = options.get("HEADRACE_ADMIN_KEY")
        super().__init__("up", "--data-dir", data_dir, "--port", self.port, *arguments, **options)

    @property
    def key(self) -> str:
        return self._given_key or self.expect(r"HEADRACE_ADMIN_KEY=(\S+)")[1]

    def client_settings(self) -> dict[str, str]:
        self.expect(READY)
        return {"HEADRACE_URL": self.url, "HEADRACE_KEY": self.key}

    def get(self, path: str, **parameters: object) -> Any:
        reply = requests.get(self.url + path, {"accessKey": self.key, **parameters}, timeout=30)
        reply.raise_for_status()
        return reply.json()

    def rows(self, query: str, **parameters: object) -> list[dict[str, Any]]:
        page = self.get(f"/v1/queries/{query}/results", limit=10_000, **parameters)
        return [result["row"] for result in page["rows"]]
