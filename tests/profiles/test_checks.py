import re

import pytest

from processors.queries.revisions import put_scoring
from schemas.catalog import App
from schemas.errors import Refusal
from tests.profiles.desks import AMOUNT, logistic, patch

BASE = patch(
    variables=AMOUNT | {"page": {"path": "$.page", "type": "categorical"}},
    aggregates={"n": {"type": "count"}, "later": {"type": "exists", "window": {"type": "target"}}},
    triggers={"t": {"expression": "n > 1", "needs_change": True}},
    models={"m": logistic(["n"], triggers=[["t"]], end_date="2030-01-01")},
)


def aggregate(**fields):
    return {"aggregates": {"a": {"type": "count", **fields}}}


@pytest.fixture(scope="module")
def app():
    return put_scoring(App(), BASE, reset=False, at=1)


def test_an_identical_change_changes_nothing(app):
    assert put_scoring(app, BASE, reset=False, at=2) == app
    assert app.scoring.models["m"].end_date == 1_893_542_400_000


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"aggregates": {"1a": {"type": "count"}}}, "names of aggregates"),
        ({"aggregates": {"amount": {"type": "count"}}}, "both a variable and an aggregate"),
        ({"aggregates": {"n": None}}, "trigger 't': line 1, column 1"),
        ({"triggers": {"t": None}}, "model 'm': there is no trigger 't'"),
        ({"fields": {"user": "event_id"}}, "a field each"),
        (aggregate(type="sum"), "needs a variable"),
        (aggregate(type="sum", variable="page"), "numerical"),
        (aggregate(variable="amount", label="x"), "label 'x'"),
        (aggregate(default=1 << 70), "64 bits"),
        (aggregate(window={"type": "time"}), "needs a size"),
        (aggregate(window={"type": "count", "size": 1001}), "between 1 and 1000"),
        (aggregate(window={"type": "sliding_time", "size": 10, "shift": 11}), "the shift"),
        (aggregate(window={"type": "sliding_time", "size": 86_400_000, "shift": 1000}), "1000 times"),
        (aggregate(type="last", variable="page", window={"type": "time", "size": 1}), "could grow"),
        (aggregate(type="derived", expression="a + 1"), "circle"),
        (aggregate(type="derived", expression="sum(n)"), "an aggregate cannot stand"),
        (aggregate(type="derived", expression="n from x"), "column 3"),
        (aggregate(type="derived", expression="n || 'x'"), "aggregate 'a': || joins text"),
        (aggregate(type="derived", expression=f"case {'when n = 1 then 2 ' * 101} end"), "100 branches"),
        (aggregate(type="derived", expression="n" + " " * 40_000), "characters together"),
        ({"triggers": {"u": {"expression": "n + 1"}}}, "trigger 'u': expected a boolean"),
        ({"dictionaries": {"d": {"labels": [{"label": "x"}]}}}, "either `values`"),
        ({"models": {"m": logistic(["later"])}}, "outside the target window"),
        ({"models": {"m": {"inputs": ["n"]}}}, "`logistic` or `onnx`"),
        ({"models": {"m": logistic(["n"], value=-1)}}, "0 or more"),
        ({"models": {"m": logistic(["n"], end_date="soon")}}, "ISO 8601"),
        ({"models": {"m": logistic(["n"]) | {"inputs": ["n", "amount"]}}}, "model 'm'"),
    ],
)
def test_a_refusal_names_the_cause(app, entries, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        put_scoring(app, patch(**entries), reset=True, at=2)
