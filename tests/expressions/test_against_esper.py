"""Random expressions and aggregates give Esper's values under Esper's column names."""

import random

import pytest

from tests.esper import comparable, headrace_rows
from tests.expressions.generate import TYPES, event, expression

AGGREGATES = [
    *(f"{name}({way}i)" for name in ("count", "sum", "avg", "min", "max", "median") for way in ("", "distinct ")),
    *(f"{name}(j, b)" for name in ("sum", "avg", "fmin", "fmax", "median", "avedev")),
    *("count(*, s regexp 'a.*')", "count(distinct f)", "max(s)", "avedev(j)", "avedev(distinct j)"),
    *("sum(s.length()) / count(*)", "case when count(*) > 2 then max(j) end", "Math.round(avg(j)) + 1"),
]
OF_A_WINDOW = ["first(s)", "last(s)", "first(j, 1)", "last(j, 2)", "window(j)", "first(*)", "last(*).s", "window(*)"]
OF_A_WINDOW += ["maxby(coalesce(j, 0L)).s", "minby(coalesce(s, '')).j"]
# Esper forgets these when a group empties, and its stddev drifts once values leave.
OF_ALL_EVENTS = ["firstever(j)", "lastever(j, b)", "countever(*)", "maxbyever(coalesce(j, 0L)).s", "rate(1)"]
WITHOUT_A_WINDOW = ["stddev(i)", "stddev(distinct j)", "stddev(j, b)"]


def assert_same(esper, statements, events):
    theirs, ours = (run(statements, TYPES, events, 0, events[-1][0] + 9000) for run in (esper.run, headrace_rows))
    for name, epl in statements.items():
        assert theirs[name], epl
        assert comparable(ours[name]) == comparable(theirs[name]), epl


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions(esper, seed):
    draw = random.Random(seed)
    expressions = [expression(draw, draw.choice("IFSB"), 1 + seed % 3) for _ in range(40)]
    statements = {f"q{place}": f"select {each} from S" for place, each in enumerate(expressions)}
    assert_same(esper, statements, [(at, "S", event(draw)) for at in range(1, 20)])


@pytest.mark.parametrize("window", ["", "#time(2)", "#length(5)", "#unique(j)", "#time_batch(2)", "#length_batch(4)"])
@pytest.mark.parametrize("group", ["", " group by b"])
def test_every_aggregate(esper, window, group):
    draw = random.Random(window + group)
    times = sorted(draw.randrange(100) * 100 for _ in range(40))
    usable = AGGREGATES + (OF_A_WINDOW if window else WITHOUT_A_WINDOW) + ([] if group else OF_ALL_EVENTS)
    statements = {f"q{place}": f"select {each} from S{window}{group}" for place, each in enumerate(usable)}
    assert_same(esper, statements, [(at, "S", event(draw)) for at in times])


def test_a_method_call_on_a_key_is_not_covered_by_it(esper):
    pairs = [("s.length()", "s"), ("s", "s.length()"), ("s.length() + 1", "s.length()"), ("Math.abs(j)", "j")]
    statements = {
        f"q{place}": f"select {selected}, count(*) from S#length_batch(9) group by {key}"
        for place, (selected, key) in enumerate(pairs)
    }
    draw = random.Random(1)
    assert_same(esper, statements, [(at, "S", event(draw) | {"s": "ab"[at % 2] * (1 + at % 2)}) for at in range(9)])
