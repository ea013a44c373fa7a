"""A catalog export: every accepted change, since a query sees only the events that follow its registration."""

import codecs
import logging
import os
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingest.tail import unknown_format
from schemas.catalog import Change, History
from schemas.cluster import Cluster
from schemas.errors import UnknownFormat
from services.archive.group import log_id
from services.catalog_tail import entry_in
from services.failure import Failure
from services.installation import read_installation, require_complete
from services.kafka_admin import existing_topics
from services.kafka_reader import Reader

_log = logging.getLogger(__name__)

EXPORT_FORMAT = 1


class _Version(msgspec.Struct):
    format: int


class Export(msgspec.Struct, frozen=True):
    format: int
    partitions: int
    logs: list[str]  # the archive's names for the installation's events topics, of which the last is the present one
    changes: list[Change]

    def history(self) -> History:
        history = History()
        for change in self.changes:
            history.append(change)
        return history


def take_export(cluster: Cluster) -> Export:
    """It changes nothing, and works whatever has been done to the partition counts."""
    topics = cluster.topics
    installation = read_installation(cluster) if topics.installation in existing_topics(cluster) else None
    if installation is None:
        raise Failure(f"Kafka at {cluster.bootstrap} has no installation with the prefix {topics.prefix}")
    require_complete(cluster, installation)
    history = History()
    with Reader(cluster) as reader:
        for message in reader.records(topics.catalog):
            if failure := unknown_format(message):
                raise failure
            if (entry := entry_in(message)) is not None:
                history.append(entry)
    # The one secret that the catalog holds in the clear. A gateway makes a new one.
    changes = [replace(change, worker_secret=None) for change in history.outcomes.values() if change]
    logs = [*installation.earlier_logs, log_id(cluster.admin(_log), topics.events)]
    return Export(EXPORT_FORMAT, installation.partitions, logs, changes)


def write_export(export: Export, path: Path) -> None:
    """Only its owner can read the file, and an earlier one stays whole until it is replaced."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(export), indent=1) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def read_export(path: Path) -> Export:
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        if (found := msgspec.json.decode(text, type=_Version).format) != EXPORT_FORMAT:
            raise UnknownFormat(f"{path} has format {found}, which this Headrace cannot read")
        export = msgspec.json.decode(text, type=Export)
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not a catalog export: {error}") from None
    if (version := export.history().current.version) != len(export.changes):
        raise Failure(f"{path} is damaged: the change that follows version {version} is missing")
    return export
