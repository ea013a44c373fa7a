"""Single rules, on one partition."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from processors.queries.offline import run_statements
from tests.engine.scenario import unordered

ESPER_RUNS = json.loads(Path(__file__).with_name("esper_rows.json").read_text())
EVENT = {"i": 7, "x": 1.5, "s": "a.b", "yes": True, "nested": {"list": [1, {"b": 2}]}}


def run(script, *events, until=100):
    rows = run_statements(script, events, 0, until)
    return [(row.at, "old" if row.leaving else "new", json.loads(row.row)) for row in rows]


@pytest.mark.parametrize("case", ESPER_RUNS, ids=lambda case: case["name"])
def test_a_recorded_run_of_esper(case):
    events = [(each["at"], each["stream"], each["event"]) for each in case["events"]]
    rows = [{"at": at, "row": row} for at, _, row in run(case["epl"], *events, until=case["until"])]
    assert unordered(rows) == unordered(case["rows"])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("i / 2", 3.5),
        ("i / 0 > 1e300", True),
        ("-i % 4", -3),
        ("1 + 2 * 3 - 4", 3),
        ("9223372036854775807 + 1", -(1 << 63)),
        ("max(i, x)", 7.0),
        ("min(i, gone)", None),
        ("gone = gone", None),
        ("gone is null and i is not null", True),
        ("gone or yes", True),
        ("gone and yes", None),
        ("not gone", None),
        ("i in (7, null)", True),
        ("i not in (1, null)", None),
        ("i between 9 and 7", True),
        ("i between gone and 9", False),
        ("i not between gone and 9", True),
        ("gone not between 1 and 9", False),
        ("s like 'a_b'", True),
        ("s like 'A%'", False),
        ("'axb' like s", False),
        ("x like '1.%'", True),
        (r"s || '\t\\'", "a.bt\\"),
        ("case i when 1 then 'one' when 7 then 'seven' end", "seven"),
        ("case when gone then 1 end", None),
        ("coalesce(gone, s)", "a.b"),
        ("nested.list.$1.b", 2),
        ("nested.list.$5.b", None),
    ],
)
def test_an_expression(expression, value):
    [(_, _, row)] = run(f"select {expression} as v from S", (1, "S", EVENT))
    assert (row["v"], type(row["v"])) == (value, type(value))


def test_a_column_without_an_alias_is_named_as_in_esper():
    [(_, _, row)] = run("select COUNT(*), (i + 1) * 2, i not in (1, 2), not (s is null) from S", (1, "S", EVENT))
    assert list(row) == ["count(*)", "(i+1)*2", "i not in (1,2)", "not s is null"]


@given(st.text(st.characters(codec="utf-8", exclude_characters="`\n"), min_size=1))
@example("'), __import__('os').abort(), ('")
@example("constant_0")
@example("{e0} \\")
def test_text_that_a_user_wrote_is_only_ever_data(text):
    literal = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    name = f"`{text}`"
    epl = f"select {literal} as {name}, max({name}) || '' from S({name} = {literal})#time(1) group by {name}"
    [(_, _, row)] = run(epl, (1, "S", {text: text}), (2, "S", {text: text + "!"}))
    assert list(row.values()) == [text, text]
    assert next(iter(row)) == text


def test_events_that_leave_a_join_together_still_see_each_other():
    epl = "select rstream a.v as a, b.v as b from A#time(10 msec) a full outer join B#time(5 msec) b on a.k = b.k"
    assert run(epl, (0, "A", {"k": 1, "v": 1}), (5, "B", {"k": 1, "v": 2})) == [(10, "new", {"a": 1, "b": 2})]


def test_a_null_key_matches_nothing():
    epl = "select a.v as a, b.v as b from A#time(1) a left outer join B#time(1) b on a.k = b.k"
    assert run(epl, (0, "B", {"v": 2}), (1, "A", {"v": 1})) == [(1, "new", {"a": 1, "b": None})]


def test_an_outer_join_pads_a_side_whose_own_partner_is_missing():
    joins = "full outer join B#time(1) b on a.k = b.k right outer join C#time(1) c on b.k = c.k"
    assert run(f"select a.k as a from A#time(1) a {joins}", (1, "A", {"k": 1})) == [(1, "new", {"a": 1})]


@pytest.mark.parametrize(("insert", "at"), [("insert", 1), ("insert rstream", 6)])
def test_the_insert_clause_chooses_its_own_stream(insert, at):
    script = f"{insert} into D select rstream v from S#time(5 msec); select v as derived from D"
    assert [row[0] for row in run(script, (1, "S", {"v": 1})) if "derived" in row[2]] == [at]


@pytest.mark.parametrize(("sources", "at"), [("S#time(10 msec) s", 10), ("S#time(10 msec) s, S#time(1) t", 20)])
def test_expiry_at_the_end_of_an_interval_belongs_to_the_next_only_in_a_join(sources, at):
    epl = f"select rstream s.v as v from {sources} output every 10 msec"
    assert run(epl, (0, "S", {"v": 1})) == [(at, "new", {"v": 1})]


def test_output_last_judges_a_group_at_the_end_of_the_interval():
    epl = "select g, sum(v) as total from S group by g having sum(v) > 0 output last every 10 msec"
    events = [(at, "S", {"g": g, "v": v}) for at, (g, v) in enumerate([("a", 1), ("b", 1), ("a", -1)])]
    assert run(epl, *events) == [(10, "new", {"g": "b", "total": 1})]


def test_an_unqualified_name_in_a_join_is_that_of_the_event_that_has_it():
    epl = "select x, y from A#time(1) a, B#time(1) b"
    assert run(epl, (1, "A", {"x": 1}), (2, "B", {"y": 2})) == [(2, "new", {"x": 1, "y": 2})]
    [rejection] = run_statements(epl, [(1, "A", {"x": 1}), (2, "B", {"x": 2})], 0, None)
    assert "'x' is ambiguous" in rejection.reason
