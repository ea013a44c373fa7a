"""Turns a pattern's terms into rules."""

from math import isnan

from processors.expressions.tree import Expr
from processors.queries.patterns import rules, tree
from processors.queries.patterns.tags import TAGS, Filter, compile_test, compile_value, over_tags, tags_of
from processors.queries.patterns.waits import Rule, Tags, Waits
from schemas.limits import MAX_TIME_MS


def rules_of(root: tree.Term, filters: list[Filter]) -> list[Rule]:
    """By number. The first is above the whole pattern."""
    first = _Builder(filters).rule(root)
    if isinstance(first, rules.Followed):  # nothing will ever stop it, or ask whether it has ended
        for child in first.children:
            child.listed = False
    found: list[Rule] = [rules.Top(first, tags_of(root))]
    for number, rule in enumerate(found):
        rule.number = number
        found += rule.children
    return found


class _Builder:
    def __init__(self, filters: list[Filter]) -> None:
        self._filters = enumerate(filters)
        self._tags: list[str] = []  # so far

    def rule(self, term: tree.Term) -> Rule:
        earlier = self._tags[:]
        children = list(map(self.rule, term.children))
        if isinstance(term, tree.Every | tree.Repeat) and isinstance(children[0], rules.Atom):
            children[0].lasting = True
        match term:
            case tree.Atom():
                offer, own = next(self._filters)
                self._tags.append(term.tag or "")
                conditions = len(own.own.args + own.equalities + own.rest.args)
                return rules.Atom(offer, term.tag, compile_value(own.key(TAGS)), compile_test(own.rest), conditions)
            case tree.Interval():
                return rules.Timer(_deadline(term.duration, earlier))
            case tree.At():
                return rules.Timer(lambda waits, tags: term.schedule.after(waits.now_ms))
            case tree.Every() if term.distinct:
                key = Expr("group_key", tuple(over_tags(each, self._tags) for each in term.distinct))
                return rules.EveryDistinct(children[0], compile_value(key), term.memory)
            case tree.Repeat():
                return rules.Repeat(children, term.least, term.most, tags_of(term.children[0]))
            case tree.Guard():
                deadline = _deadline(term.within, earlier) if term.within else None
                condition = compile_test(over_tags(term.condition, self._tags)) if term.condition else None
                return rules.Guard(children[0], deadline, term.most, condition)
        kind: type[Rule] = getattr(rules, type(term).__name__)
        return kind(*children)


def _deadline(duration: tree.Duration, known: list[str]) -> rules.Deadline:
    period = duration.period
    if duration.times is None:
        return lambda waits, tags: period.after(waits.now_ms)
    times = compile_value(over_tags(duration.times, known))

    def computed(waits: Waits, tags: Tags) -> int | None:
        amount = waits.value(times, None, tags)
        if type(amount) not in (int, float) or isnan(amount):
            waits.reject("a timer was not set, as its period is not a number")
            return None
        return waits.now_ms + round(float(min(max(amount * period.ms, 1), MAX_TIME_MS)))

    return computed
