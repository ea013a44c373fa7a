"""`headrace send`: a file's events, in batches."""

import sys
import threading
from collections.abc import Iterator

from schemas.errors import Refusal
from schemas.events import read_event
from schemas.limits import MIB
from services.client import Client
from services.failure import Failure
from services.json_files import Numbered, display_name, json_values

_BATCH_EVENTS = 5000
_BATCH_BYTES = MIB


class Batches:
    """Reads one batch ahead on a thread, and hands over what it has. So a slow pipe's lines leave as they come."""

    def __init__(self, values: Iterator[Numbered]) -> None:
        self._changed = threading.Condition()
        self._batch: list[Numbered] = []
        self._bytes = 0
        self._ended = False
        self._error: Exception | None = None
        threading.Thread(target=self._read, args=[values], daemon=True).start()

    def __iter__(self) -> Iterator[list[Numbered]]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._ended or self._full(), timeout=0.1)
                batch, ended = self._batch, self._ended
                self._batch, self._bytes = [], 0
                self._changed.notify()
            if batch:
                yield batch
            if self._error is not None and ended:
                raise self._error
            if ended:
                return

    def _full(self) -> bool:
        return len(self._batch) >= _BATCH_EVENTS or self._bytes >= _BATCH_BYTES

    def _read(self, values: Iterator[Numbered]) -> None:
        try:
            for value in values:
                with self._changed:
                    self._batch.append(value)
                    self._bytes += len(value[1])
                    while self._full():
                        self._changed.notify()
                        self._changed.wait()
        except Exception as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()


def send_file(client: Client, stream: str, file: str) -> int:
    """The exit code is 1 if any event was rejected."""
    name = display_name(file)
    accepted = rejected = 0
    for batch in Batches(json_values(file)):
        try:
            faults = _send_batch(client, stream, batch)
        except Failure as failure:
            if not accepted:
                raise
            raise Failure(f"{failure}; {accepted} events before {name}:{batch[0][0]} were accepted") from None
        for line, fault in faults:
            print(f"{name}:{line}: {fault}", file=sys.stderr)
        accepted += len(batch) - len(faults)
        rejected += len(faults)
    print(f"{stream}: {accepted} accepted, {rejected} rejected")
    return 1 if rejected else 0


def _send_batch(client: Client, stream: str, batch: list[Numbered]) -> list[tuple[int, str]]:
    """Gives the line and cause of each rejection. A malformed line is kept back, as it would break the whole array."""
    faults, wellformed = [], []
    for line, text in batch:
        try:
            read_event(text)
        except Refusal as refusal:
            faults.append((line, str(refusal)))
        else:
            wellformed.append((line, text))
    if wellformed:
        receipt = client.send(stream, [text for _, text in wellformed])
        faults += [(wellformed[event.index][0], event.error) for event in receipt.rejected]
    return sorted(faults)
