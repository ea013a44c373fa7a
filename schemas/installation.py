"""The records of the installation topic, which remembers what Kafka's own settings cannot be trusted to."""

from typing import Literal

import msgspec


class Installation(msgspec.Struct, frozen=True):
    """The last record counts, but "founded" only if it is the first."""

    partitions: int
    phase: Literal["founded", "rebuilding", "rebuilt"]
    earlier_logs: list[str] = []  # the archive's names for the events topics that it was rebuilt from


INSTALLATION = msgspec.msgpack.Decoder(Installation)
