import json
import re
from pathlib import Path

import pytest

from tests.esper import EsperFailed, EsperRefused, comparable, headrace_rows

CASES = json.loads((Path(__file__).parents[1] / "cases/queries.json").read_text())
NORIKRA_ONLY = re.compile(r"percentiles\(|NULLABLE\(|\.\$\d")


@pytest.mark.parametrize(
    "case", [case for case in CASES if not NORIKRA_ONLY.search(case["epl"])], ids=lambda case: case["name"]
)
def test_esper_gives_the_recorded_rows(esper, case):
    events = [(line["at"], line["stream"], line["event"]) for line in case["events"]]
    rows = esper.run({"q": case["epl"]}, None, events, 0, case["until"])["q"]
    assert comparable(rows) == comparable([(line["at"], False, line["row"]) for line in case["rows"]])


def test_both_sides_visit_each_timer_and_mark_leaving_rows(esper):
    statements = {"q": "select irstream x, '#time' as text from S#time(1 sec)"}
    arguments = (statements, {"S": {"x": int}}, [(5, "S", {"x": 1}), (7, "S", {"x": 2})], 0, 9000)
    times = [(5, False, 1), (7, False, 2), (1005, True, 1), (1007, True, 2)]
    expected = {"q": [(at, leaving, {"x": x, "text": "#time"}) for at, leaving, x in times]}
    assert esper.run(*arguments) == headrace_rows(*arguments) == expected


def test_nested_values_whole_events_and_infinity(esper):
    event = {"m": {"n": 1}, "tags": ["a", "b"], "items": [{"price": 1.5}], "zero": 0.0}
    statements = {"q": "select s, m.n, tags[1] as tag, items[0].price as price, 1 / zero as big from S#keepall as s"}
    row = {"s": event, "m.n": 1, "tag": "b", "price": 1.5, "big": None}
    assert esper.run(statements, None, [(1, "S", event)]) == {"q": [(1, False, row)]}


def test_a_refusal_and_a_failure_are_raised(esper):
    with pytest.raises(EsperRefused, match="nothing"):
        esper.run({"q": "select nothing from S"}, {"S": {"x": int}}, [])
    with pytest.raises(EsperFailed, match="ArithmeticException"):
        esper.run({"q": "select x % 0 from S"}, {"S": {"x": int}}, [(1, "S", {"x": 1})])
