"""The job that every side runs: its parameters, and its EPL."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tests.study_reference import QUERIES, SUMMARIES

COMMIT_MS = 100

_PRINTED = Path(__file__).parents[1] / "cases" / "transactions.json"


@dataclass(frozen=True)
class Job:
    origin: int  # when the queries start, and with them the output grid
    window_ms: int  # what the study's 30 minutes are scaled to
    every_ms: int | None  # the summaries' output interval; None leaves them unthrottled

    @property
    def c_window_ms(self):
        return 2 * self.window_ms

    def time_at(self, seconds):
        return self.origin + seconds * 1000

    def statements(self):
        printed = msgspec.json.decode(_PRINTED.read_bytes())["statements"]
        lengths = {"30": self.window_ms, "60": self.c_window_ms}
        scaled = {
            query: re.sub(r"(\d+) minutes", lambda match: f"{lengths[match[1]]} msec", printed[query])
            for query in QUERIES
        }
        if self.every_ms:
            for query in SUMMARIES:
                scaled[query] += f" output last every {self.every_ms} msec"
        return scaled
