"""`make run`: starts `headrace up`, and runs the transaction study on it with simulated traffic and short windows."""

import io
import itertools
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial
from pathlib import Path

import msgspec

from services.admin_key import ADMIN_KEY_SETTING
from services.child import Child
from services.cli import exit_after
from services.client import Client
from services.commands.apply import apply_manifest
from services.console import CONSOLE_PATH
from services.demo_view import StudyView
from services.failure import Failure
from services.manifest import parse_manifest
from services.simulator import STREAMS, study_events
from services.supervisor import headrace_command, interrupt_once_on_signals
from services.text_files import read_text

_RATE = 150
_LOSS = (0.002, 0.005, 0.02)  # about one alarm a second
_SHORT_WINDOWS = {"30 minutes": "10 seconds", "60 minutes": "20 seconds"}
_FEED_SECONDS = 0.1
_REPORT_SECONDS = 3
_REPORTS_PER_HINT = 10


def run_demo(study_file: Path) -> int:
    text = read_text(study_file)
    for printed, short in _SHORT_WINDOWS.items():
        text = text.replace(printed, short)
    study = parse_manifest(text, str(study_file))

    interrupt_once_on_signals()
    with suppress(KeyboardInterrupt), _headrace_up() as up:
        announced = _announcements(up)
        if announced is None:
            return up.wait() or 1  # it has said why
        url, key = announced
        connect = partial(Client, url, key, app=None, retry_seconds=120)
        for step in apply_manifest(connect(), study, dry_run=False, prune=False, reset=False):
            print(step)
        print(f"\nSending {_RATE} events a second. Windows are 10 and 20 seconds, so alarms begin after 10.")

        view = StudyView()
        failures: list[Failure] = []
        _in_background(partial(_feed, connect()), failures)
        for query in view.queries:
            _in_background(partial(view.watch, query, connect().follow(query, from_start=False)), failures)
        for count in itertools.count():
            if count % _REPORTS_PER_HINT == 0:
                print(_hint(url, key), flush=True)
            time.sleep(_REPORT_SECONDS)
            if up.poll() is not None:
                raise Failure("`headrace up` has ended")
            while failures:  # such as a query that the user has deleted; the rest goes on
                print(failures.pop(), file=sys.stderr)
            print(view.report(), flush=True)
    return 0


@contextmanager
def _headrace_up() -> Iterator[subprocess.Popen[bytes]]:
    """On data of its own, which is removed afterwards. Other HEADRACE_ settings apply as usual."""
    Path("build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="demo-", dir="build") as data_dir:
        up = Child(headrace_command("up", [("data-dir", data_dir)]), stdout=subprocess.PIPE)
        try:
            yield up.process
        finally:
            with redirect_stderr(io.StringIO()):  # the feed and the watchers would report losing the gateway
                up.stop(patience=90)


def _announcements(up: subprocess.Popen[bytes]) -> tuple[str, str] | None:
    """Relay the start-up messages, and give the URL and key in them."""
    assert up.stdout is not None
    key = os.environ.get(ADMIN_KEY_SETTING, "")
    for line in map(os.fsdecode, up.stdout):
        print(line, end="", flush=True)
        if made := re.search(rf"{ADMIN_KEY_SETTING}=(\S+)", line):
            key = made[1]
        if ready := re.search(r"is ready at (\S+)", line):
            return ready[1], key
    return None


def _hint(url: str, key: str) -> str:
    # A key that the user set is not ours to print.
    credential = f"${ADMIN_KEY_SETTING}" if os.environ.get(ADMIN_KEY_SETTING) else key
    address = shlex.quote(f"{url}/v1/queries/combined/results?limit=3")
    curl = f'curl -H "Authorization: Bearer {credential}" {address}'
    console = url + CONSOLE_PATH + ("" if os.environ.get(ADMIN_KEY_SETTING) else f"#queries?name=totals&key={key}")
    return f"\nWatch it in the console: {console}\nCtrl-C stops everything. Try this in another terminal:\n{curl}"


def _in_background(work: Callable[[], None], failures: list[Failure]) -> None:
    def run() -> None:
        try:
            work()
        except Failure as failure:
            failures.append(failure)

    threading.Thread(target=run, daemon=True).start()


def _feed(client: Client) -> None:
    """Send each event when its time has come."""
    start_ms = time.time_ns() // 1_000_000
    batches: dict[str, list[bytes]] = {stream: [] for stream in STREAMS}
    simulated_ms = start_ms
    for at, stream, event in study_events(start_ms, _RATE, start_ms=start_ms, loss=_LOSS):
        while at > simulated_ms:
            for name, batch in batches.items():
                if batch:
                    client.send(name, batch)
                    batch.clear()
            # Simulated time never races to catch up, as it would have to after a laptop's sleep.
            simulated_ms += int(_FEED_SECONDS * 1000)
            time.sleep(_FEED_SECONDS - time.monotonic() % _FEED_SECONDS)
        batches[stream].append(msgspec.json.encode(event))


if __name__ == "__main__":
    exit_after(lambda: run_demo(Path(sys.argv[1])))
