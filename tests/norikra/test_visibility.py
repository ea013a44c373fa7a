"""Which events a registered query sees, on the engine alone."""

import json
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.norikra.cleaning import cleaned
from ingest.norikra.fields import activated, observed, recorded
from ingest.norikra.subscriptions import Subscriptions, awaited_needs
from ingest.norikra.targets import opened, reserved, target_of, with_target
from processors.queries import norikra as planner
from processors.queries.norikra_dialect import statement_of
from processors.queries.offline import Row, run_steps
from processors.queries.parser import parse
from schemas.catalog import App
from schemas.errors import QueryError

SUBSCRIPTIONS = Subscriptions(planner)
CASES = json.loads((Path(__file__).parents[1] / "cases" / "queries.json").read_text())


def two_targets():
    """`k` is a default field of both. The others are optional, and each of one target."""
    app = opened(opened(App(), "A", {"k": "integer"}), "B", {"k": "integer"})
    for target, field in [("A", "x"), ("A", "y"), ("A", "n.$0"), ("A", "A"), ("B", "z")]:
        app = reserved(app, target, field, "integer")
    return app


def register(app, epl, name="q", group=None):
    return SUBSCRIPTIONS.settled(SUBSCRIPTIONS.registered(app, name, group, epl, 0), 0)


def rows(statement, events, until=1000):
    found = chain.from_iterable(run_steps({"q": statement}, events, 0, until))
    return [(each.at, json.loads(each.row)) if isinstance(each, Row) else each for each in found]


def events_of(target, fields):
    event = st.fixed_dictionaries({}, optional=dict.fromkeys(fields, st.sampled_from([None, 1, 2])))
    return st.tuples(st.just(target), event.map(lambda each: each | {"n": [each["n"]]} if each.get("n") else each))


@pytest.mark.parametrize(
    ("epl", "required"),
    [
        ("select * from A", {}),
        ("select k, count(*) from A where x is null", {"A": "x"}),
        ("select n.$0, A from A", {"A": "nA"}),
        ("select A.x, nullable(y) from A(y is not 2)", {"A": "x"}),
        ("select last(x) as x, y from A#length(2) order by x", {"A": "y"}),
        ("select count(*) from A#unique(x) group by y", {"A": "xy"}),
        ("select x, z from A#length(2), B#length(2) where A.k = B.k", {"A": "x", "B": "z"}),
        ("select a.x from A#length(2) a left outer join B#length(2) b on a.y = b.z", {"A": "xy", "B": "z"}),
        ("select l.x, r.y from A#length(2) l, A#length(2) r", {"A": "xy"}),
        ("select (select count(*) from B#length(3) where z = A.x) as found from A", {"A": "x", "B": "z"}),
        ("select a.x from pattern [every a=A -> b=B(z = a.y)]", {"A": "xy", "B": "z"}),
        ("select a[0].x from pattern [every [2] a=A]", {"A": "x"}),
        (
            "select m from A match_recognize (partition by y measures P.k as m pattern (P Q) define Q as Q.x > 0)",
            {"A": "xy"},
        ),
    ],
)
@settings(max_examples=15)
@given(st.lists(events_of("A", "kxynA") | events_of("B", "kz"), min_size=15, max_size=30))
def test_a_query_sees_only_events_with_its_optional_fields(epl, required, sent):
    events = [(at, target, event) for at, (target, event) in enumerate(sent)]
    visible = [
        (at, target, event)
        for at, target, event in events
        if all(event.get("n") if field == "n" else field in event for field in required.get(target, ""))
    ]
    assert rows(statement_of(register(two_targets(), epl).queries["q"]), events) == rows(parse(epl), visible)


def test_an_unqualified_name_belongs_to_the_one_target_that_has_it():
    app = register(two_targets(), "select x, (select max(z) from B#keepall where z > x) as above from A")
    events = [(1, "B", {"z": 5}), (2, "A", {"x": 4}), (3, "A", {"x": 6})]
    assert rows(statement_of(app.queries["q"]), events) == [(2, {"x": 4, "above": 5}), (3, {"x": 6, "above": None})]
    with pytest.raises(QueryError, match="'k' is a field of A and B"):
        register(two_targets(), "select k from A#length(2), B#length(2)")


def test_a_query_that_cannot_start_is_suspended_and_the_others_start():
    app = register(register(App(), "select k from A#length(2), B#length(2)"), "select k from A", "other")
    for name in "AB":
        app = with_target(app, name, activated(target_of(app, name), {"k": "integer"}))
    app = SUBSCRIPTIONS.settled(app, 1)
    assert list(app.queries) == ["other"] and "qualify it" in app.norikra.subscriptions["q"].failure


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_common_query_waits_for_no_field_but_its_own(case):
    app = register(App(), case["epl"])
    assert not app.queries
    for name in app.norikra.subscriptions["q"].survey.targets:
        batch = cleaned([dict(each["event"]) for each in case["events"] if each["stream"] == name], {})
        target = activated(target_of(app, name), {})
        awaited = {need.field for need in awaited_needs(app, name, target)}
        app = with_target(app, name, recorded(target, observed(batch.events, batch.kinds, awaited), awaited))
    events = [(each["at"], each["stream"], each["event"]) for each in case["events"]]
    registered, until = statement_of(SUBSCRIPTIONS.settled(app, 0).queries["q"]), case["until"]
    assert rows(registered, events, until) == rows(parse(case["epl"]), events, until)
