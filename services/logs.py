"""A role's log on stderr: our own notices and the libraries' warnings, as text or as JSON lines."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Literal

LogFormat = Literal["text", "json"]

# A placeholder of a message, and the word before it if that makes it a field, as in "partition %d" or "app '%s'".
_PLACEHOLDER = re.compile(r"%%|(?:\b(partition|app|query|stream|model) '?)?(%)")


def start_logging(role: str, log_format: LogFormat) -> None:
    handler = logging.StreamHandler()
    as_text = logging.Formatter(f"%(asctime)s {role}[%(process)d] %(levelname)s %(message)s")
    handler.setFormatter(JsonLines(role) if log_format == "json" else as_text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for package in ("ingest", "processors", "services"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("aiohttp.server").addFilter(_quotes_no_request)


class JsonLines(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        words = [word for word, is_placeholder in _PLACEHOLDER.findall(str(record.msg)) if is_placeholder]
        line |= {word: value for word, value in zip(words, record.args or (), strict=False) if word}
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _quotes_no_request(record: logging.LogRecord) -> bool:
    """The complaint about a request that is not HTTP repeats the offending line, which may hold a key."""
    from aiohttp.http import HttpProcessingError

    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
