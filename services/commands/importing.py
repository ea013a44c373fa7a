"""`headrace import`: a PredictionIO export, or any file of its events, into one channel."""

import hashlib
import itertools
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from schemas.errors import Refusal
from schemas.limits import MAX_EVENT_BYTES
from services.commands.send import Batches
from services.failure import Failure
from services.files.json_files import Numbered, json_values
from services.files.source import display_name
from services.store_client import StoreClient

_PROGRESS_SECONDS = 2

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def import_path(client: StoreClient, app: str, channel: str | None, path: str) -> int:
    """The exit code is 1 if any line was rejected."""
    files = _files(path)
    client.import_events(app, channel, [])  # a wrong app, channel or key fails even if the files are empty
    counts: Counter[str] = Counter()
    report_at = time.monotonic()
    for number, file in enumerate(files, 1):
        name, positions = display_name(file), itertools.count()
        for batch in Batches(json_values(file)):
            events, faults = _with_ids(batch, Path(file).name.removesuffix(".gz"), positions)
            try:
                receipt = client.import_events(app, channel, [text for _, text in events])
            except Failure as failure:
                raise Failure(f"{failure}; stopped at {name}:{batch[0][0]}, and it is safe to run again") from None
            faults += [(events[event.index][0], event.error) for event in receipt.rejected]
            for line, fault in sorted(faults):
                print(f"{name}:{line}: {fault}", file=sys.stderr)
            counts.update(imported=receipt.imported, skipped=receipt.skipped, rejected=len(faults))
            if time.monotonic() >= report_at:
                print(f"File {number} of {len(files)}, line {batch[-1][0]}: {_summary(counts)}", file=sys.stderr)
                report_at = time.monotonic() + _PROGRESS_SECONDS
    print(f"{app}: {_summary(counts)}")
    return 1 if counts["rejected"] else 0


def _files(path: str) -> list[str]:
    """Spark's own files, such as _SUCCESS and the .crc checksums, are left out."""
    files = [path]
    if Path(path).is_dir():
        files = sorted(str(file) for file in Path(path).iterdir() if not file.name.startswith(("_", ".")))
    if not files:
        raise Failure(f"{path} holds no file of events")
    for file in files:
        if file.endswith(".parquet"):
            raise Failure(f"{file} is Parquet, which cannot be imported; export with --format json")
        if Path(file).is_dir():
            raise Failure(f"{file} is a folder within the folder; import each export by itself")
    return files


def _with_ids(
    batch: list[Numbered], file_name: str, positions: Iterator[int]
) -> tuple[list[Numbered], list[tuple[int, str]]]:
    """Gives the events, and the line and cause of each text that would break the whole request."""
    events, faults = [], []
    for (line, text), position in zip(batch, positions, strict=False):
        try:
            events.append((line, _with_id(text.strip(), file_name, position)))
        except Refusal as refusal:
            faults.append((line, str(refusal)))
    return events, faults


def _with_id(text: bytes, file_name: str, position: int) -> bytes:
    """A missing id derives from the event's place too, so that equal events are all stored, and each once."""
    if len(text) > MAX_EVENT_BYTES:
        raise Refusal(f"the event has {len(text)} bytes; the limit is {MAX_EVENT_BYTES}")
    try:
        fields = _decode_fields(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"the event is not a valid JSON object: {error}") from None
    if bytes(fields.get("eventId", b"null")) != b"null":
        return text
    digest = hashlib.sha256(b"%a %d %b" % (file_name, position, text))
    return msgspec.json.encode({**fields, "eventId": digest.hexdigest()[:32]})


def _summary(counts: Counter[str]) -> str:
    return f"{counts['imported']} imported, {counts['skipped']} already stored, {counts['rejected']} rejected"
