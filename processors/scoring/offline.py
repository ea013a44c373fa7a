"""Profiles in memory, driven event by event with the workers' own code."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from schemas.activity import Head
from schemas.events import Event
from schemas.scoring import Scoring


class Moment(NamedTuple):
    """An ordinary event, or one impression of a bid."""

    head: Head  # a bid without a user has the user ""
    variables: dict[str, Any]
    values: dict[str, Any]  # of variables and aggregates: after an ordinary event, but before a bid's request
    triggered: list[str]  # the active models whose triggers let them score here, `used` or not


class Replay:
    def __init__(self, scoring: Scoring) -> None:
        """Every aggregate counts every event that is taken, whatever its `since`."""

    def take(self, stream: str, event: Event, at_ms: int) -> list[Moment]:
        """Take an event of `activity` or `bids`, in the order of arrival. A `Refusal` leaves everything as it was."""
        raise NotImplementedError

    def features(self, model: str, moment: Moment) -> list[Any]:
        """The row that the model is given."""
        raise NotImplementedError

    def target(self, aggregate: str, events: Iterable[tuple[Head, dict[str, Any]]]) -> Any:
        """An aggregate over just these events, each a moment's head and variables, whatever its window."""
        raise NotImplementedError
