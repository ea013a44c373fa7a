"""`headrace send`: a file's events, in batches."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import msgspec

from schemas.catalog import Stream
from schemas.errors import QueryError, Refusal
from schemas.events import Event, read_event
from schemas.limits import MIB
from services.client import Client, Refused
from services.failure import Failure
from services.files.events import Complaints, json_events
from services.files.json_files import Numbered, values_in
from services.files.options import Options, spelled_like
from services.files.ordering import in_time_order
from services.files.source import Source, open_source
from services.files.table_files import Table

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


def send_file(client: Client, stream: str, file: str, options: Options) -> int:
    """The exit code is 1 if any event was rejected."""
    accepted, complain = 0, Complaints()
    with open_source(file, options.encoding, progress=True) as source:
        if source.is_table() or options.time_field:
            options = _with_known_fields(options, client, stream)
        for batch in Batches(_texts(source, options, complain)):
            try:
                faults = _send_batch(client, stream, batch)
            except Failure as failure:
                if not accepted:
                    raise
                place = f"{source.name}:{batch[0][0]}"
                raise Failure(f"{failure}; {accepted} events before {place} were accepted") from None
            for line, fault in faults:
                complain(f"{source.name}:{line}: {fault}")
            accepted += len(batch) - len(faults)
    print(f"{stream}: {accepted} accepted, {complain.count} rejected")
    return 1 if complain.count else 0


def _with_known_fields(options: Options, client: Client, stream: str) -> Options:
    """The fields that the stream declares and its queries read, as far as the key may see them."""
    from processors.queries.needs import Needs  # slow to import
    from processors.queries.parser import parse

    names, texts, time_field = set[str](), set[str](), options.time_field
    with suppress(Refused):
        declared = client.streams().get(stream, Stream())
        names.update(declared.fields, filter(None, [declared.key, declared.time]))
        texts.update(name for name, kind in declared.fields.items() if kind == "string")
        if time_field and not spelled_like(time_field, [declared.time or ""]):
            followed = f"its field '{declared.time}'" if declared.time else "the time of arrival"
            print(f"{stream} runs on {followed}; declare `time: {time_field}` to change that", file=sys.stderr)
        time_field = time_field or declared.time
        for epl in client.queries().values():
            with suppress(QueryError):  # it calls a function that only the server has
                if stream in epl and stream in (needs := Needs([parse(epl)])).streams:
                    names |= needs.names
    return replace(options, time_field=time_field, known_names=frozenset(names), known_texts=frozenset(texts))


def _texts(source: Source, options: Options, complain: Complaints) -> Iterator[Numbered]:
    if source.is_table():
        chunks = Table(source, options, complain).events()
    elif options.time_field:
        chunks = json_events(source.name, values_in(source), complain)
    else:
        return values_in(source)
    events: Iterable[tuple[int, Event]] = (entry for chunk in chunks for entry in chunk)
    if options.time_field:
        events = ((line, event) for _, line, event in in_time_order(source, chunks, options, complain, rewrite=True))
    return ((line, msgspec.json.encode(event)) for line, event in events)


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
