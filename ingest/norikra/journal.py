"""The lines that `logs` gives."""

import logging
import time
from collections import deque

_log = logging.getLogger(__name__)

_LINES = 1000
_LINE_CHARS = 1000


class Journal:
    """This gateway's own. Each line goes to its log as well."""

    def __init__(self) -> None:
        self.lines: deque[tuple[str, str, str]] = deque(maxlen=_LINES)

    def info(self, text: str) -> None:
        self._write("info", logging.INFO, text)

    def warn(self, text: str) -> None:
        self._write("warn", logging.WARNING, text)

    def _write(self, label: str, level: int, text: str) -> None:
        line = " ".join(text[:_LINE_CHARS].split())  # a caller's text must not forge further lines
        self.lines.append((time.strftime("%Y-%m-%d %H:%M:%S %z"), label, line))
        _log.log(level, "Norikra: %s", line)
