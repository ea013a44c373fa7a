"""What an event does to a profile, and which models it triggers. Workers, backfills and training all use this."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from processors.scoring.incoming import head_of, impression_events, read_bid
from processors.scoring.program import compile_program
from processors.scoring.variables import compile_variables
from processors.scoring.windows import Profile, order_of
from schemas.activity import Head, read_head
from schemas.errors import Refusal
from schemas.events import Event
from schemas.limits import MAX_KEPT_CHARS
from schemas.scoring import Scoring

Values = dict[str, Any]


class Moment(NamedTuple):
    """An ordinary event, or one impression of a bid."""

    head: Head  # a bid without a user has the user ""
    variables: Values
    values: Values  # of variables and aggregates: after an ordinary event, but before a bid's request
    triggered: list[str]  # the active models whose triggers let them score here, `used` or not
    holding: set[str]  # the triggers whose expressions are true
    faults: list[str]  # of expressions that could not be evaluated


def trigger_key(name: str) -> str:
    """Unlike the name of any aggregate."""
    return f"trigger {name}"


def stateful(scoring: Scoring) -> dict[str, int]:
    """All that needs a slot in a profile, each with the time since when it has had its meaning."""
    return {name: each.since for name, each in scoring.aggregates.items() if each.keeps_state} | {
        trigger_key(name): each.since for name, each in scoring.triggers.items() if each.needs_change
    }


def inputs_of(names: list[str], values: Values) -> list[Any]:
    row = list(map(values.get, names))
    return [0 if value is None else value for value in row] if None in row else row


class Profiler:
    def __init__(self, scoring: Scoring, slots: Mapping[str, int]) -> None:
        """`slots` has a number above 0 for all that is `stateful`."""
        self.fields = scoring.fields
        self._extract = compile_variables(scoring.variables)
        self._program = compile_program(scoring, slots)
        self._edges = {name: slots[trigger_key(name)] for name, each in scoring.triggers.items() if each.needs_change}
        self._groups = {name: model.triggers for name, model in scoring.models.items() if model.active}
        self._kept_variables = {
            each.variable
            for each in scoring.aggregates.values()
            if each.type == "last" and each.variable and (each.dictionary is None or each.label is not None)
        }
        self.has_triggers = bool(scoring.triggers)
        self.has_edges = bool(self._edges)

    def read(self, event: Event, at_ms: int, *, is_bid: bool) -> tuple[Head, list[Values]]:
        """The variables of an ordinary event, or of each impression in a bid's log. Raises `Refusal`."""
        if is_bid:
            log = read_bid(event)
            head = head_of(log, at_ms)
            return head, self.impressions(log.request, head)
        head = read_head(event, self.fields, at_ms)
        return head, [self._extract(event, head.type)]

    def impressions(self, request: dict[str, Any], head: Head) -> list[Values]:
        return [self._extract(event, head.type) for event in impression_events(request, head, self.fields)]

    def count(
        self, profile: Profile, head: Head, events: list[Values], at_ms: int, slots: Container[int], *, is_bid: bool
    ) -> bool:
        """Add events to the aggregates in these slots, and say whether any took one. A `Refusal` changes nothing."""
        for name in self._kept_variables:
            for variables in events:
                if type(value := variables.get(name)) is str and len(value) > MAX_KEPT_CHARS:
                    raise Refusal(f"variable '{name}' has {len(value)} characters; a profile keeps {MAX_KEPT_CHARS}")
        order = order_of(head.time, at_ms, is_bid)
        counted = False
        for variables in events:
            counted |= self._program.update(profile, variables, head.type, head.time, at_ms, order, slots)
        return counted

    def moments(self, profile: Profile, head: Head, events: list[Values], *, is_bid: bool) -> list[Moment]:
        """Changes nothing."""
        recalled = self._program.recall(profile, head.user, head.time)
        spent = {name for name, slot in self._edges.items() if slot in profile}
        found = []
        for variables in events:
            values, faults = recalled | variables, list[str]()
            holding = self._program.judge(values, head.type, faults)
            firing = holding - spent
            triggered = [
                name
                for name, groups in self._groups.items()
                if (not any(map(firing.isdisjoint, groups)) if groups else is_bid)
            ]
            found.append(Moment(head, variables, values, triggered, holding, faults))
        return found

    def remember(self, profile: Profile, moments: list[Moment]) -> bool:
        """Keep the evaluation of the triggers that need a change, and say whether any has changed."""
        changed = False
        for name, slot in self._edges.items():
            if any(name in moment.holding for moment in moments) != (slot in profile):
                changed = True
                if profile.pop(slot, None) is None:
                    profile[slot] = True
        return changed

    def take(
        self,
        profile: Profile,
        head: Head,
        events: list[Values],
        at_ms: int,
        slots: Container[int],
        *,
        is_bid: bool,
        judged: bool = True,
    ) -> tuple[list[Moment], bool]:
        """Gives the moments, if they are to be `judged`, and whether the profile has changed."""
        moments = self.moments(profile, head, events, is_bid=True) if judged and is_bid else []
        counted = self.count(profile, head, events, at_ms, slots, is_bid=is_bid)
        if judged and not is_bid:
            moments = self.moments(profile, head, events, is_bid=False)
        return moments, (judged and self.remember(profile, moments)) or counted
