"""A model's training rows: what it would be given at each trigger, and what happened afterwards."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from processors.scoring.formulas import names_in
from processors.scoring.incoming import read_bid
from processors.scoring.offline import Replay, profiler_for
from processors.scoring.profiler import Values
from processors.scoring.program import derived_formulas
from processors.scoring.windows import Profile
from schemas.activity import BIDS_STREAM, Head, as_text
from schemas.errors import Refusal
from schemas.events import Event
from schemas.limits import MAX_IMPRESSIONS, MAX_TIME_MS
from schemas.scoring import Scoring, Window


class Example(NamedTuple):
    user: str
    time: int
    number: int  # of its event, in the order of arrival
    features: list[Any]


class Fact(NamedTuple):
    """An event that may count for a target."""

    user: str
    time: int
    number: int  # its event's, times MAX_IMPRESSIONS, plus its place in the request
    type: str
    variables: Values


class Trainer:
    """Goes through an app's history once, and then gives each user's examples their targets."""

    def __init__(self, scoring: Scoring, name: str, *, every_trigger: bool, start: int, trust_log: bool) -> None:
        if (model := scoring.models.get(name)) is None:
            raise Refusal(f"there is no model '{name}'; the models are: {', '.join(scoring.models) or 'none'}")
        if not model.active:
            raise Refusal(f"model '{name}' is not active, so it is not trained")
        if model.target is None:
            raise Refusal(f"model '{name}' has no target")
        self.inputs = model.inputs
        self.end = 0  # of the data, by the events' own time
        self._name, self._target = name, model.target
        self._every_trigger, self._start = every_trigger, start
        self._replay = Replay(scoring)
        self._met: set[str] = set()
        self._number = 0

        parts = _parts(scoring)
        # A logged value holds only if it was computed by today's definition. Variables follow from the request.
        self._logged_since = {
            each: max(scoring.aggregates[part].since for part in parts[each])
            for each in (model.inputs if trust_log else [])
            if each in parts
        }
        used = {
            part: replace(scoring.aggregates[part], window=Window()) for part in sorted(parts[model.target.aggregate])
        }
        self._profiler, self._slots = profiler_for(replace(scoring, aggregates=used, triggers={}, models={}))
        self._sources = [
            (None if each.event_type is None else as_text(each.event_type), each.variable)
            for each in used.values()
            if each.keeps_state
        ]
        if not self._sources:
            raise Refusal(f"the target '{model.target.aggregate}' of model '{name}' aggregates no events")

    def take(self, stream: str, event: Event, at_ms: int) -> tuple[list[Example], list[Fact]]:
        """An event of `activity` or `bids`, in the order of arrival. Raises `Refusal` as a worker would."""
        moments = self._replay.take(stream, event, at_ms)
        user, time, kind = moments[0].head
        self._number += 1
        self.end = max(self.end, min(time, at_ms))  # one wrong clock must not make open windows look complete
        examples, facts = list[Example](), list[Fact]()
        logged = read_bid(event).features if stream == BIDS_STREAM and self._logged_since else []
        for place, moment in enumerate(moments if user else []):
            if self._name in moment.triggered and time >= self._start and user not in self._met:
                features = self._replay.features(self._name, moment)
                if place < len(logged):
                    features = self._as_logged(features, logged[place], time)
                examples.append(Example(user, time, self._number, features))
                if not self._every_trigger:
                    self._met.add(user)
            variables = moment.variables
            names = [name for of_type, name in self._sources if of_type in (None, kind)]
            if any(name is None or name in variables for name in names):
                kept = {name: variables[name] for name in names if name in variables}
                facts.append(Fact(user, time, self._number * MAX_IMPRESSIONS + place, kind, kept))
        return examples, facts

    def _as_logged(self, features: list[Any], logged: Values, time: int) -> list[Any]:
        """A bid is priced before the user's latest events have all counted, so a replay may know more than it did."""
        return [
            logged[name]
            if time > self._logged_since.get(name, MAX_TIME_MS) and isinstance(logged.get(name), str | int | float)
            else value
            for name, value in zip(self.inputs, features, strict=True)
        ]

    def is_complete(self, example: Example) -> bool:
        """Whether the data covers its target's window. Ask once all events are taken."""
        return example.time + self._target.start + self._target.length <= self.end

    def targets(self, examples: list[Example], facts: list[Fact]) -> list[Any]:
        """For one user. Both lists are sorted by time and number."""
        target, order = self._target, [(fact.time, fact.number) for fact in facts]
        spans = []
        for _, time, number, _ in examples:
            opens = time + target.start
            after_trigger = (time, (number + 1) * MAX_IMPRESSIONS)
            first = bisect_left(order, max((opens, 0), after_trigger))
            spans.append((first, bisect_left(order, (opens + target.length, 0)) if target.length_exact else len(facts)))
        return list(self._over(spans, facts, examples[0].user, {}, range(0))) if spans else []

    def _over(
        self, spans: list[tuple[int, int]], facts: list[Fact], user: str, profile: Profile, counted: range
    ) -> Iterator[Any]:
        """What all the spans share is counted once, and then each half goes on, so long windows cost n log n."""
        shared, profile = range(spans[-1][0], spans[0][1]), dict(profile)
        for missing in [range(shared.start, counted.start), range(counted.stop, shared.stop)] if counted else [shared]:
            for _, time, number, kind, variables in facts[missing.start : missing.stop]:
                self._profiler.count(profile, Head(user, time, kind), [variables], number, self._slots, is_bid=False)
        if spans[0] == spans[-1]:
            (moment,) = self._profiler.moments(profile, Head(user, 0, ""), [{}], is_bid=False)
            yield from [moment.values[self._target.aggregate]] * len(spans)
        else:
            for half in (spans[: len(spans) // 2], spans[len(spans) // 2 :]):
                yield from self._over(half, facts, user, profile, shared)


def _parts(scoring: Scoring) -> dict[str, set[str]]:
    """Each aggregate, with all those that it is derived from."""
    parts = {name: {name} for name in scoring.aggregates}
    for name, formula in derived_formulas(scoring).items():
        parts[name] = parts[name].union(*(parts.get(used, ()) for used in names_in(formula)))
    return parts
