"""Reads the text files that users write."""

from pathlib import Path

from services.failure import Failure


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Failure(f"{file}:{line}: not UTF-8 text; save the file as UTF-8") from None
