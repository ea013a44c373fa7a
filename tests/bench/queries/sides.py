"""The workers that run a job. A peer's class only has to give its command line."""

import json
import subprocess
import venv
from pathlib import Path

from tests.bench import headrace_side
from tests.bench.job import COMMIT_MS
from tests.bench.peers import OnEnvelopes, Peer
from tests.bench.queries.jobs import QUERY, Sliding
from tests.bench.report import BUILD, BenchmarkFailure, say
from tests.bench.side import OneStage

_REQUIREMENTS = Path(__file__).with_name("quix-requirements.txt")
_ENVIRONMENT = BUILD / "quix"


class _OfJob(OneStage):
    def __init__(self, name, broker, job, folder):
        super().__init__(name, broker, job, folder)
        self.queries = list(job.statements())
        self.keys = job.keys()

    @staticmethod
    def install():
        """Builds or fetches what the worker needs, before anything is measured."""


class Headrace(_OfJob, headrace_side.Headrace):
    form = "envelopes"
    commit_ms = COMMIT_MS


class Quix(_OfJob, Peer):
    form = "events"

    @property
    def commit_ms(self):
        """It caches state between checkpoints, so long ones help; but its sliding windows search that cache."""
        return COMMIT_MS if isinstance(self.job, Sliding) else 1000

    @staticmethod
    def install():
        installed = _ENVIRONMENT / _REQUIREMENTS.name
        if installed.exists() and installed.read_text() == _REQUIREMENTS.read_text():
            return
        say("installing Quix Streams in build/quix")
        venv.create(_ENVIRONMENT, clear=True, with_pip=True)
        command = [_ENVIRONMENT / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "-r", _REQUIREMENTS]
        if subprocess.run(command).returncode:
            raise BenchmarkFailure("Quix Streams could not be installed; choose other --sides")
        installed.write_text(_REQUIREMENTS.read_text())

    def prepare(self):
        self.broker.create([self.events_topic, self.results_topic(QUERY)])
        settings = {
            "name": self.name,
            "bootstrap": self.broker.bootstrap,
            "folder": str(self.folder),
            "commit_ms": self.commit_ms,
            "input": self.events_topic,
            "output": self.results_topic(QUERY),
            "envelopes": self.form == "envelopes",
            "job": type(self.job).__name__,
            "size": self.job.size,
        }
        return [_ENVIRONMENT / "bin/python", Path(__file__).with_name("quix_app.py"), json.dumps(settings)]


class QuixOnEnvelopes(OnEnvelopes, Quix):
    form = "envelopes"
