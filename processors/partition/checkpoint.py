"""Where a partition stands, and what it commits."""

from dataclasses import dataclass

import msgspec

from processors.effects import Effects
from processors.entities.stores import StoresMark
from processors.partition.engine import EngineMark
from processors.scoring.desk import DeskMark
from processors.state.store import Changes

CHECKPOINT = b"checkpoint"


class Checkpoint(msgspec.Struct, array_like=True):
    """Its format version stands for that of the whole state."""

    partitions: int
    engine: EngineMark
    catalog_version: int = 0
    events_offset: int = 0  # the next to read
    shuffle_offset: int = 0
    changing: str | None = None  # the proposal whose barrier is being passed
    stores: StoresMark = msgspec.field(default_factory=StoresMark)
    scoring: DeskMark = msgspec.field(default_factory=DeskMark)


CHECKPOINT_DECODER = msgspec.msgpack.Decoder(Checkpoint)


@dataclass(frozen=True)
class Commit:
    effects: Effects
    changes: Changes
    events_offset: int
    shuffle_offset: int
