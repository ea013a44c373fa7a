"""Profiles in memory, driven event by event with the workers' own code."""

from typing import Any

from processors.scoring.profiler import Moment, Profiler, inputs_of, stateful
from processors.scoring.windows import Profile
from schemas.activity import BIDS_STREAM
from schemas.events import Event
from schemas.scoring import Scoring

__all__ = ["Moment", "Replay"]


class Replay:
    def __init__(self, scoring: Scoring) -> None:
        """Every aggregate counts every event that is taken, whatever its `since`."""
        self._scoring = scoring
        self._profiler, self._slots = profiler_for(scoring)
        self._profiles: dict[str, Profile] = {}

    def take(self, stream: str, event: Event, at_ms: int) -> list[Moment]:
        """Take an event of `activity` or `bids`, in the order of arrival. A `Refusal` leaves everything as it was."""
        profiler, is_bid = self._profiler, stream == BIDS_STREAM
        head, events = profiler.read(event, at_ms, is_bid=is_bid)
        profile = self._profiles.get(head.user, {})
        moments, changed = profiler.take(profile, head, events, at_ms, self._slots, is_bid=is_bid)
        if changed and head.user:
            self._profiles[head.user] = profile
        return moments

    def features(self, model: str, moment: Moment) -> list[Any]:
        """The row that the model is given."""
        return inputs_of(self._scoring.models[model].inputs, moment.values)


def profiler_for(scoring: Scoring) -> tuple[Profiler, range]:
    slots = {name: slot for slot, name in enumerate(stateful(scoring), 1)}
    return Profiler(scoring, slots), range(1, len(slots) + 1)
