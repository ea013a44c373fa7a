"""How an installation is doing: what a worker tells a gateway, and what the gateway makes of it."""

from typing import Literal

import msgspec

from schemas.suspension import Suspension

STATUS_PATH = "/internal/status"


class Lag(msgspec.Struct, frozen=True):
    """What a partition has not committed yet. A figure that nobody knows is null."""

    records: int | None = None
    events: int | None = None  # an estimate
    seconds: float | None = None  # the age of the oldest


class QueryShare(msgspec.Struct, frozen=True):
    """A query's share of one worker. Rows and CPU count from the worker's start."""

    app: str
    query: str
    rows: int
    cpu_seconds: float
    state_bytes: int


class WorkerReport(msgspec.Struct, frozen=True):
    ready: bool
    partitions: dict[str, list[int]]  # as its /readyz lists them
    lags: dict[int, Lag]
    queries: list[QueryShare]


class WorkerStatus(msgspec.Struct, frozen=True):
    url: str
    state: Literal["ready", "not ready", "unreachable"]
    partitions: list[int]
    standbys: list[int]


class PartitionStatus(msgspec.Struct, frozen=True):
    partition: int
    state: Literal["serving", "restoring", "unserved"]
    worker: str | None
    lag: Lag


class QueryStatus(msgspec.Struct, frozen=True):
    """Its figures are summed over the workers that answered."""

    app: str
    query: str
    suspension: Suspension | None
    rows: int
    cpu_seconds: float
    state_bytes: int


class Overview(msgspec.Struct, frozen=True):
    workers: list[WorkerStatus]
    partitions: list[PartitionStatus]
    queries: list[QueryStatus]
