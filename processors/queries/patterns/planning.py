"""Plans the operators that find a source's matches."""

import dataclasses
from typing import Any

from processors.expressions.tree import Expr, all_of, field
from processors.queries.patterns import tree
from processors.queries.patterns.automaton import Automaton
from processors.queries.patterns.building import rules_of
from processors.queries.patterns.deadlines import DeadlineNode
from processors.queries.patterns.matching import PatternNode
from processors.queries.patterns.offers import Offer, plan_offers
from processors.queries.patterns.recognizer import Recognizer
from processors.queries.patterns.recognizing import RecognizeNode
from processors.queries.patterns.spreading import Places, leading_every, shared_values, ways_to_spread
from processors.queries.patterns.tags import (
    ANY_KEY,
    EVENT,
    TAGS,
    Filter,
    compile_test,
    filters_of,
    of_event,
    without_tag,
)
from processors.queries.patterns.variables import Variables
from processors.queries.placement import Flow, Site, identity
from processors.queries.syntax import Matcher
from schemas.errors import QueryError
from schemas.limits import MAX_TIME_MS


def plan_matches(site: Site, matcher: Matcher, since_ms: int) -> Flow:
    """A flow with an event for each match. Its name changes whenever its state would start afresh."""
    owner = identity("matches", site.app, site.query, since_ms, _outline(matcher))
    if isinstance(matcher, tree.Pattern):
        return _plan_pattern(site, matcher.root, owner, since_ms)
    assert isinstance(matcher, tree.Recognize)
    return _plan_recognize(site, matcher, owner)


def _outline(part: Any) -> Any:
    """All that it means, without where it was written."""
    if dataclasses.is_dataclass(part):
        compared = [getattr(part, each.name) for each in dataclasses.fields(part) if each.compare]
        return [type(part).__name__, *map(_outline, compared)]
    return list(map(_outline, part)) if isinstance(part, tuple) else part


def _wiring(site: Site, owner: str, offers: list[Offer], places: Places | None) -> dict[str, Any]:
    """The fields that every matcher's node has."""
    flows = plan_offers(site, owner, offers, places)
    return {
        "id": identity(owner, places),
        "stage": max((flow.stage for flow in flows), default=0),
        "query": site.query,
        "inputs": [flow.name for flow in flows],
        "spread": places is not None,
    }


def _plan_pattern(site: Site, root: tree.Term, owner: str, since_ms: int) -> Flow:
    atoms, filters = tree.atoms_of(root), filters_of(root)
    places = _places(site, root, filters)
    offers = [
        Offer(atom.source.stream, each.own, each.key(EVENT), reads_event=bool(atom.tag or each.rest.args))
        for atom, each in zip(atoms, filters, strict=True)
    ]
    node: DeadlineNode | PatternNode
    if (deadline := _deadline(root)) and (first := atoms[0].tag) and (key := without_tag(filters[1].key(TAGS), first)):
        period_ms, absence = deadline
        offers[0] = dataclasses.replace(offers[0], key=key, takes_null=absence)
        node = DeadlineNode(
            **_wiring(site, owner, offers, places),
            period_ms=period_ms,
            absence=absence,
            tags=(first, atoms[1].tag),
            test=compile_test(filters[1].rest),
        )
    else:
        rules, shortest_ms = rules_of(root, filters), min(map(_shortest_ms, tree.terms_of(root)))
        wiring = _wiring(site, owner, offers, places)
        node = PatternNode(**wiring, rules=rules, since_ms=since_ms, shortest_ms=shortest_ms)
    site.graph.add(node)
    return Flow(node.id, node.stage, node.spread, shared_values(root, places) if places else ())


def _places(site: Site, root: tree.Term, filters: list[Filter]) -> Places | None:
    flows = [site.flow_of(atom.source.stream) for atom in tree.atoms_of(root)]
    if not any(flow.spread for flow in flows):
        return None

    def in_place(places: Places) -> int:
        return sum(place in flow.by for place, flow in zip(places, flows, strict=True))

    places = max(ways_to_spread(root, filters, flows[0].by), key=in_place, default=None)
    if places is None:
        site.notes.append(
            "the pattern runs on one partition; to spread it, begin with 'every a=A ->' and link each later stream "
            "to one value of a, as in B(id = a.id)"
        )
    return places


def _deadline(root: tree.Term) -> tuple[int, bool] | None:
    """If `deadlines` can run the pattern: its period, and whether it looks for an absence."""
    leading = leading_every(root)
    if not leading or leading[0].distinct or len(root.children) != 2:
        return None
    match root.children[1]:
        case tree.Guard(children=(tree.Atom() as atom,), within=tree.Duration() as duration, most=None):
            absence = False
        case tree.And(children=(tree.Interval(duration=duration), tree.Not(children=(tree.Atom() as atom,)))):
            absence = True
        case tree.And(children=(tree.Not(children=(tree.Atom() as atom,)), tree.Interval(duration=duration))):
            absence = True
        case _:
            return None
    fixed = duration.period.ms and not (duration.times or duration.period.months)
    return (duration.period.ms, absence) if fixed and atom.tag != leading[1].tag else None


def _shortest_ms(term: tree.Term) -> int:
    if isinstance(term, tree.At):
        return 1000
    duration = term.duration if isinstance(term, tree.Interval) else getattr(term, "within", None)
    if duration is None:
        return MAX_TIME_MS
    return 1 if duration.times else duration.period.after(0) or MAX_TIME_MS


def _plan_recognize(site: Site, clause: tree.Recognize, owner: str) -> Flow:
    source, recognizer = clause.source, _recognizer(clause)
    flow, keys = site.flow_of(source.stream), [of_event(key, source) for key in clause.partition_by]
    key = Expr("key", (keys[0],)) if len(keys) == 1 else Expr("group_key", tuple(keys)) if keys else ANY_KEY
    place = None
    if flow.spread and keys and not recognizer.length:
        place = next((each for each in keys if each in flow.by), keys[0] if len(keys) == 1 else key)
    elif flow.spread:
        reason = "a length window counts the events of all keys" if keys else "it has no partition by"
        site.notes.append(f"match_recognize runs on one partition, as {reason}")
    offer = Offer(source.stream, of_event(source.filter or all_of([]), source), key, takes_null=True)
    node = RecognizeNode(**_wiring(site, owner, [offer], [place] if place else None), recognizer=recognizer)
    site.graph.add(node)
    by = tuple(
        field(0, name)
        for name, value in clause.measures
        if value.op == "name" and value.value[0] in recognizer.automaton.certain and field(0, *value.value[1:]) == place
    )
    return Flow(node.id, node.stage, node.spread, by)


def _recognizer(clause: tree.Recognize) -> Recognizer:
    windows = {window.kind: window for window in clause.source.windows}
    for window in clause.source.windows:
        if window.kind not in ("time", "length", "keepall") or windows[window.kind] is not window:
            raise QueryError("match_recognize takes one time window, one length window, or both", *window.position)
    automaton = Automaton(clause.rows)
    variables = Variables(automaton)
    tests = {name: variables.definition(name, condition) for name, condition in clause.definitions}
    return Recognizer(
        automaton,
        list(map(tests.get, automaton.variables)),
        variables.measures(clause.measures),
        variables.defined_by,
        variables.look_back,
        clause.all_matches,
        clause.skip,
        clause.interval,
        clause.or_terminated,
        windows["time"].period if "time" in windows else None,
        windows["length"].size if "length" in windows else None,
    )
