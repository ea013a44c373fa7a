"""What the worker asks of Faust's consumer, and what it gets back."""

from dataclasses import dataclass, field
from typing import Protocol

from faust.types import TP

from processors.runtime.assignment import Report, Share


class FetchedRecord(Protocol):
    @property
    def offset(self) -> int: ...

    @property
    def timestamp(self) -> int: ...

    @property
    def value(self) -> bytes | None: ...


@dataclass(frozen=True)
class Batch:
    """All the committed records of a partition from `start` up to the last of them.

    Faust drops messages around a rebalance, and offsets have gaps anyway, so only `start` can show a loss.
    """

    source: TP
    start: int
    records: list[FetchedRecord]


@dataclass
class Feed:
    """Written by the worker and read by the consumer's thread, each time in one atomic operation."""

    report: Report  # for the next rebalance
    share: Share = field(default_factory=Share)  # from the last; the consumer's thread writes this one
    wanted: set[TP] = field(default_factory=set)
    seeks: dict[TP, int] = field(default_factory=dict)
