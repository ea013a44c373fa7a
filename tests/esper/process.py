"""Esper as one long-lived process, which starts a fresh engine for each run."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from services.failure import Failure
from services.java import find_java
from services.kafka_jars import class_path, pinned_jars
from tests.esper.fields import infer_types

_SOURCE = Path(__file__).with_name("Runner.java")
_JVM_FLAGS = (
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Xmx512m",
    "-Duser.timezone=UTC",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",  # Esper's cglib defines classes by reflection
    "-Dorg.apache.commons.logging.Log=org.apache.commons.logging.impl.NoOpLog",
)
_NAMESPACES = {
    **dict.fromkeys(("unique", "firstunique", "groupwin", "lastevent", "firstevent", "size", "merge"), "std"),
    **dict.fromkeys(("sort", "rank", "time_order"), "ext"),
    **dict.fromkeys(("uni", "linest", "correl", "weighted_avg"), "stat"),
}
_QUOTED_OR_WINDOW = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|#\s*(\w+)(\s*\()?""")


class EsperUnavailable(Exception):
    """Maven does not serve Esper."""


class EsperRefused(Exception):
    """Esper does not accept a statement."""


class EsperFailed(Exception):
    """Esper threw an exception on an event or a timer."""


class Esper:
    def __enter__(self):
        try:
            jars = class_path("Esper", pinned_jars(_SOURCE.with_name("jars.txt")))
        except Failure as failure:
            if "cannot download" not in str(failure):
                raise
            raise EsperUnavailable(failure) from None
        java, libraries = find_java(), os.pathsep.join(map(str, jars))
        command = [java, *_JVM_FLAGS, "-cp", f"{_compiled(java, libraries)}{os.pathsep}{libraries}", "Runner"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def run(self, statements, types, events, start=0, until=None):
        """The rows of each statement. Types that are None are taken from the events."""
        request = {
            "statements": {name: _QUOTED_OR_WINDOW.sub(_esper_5_window, epl) for name, epl in statements.items()},
            "types": infer_types(events) if types is None else types,
            "events": events,
            "start": start,
            "until": until,
        }
        self._process.stdin.write(json.dumps(request, default=lambda kind: kind.__name__).encode() + b"\n")
        self._process.stdin.flush()
        reply = json.loads(self._process.stdout.readline())
        if "refused" in reply:
            raise EsperRefused(reply["refused"])
        if "failed" in reply:
            raise EsperFailed(reply["failed"])
        return {name: list(map(tuple, rows)) for name, rows in reply["rows"].items()}


def _esper_5_window(match):
    if not (name := match[1]):
        return match[0]
    return f".{_NAMESPACES.get(name.lower(), 'win')}:{name}{match[2] or '()'}"


def _compiled(java, libraries):
    cache = platformdirs.user_cache_path("headrace")
    classes = cache / f"esper-runner-{hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:16]}"
    if not classes.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            javac = java.resolve().with_name("javac")
            subprocess.run([javac, "--release", "17", "-cp", libraries, "-d", f"{scratch}/out", _SOURCE], check=True)
            with suppress(OSError):  # another test process was quicker
                Path(scratch, "out").rename(classes)
    return classes
