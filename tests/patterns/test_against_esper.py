"""Patterns and match_recognize give the rows that real Esper gives."""

import random

import pytest

from tests.esper import EsperFailed, comparable, headrace_rows
from tests.patterns import generate

START = 1_800_000_000_000  # a Friday, at 08:00 UTC


def compared(esper, epls, events, until):
    """How many of the statements had rows. Those on which Esper throws are left out."""
    statements = {f"q{number}": epl for number, epl in enumerate(epls)}
    try:
        expected = esper.run(statements, generate.TYPES, events, START, until)
    except EsperFailed:
        halves = (epls[: len(epls) // 2], epls[len(epls) // 2 :]) if len(epls) > 1 else ()
        return sum(compared(esper, half, events, until) for half in halves)
    found = headrace_rows(statements, generate.TYPES, events, START, until)
    for name, epl in statements.items():
        assert comparable(found[name]) == comparable(expected[name]), epl
    return sum(map(bool, expected.values()))


@pytest.mark.parametrize("seed", range(6))
def test_random_patterns(esper, seed):
    draw = random.Random(seed)
    epls = [f"select * from pattern [{generate.PatternMaker(draw, tame=True).pattern()}]" for _ in range(30)]
    events = generate.events(draw, 60, START, generate.STREAMS[:3] * 2 + generate.STREAMS, gaps=(0, 0, 1, 2, 5, 10))
    assert compared(esper, epls, events, events[-1][0] + 200) > 15


@pytest.mark.parametrize("seed", range(4))
def test_random_match_recognize(esper, seed):
    draw = random.Random(seed)
    epls = [generate.recognize(draw) for _ in range(25)]
    events = generate.events(draw, 14, START, "A", gaps=(1, 2, 5, 10, 25))
    assert compared(esper, epls, events, events[-1][0] + 200) > 15


def test_statements_as_people_write_them(esper):
    patterns = [
        "every a=A -> b=A(k = a.k, v > a.v) where timer:within(30 msec)",
        "every a=A -> (timer:interval(0.02) and not A(k = a.k))",
        "every a=A -> b=A(k = a.j) -> c=A(k = b.j)",
        "every (a=A -> b=A)",
        "every (every a=A(n < 8))",
        "every (a=A(n < 12) -> every b=B(n < 12))",
        "every [3] a=A(A.v > 0)",
        "every a=A -> (b=B and not B(v = 0))",
        "every (a=A(v = 1) or a=A(v = 2))",
        "every a=A(n > 0) -> timer:interval(a.n * 0.25)",
        "every a=A -> b=B where timer:within(a.v * 0.005 + 0.005)",
        "every a=A -> (timer:interval(0) and b=B)",
        "every (a=A until t=B)",
        "every [2] a=A -> b=B(v = a[1].v)",
        "every-distinct(a.k, a.j) a=A -> b=B",
        "every-distinct(a.v) (a=A where timer:within(20 msec))",
        "(every a=A) and (every b=B(v = 0))",
        "EVERY a=A -> NOT b=B(v > 9) AND timer:interval(1 Sec 5 msec)",
    ]
    rows = [
        "measures X.n as x, last(Y.n) as y, first(Y.n) as f pattern (X Y+ Z) define Z as Z.v = 0",
        "partition by k, j measures X[1].n as x, avg(X.v) as v pattern (X{2})",
        "measures count(X.n) as x, Y.n as y pattern (X{2,3} Y) define X as X.v > 0, Y as Y.v = 0",
        "measures count(X.n) as x, Y.n as y pattern (X{2,} Y) define X as X.v > 0, Y as Y.v = 0",
        "measures X[0].n as x, Z.n as z pattern ((X Y){,2} Z) define Z as Z.v = 0",
        "measures X.n as x, count(Y.n) as y pattern (X Y* Z) define Y as Y.v > 0, Z as Z.v = 0 and X.k = Z.k",
    ]
    epls = [f"select * from pattern [{pattern}]" for pattern in patterns]
    epls += [f"select * from A match_recognize ({clauses})" for clauses in rows]
    epls += [
        "select a.k, count(*) as c from pattern [every a=A -> b=B(k = a.k)]#time(40 msec) group by a.k",
        "select count(*) as c from pattern [every a=A -> timer:interval(10 msec)]",
        "select a[0].n as first, a.countOf() as c, b.n from pattern [every ([1:] a=A until b=B)] where b.v > 0",
        "select a.n from pattern [every a=A -> B] order by a.n desc limit 1",
        "select distinct b.n from pattern [every A -> b=B]",
        "select count(*) as c from A match_recognize (measures Y.n as n all matches pattern (X* Y) define Y as Y.v=0)",
        "select x, count(*) as c from A match_recognize (measures X.v as x pattern (X Y)) group by x",
    ]
    events = generate.events(random.Random(3), 60, START, "AAB")
    assert compared(esper, epls, events, START + 2000) == len(epls)


def test_null_keys(esper):
    epls = [
        "select * from pattern [every a=A -> (timer:interval(20 msec) and not B(k = a.k))]",
        "select * from pattern [every a=A -> b=B(k = a.k) where timer:within(20 msec)]",
        "select * from pattern [every a=A -> b=B(k = a.k, j = a.j)]",
        "select * from pattern [every-distinct(a.k) a=A]",
        "select * from A match_recognize (partition by k measures X.n as x, Y.n as y pattern (X Y))",
    ]
    events = generate.events(random.Random(0), 40, START, "AB")
    events = [(at, stream, event | {"k": None if event["k"] == 1 else 2}) for at, stream, event in events]
    assert compared(esper, epls, events, START + 1000) == len(epls)


def test_schedules(esper):
    schedules = [
        "5, */7, *, *, *",
        "[0, 20:21], 8:9, *, *, [1, 3]",
        "0, 0, [1, 15], *, 0",
        "30, 12, last, *, *",
        "30, 12, lastweekday, *, *",
        "0, 6, 14 weekday, *, *",
        "0, 6, *, *, 5 last",
        "0, 0, 3, 2, *, */20",
        "0, 9, *, *, *, 0, 'America/New_York'",
    ]
    epls = [f"select * from pattern [every timer:at({schedule})]" for schedule in schedules]
    epls.append("select a.n from pattern [every a=A -> timer:at(*, *, *, *, *)]")
    events = generate.events(random.Random(0), 5, START, "A", gaps=(250, 59_999, 30_000))
    assert compared(esper, epls, events, START + 80 * 86_400_000) == len(epls)
