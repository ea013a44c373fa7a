"""Reads and writes the installation topic. Everything here blocks."""

from contextlib import suppress

import msgspec

from schemas.cluster import Cluster
from schemas.errors import Refusal
from schemas.installation import INSTALLATION, Installation
from schemas.wire import pack, unpack
from services.kafka_reader import Reader
from services.kafka_writer import append_records


def read_installation(cluster: Cluster) -> Installation | None:
    current = None
    with Reader(cluster) as reader:
        for message in reader.records(cluster.topics.installation):
            with suppress(msgspec.DecodeError):
                record = unpack(message.value() or b"", INSTALLATION)
                if current is None or record.phase != "founded":
                    current = record
    return current


def require_complete(cluster: Cluster, installation: Installation) -> None:
    if installation.phase == "rebuilding":
        raise Refusal(
            f"a `headrace rebuild` or `move` into the prefix {cluster.topics.prefix} has not finished. "
            "Wait for it, or run it again"
        )


def record_installation(cluster: Cluster, record: Installation) -> int:
    """Gives the broker's time."""
    return append_records(cluster, cluster.topics.installation, [pack(record)])
