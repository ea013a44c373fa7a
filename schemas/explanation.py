"""How a statement runs, in words."""

from typing import Literal

import msgspec


class Step(msgspec.Struct, frozen=True):
    does: str
    keeps: str | None = None  # its state
    shuffle: bool = False  # whether its rows go through Kafka to the next stage


class Stage(msgspec.Struct, frozen=True):
    spread: bool  # whether it runs on all partitions, or on one
    steps: list[Step]


class Input(msgspec.Struct, frozen=True):
    stream: str
    key: str | None
    inserted_by: list[str]


class Explanation(msgspec.Struct, frozen=True):
    query: str
    time: Literal["arrival", "event"]
    reads: list[Input]
    stages: list[Stage]
    notes: list[str]  # why a step runs on one partition, and which key would spread it
