"""Follows the catalog's topic."""

import logging
from collections.abc import Callable
from contextlib import suppress

import msgspec
from confluent_kafka import Message

from ingest.tail import Tail
from schemas.catalog import ENTRY, Abandon, Change
from schemas.cluster import Cluster
from schemas.wire import unpack

_log = logging.getLogger(__name__)


class CatalogTail(Tail):
    """Hands each entry to `on_entry`."""

    def __init__(self, cluster: Cluster, on_entry: Callable[[Change | Abandon], None]) -> None:
        super().__init__(cluster, cluster.topics.catalog)
        self.prepare: Callable[[Change], None] | None = None
        self._on_entry = on_entry

    def _prepare_for(self, message: Message) -> None:
        if self.prepare and not message.error():
            with suppress(Exception):  # whoever uses the entry meets the same fault, and reports it
                if isinstance(entry := unpack(message.value() or b"", ENTRY), Change):
                    self.prepare(entry)

    def _read(self, message: Message) -> None:
        if (entry := entry_in(message)) is not None:
            self._on_entry(entry)


def entry_in(message: Message) -> Change | Abandon | None:
    try:
        return unpack(message.value() or b"", ENTRY)
    except msgspec.DecodeError as error:
        _log.error("Skipping record %s of the catalog: %s", message.offset(), error)
        return None
