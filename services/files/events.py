"""A file's events, whatever its form."""

import sys
from collections.abc import Iterable

from schemas.errors import Refusal
from schemas.events import read_event
from services.files.json_files import Numbered
from services.files.options import Complain
from services.files.ordering import Chunks
from services.files.spool import chunked


class Complaints:
    """Reports what is passed over, and counts it for the exit code."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, message: str) -> None:
        self.count += 1
        print(message, file=sys.stderr)


def json_events(file: str, values: Iterable[Numbered], complain: Complain) -> Chunks:
    for chunk in chunked(values, lambda value: len(value[1])):
        events = []
        for line, text in chunk:
            try:
                events.append((line, read_event(text)))
            except Refusal as refusal:
                complain(f"{file}:{line}: {refusal}")
        yield events
