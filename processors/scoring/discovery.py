"""Proposes a variable for each scalar leaf in a sample of events."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from processors.scoring.incoming import single_impressions
from processors.scoring.paths.spelling import MAX_RULE_CHARS
from schemas.activity import BID_EVENT_TYPE, as_text
from schemas.discovery import Discovery, Proposal
from schemas.events import Event
from schemas.limits import DISCOVERED_ITEMS, MAX_IMPRESSIONS, MAX_KEY_BYTES, MAX_SCORING_ENTRIES
from schemas.scoring import Variable

MAX_LEAVES = 50_000  # that a survey follows; objects whose keys are ids have no end of them
_BID_LOG = {"key", "time", "event_type", "request", "reply"}
_EXAMPLES = 3
_EXAMPLE_CHARS = 40
_NAME_CHARS = 120

Steps = tuple[str | int, ...]


@dataclass(slots=True)
class _Leaf:
    holders: int = 0
    numerical: bool = True
    examples: list[Any] = field(default_factory=list)

    def note(self, value: Any) -> None:
        self.holders += 1
        self.numerical &= type(value) is int or type(value) is float
        if len(self.examples) < _EXAMPLES:
            if type(value) is str and len(value) > _EXAMPLE_CHARS:
                value = f"{value[:_EXAMPLE_CHARS]}..."
            if value not in self.examples:
                self.examples.append(value)


class Survey:
    def __init__(self, max_items: int) -> None:
        self.events: Counter[str | None] = Counter()  # by type; None for those that name none
        self.omissions: set[str] = set()
        self._max_items = max_items
        self._leaves: dict[tuple[str | None, Steps], _Leaf] = {}

    def take(self, event: Event, type_field: str) -> None:
        for part, event_type in _as_rules_see(event, type_field):
            self.add(part, event_type)

    def add(self, event: Event, event_type: str | None) -> None:
        self.events[event_type] += 1
        for steps, value in self._scalars(event, (), 0):
            if (leaf := self._leaves.get((event_type, steps))) is None:
                if len(self._leaves) >= MAX_LEAVES:
                    self.omissions.add(f"leaves after the first {MAX_LEAVES:,} were not looked at")
                    continue
                leaf = self._leaves[event_type, steps] = _Leaf()
            leaf.note(value)

    def proposals(self) -> list[Proposal]:
        """By type, and then in the order in which the sample first has them."""
        rules = {key: rule for key in self._leaves if len(rule := rule_for(key[1])) <= MAX_RULE_CHARS}
        if len(rules) < len(self._leaves):
            self._omit_long_rules()
        if len(rules) > MAX_SCORING_ENTRIES:
            self.omissions.add(f"an app has {MAX_SCORING_ENTRIES} variables, so the rarest leaves are left out")
        kept = set(sorted(rules, key=lambda key: -self._leaves[key].holders)[:MAX_SCORING_ENTRIES])
        proposals: dict[str, Proposal] = {}
        for key in sorted((key for key in rules if key in kept), key=lambda key: key[0] or ""):
            leaf, (event_type, steps) = self._leaves[key], key
            name = stem = _name(event_type, steps)
            number = 1
            while name in proposals:
                name = f"{stem}_{(number := number + 1)}"
            variable = Variable(
                path=rules[key], type="numerical" if leaf.numerical else "categorical", event_type=event_type
            )
            proposals[name] = Proposal(name, variable, leaf.holders, self.events[event_type], leaf.examples)
        return list(proposals.values())

    def _scalars(self, value: Any, steps: Steps, chars: int) -> Iterator[tuple[Steps, Any]]:
        if chars > MAX_RULE_CHARS:
            self._omit_long_rules()
        elif type(value) is dict:
            for name, member in value.items():
                yield from self._scalars(member, (*steps, name), chars + len(name))
        elif type(value) is list:
            if len(value) > self._max_items:
                self.omissions.add(f"only the first {self._max_items} items of an array have rules")
            for index, member in enumerate(value[: self._max_items]):
                yield from self._scalars(member, (*steps, index), chars)
        elif value is not None:
            yield steps, value

    def _omit_long_rules(self) -> None:
        self.omissions.add(f"rules of more than {MAX_RULE_CHARS} characters are left out")


def discovered(events: Iterable[Event], type_field: str) -> Discovery:
    survey = Survey(DISCOVERED_ITEMS)
    for event in events:
        survey.take(event, type_field)
    return Discovery(survey.proposals(), sorted(survey.omissions))


def _as_rules_see(event: Event, type_field: str) -> list[tuple[Event, str | None]]:
    """An ordinary event, or each impression of a bid request or of its log, with its type."""
    if event.keys() >= _BID_LOG and _is_bid_request(event["request"]):
        return [(part, _type_in(event, "event_type")) for part in single_impressions(event["request"])]
    if type_field not in event and _is_bid_request(event):
        return [(part, BID_EVENT_TYPE) for part in single_impressions(event)]
    return [(event, _type_in(event, type_field))]


def _is_bid_request(value: Any) -> bool:
    impressions = value.get("imp") if type(value) is dict and "id" in value else None
    return type(impressions) is list and 0 < len(impressions) <= MAX_IMPRESSIONS


def _type_in(event: Event, field: str) -> str | None:
    text = as_text(event[field]) if type(event.get(field)) in (str, int, float) else ""
    return text if 0 < len(text) <= MAX_KEY_BYTES else None


def rule_for(steps: Steps) -> str:
    return "$" + "".join(f".[{step if isinstance(step, int) else _quoted(step)}]" for step in steps)


def _quoted(name: str) -> str:
    escaped = json.dumps(name, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
    return f"'{escaped}'"


def _name(event_type: str | None, steps: Steps) -> str:
    """One that an EPL expression can use without quotes."""
    words = "_".join(map(str, ("any" if event_type is None else event_type, *steps)))
    name = re.sub(r"\W+", "_", words)[:_NAME_CHARS]
    return f"e{name}" if name[0].isdigit() else name
