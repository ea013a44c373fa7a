"""What is refused, what is given up, where a pattern runs, and what it keeps."""

import pytest

from processors.queries import revisions
from processors.queries.planner import plan_app
from schemas.errors import QueryError
from tests.engine.cluster import APP, Cluster
from tests.esper import headrace_rows

ABSENCE = "every a=A -> (timer:interval(1 sec) and not B(id = a.id))"
CHAIN = "every a=A -> b=B(id = a.id) -> c=C(id = b.id)"


def pattern(text, select="*", rest=""):
    return f"select {select} from pattern [{text}] {rest}"


def recognize(clauses, source="A"):
    return f"select * from {source} match_recognize ({clauses})"


def run(epl, events, until=None):
    rejections = []
    rows = headrace_rows({"q": epl}, None, events, 0, until, rejections)["q"]
    return [row for _, _, row in rows], [each.reason for each in rejections]


def deployed(epl, partitions=4):
    cluster = Cluster(partitions)
    for stream in "ABC":
        cluster.put_stream(stream, "id")
    cluster.put_query("q", epl)
    return cluster


def stored_bytes(cluster):
    return sum(len(value) for key, value in cluster.stored() if key.lstrip(b"~").startswith(b"q"))


@pytest.mark.parametrize(
    ("epl", "reason"),
    [
        (pattern("every not A"), "fire for ever"),
        (pattern("every timer:interval(0)"), "fire for ever"),
        (pattern("every (A or (not B -> timer:interval(0 sec)))"), "fire for ever"),
        (pattern("(not A) until B"), "fire for ever"),
        (pattern("[2:4] A"), "needs an until"),
        (pattern("[4:2] A until B"), "not below the lower"),
        (pattern("a=A(x = b.x) -> b=B"), "'b' has no event yet"),
        (pattern("a=A while (x > 1)"), "'x' is not a tag"),
        (pattern("a=A(sum(x) > 1)"), "aggregate"),
        (pattern("a=A(x in (select x from B#keepall))"), "subquery"),
        (pattern("a > A"), "a tag is given with ="),
        (pattern("timer:interval(5 mins)"), "no unit of time"),
        (pattern("every-distinct(10 sec) a=A"), "takes keys"),
        (pattern("timer:at(60, *, *, *, *)"), "from 0 to 59"),
        (pattern("timer:at(0, 0, 30, 2, *)"), "never comes"),
        (pattern("timer:at(0, 0, *, *, *, 0, '../x')"), "no time zone"),
        (pattern("timer:at(0, 0)"), "takes minutes"),
        (pattern("timer:schedule(period: 1 day)"), "timer:schedule is not supported"),
        (pattern("every a=A@consume"), "@consume is not supported"),
        (pattern("timer:interval(-5)"), "expected a period"),
        (pattern("timer:interval(1e400)"), "10 years"),
        (pattern("every a=A -[5]> B"), "is not supported"),
        (pattern(" -> ".join(["A"] * 100)), "up to 100 parts"),
        (pattern("not (" * 2000 + "A" + ")" * 2000), "up to 100 parts"),
        (recognize("measures X.x as x pattern ((X{50}){50})"), "up to 100 parts"),
        (recognize("measures x as x pattern (X)"), "not a variable"),
        (recognize("measures X.x as x, X.y as x pattern (X)"), "two measures"),
        (recognize("measures X.x as x pattern (X) define Y as Y.x > 1"), "not in the pattern"),
        (recognize("measures sum(X.x + Y.x) as x pattern (X+ Y+)"), "one variable"),
        (recognize("measures sum(X.x - current_timestamp) as x pattern (X+)"), "inside an aggregate"),
        (recognize("measures X.x as x pattern (match_recognize_permute(X, Y))"), "permute is not supported"),
        (recognize("measures X.x as x pattern (X) define X as prev(*)"), "prev takes a value"),
        (recognize("measures prev(X.x) as x pattern (X)"), "only stand in define"),
        (recognize("measures X.x as x after match skip to last row pattern (X)"), "past last row"),
        (recognize("measures X.x as x pattern (X)", "A#time_batch(1 sec)"), "one time window"),
    ],
)
def test_mistakes_are_refused(epl, reason):
    with pytest.raises(QueryError, match=reason):
        run(epl, [])


def test_the_deepest_pattern_that_is_allowed_runs():
    assert run(pattern(" -> ".join(["timer:interval(0)"] * 98) + " -> a=A"), [(1, "A", {})]) == ([{"a": {}}], [])


@pytest.mark.parametrize("text", ["every (every A)", "every (every timer:interval(1 msec))", "every A and every A"])
def test_a_pattern_that_multiplies_stops_and_says_so(text, monkeypatch):
    monkeypatch.setattr("processors.queries.patterns.waits.MAX_PATTERN_FANOUT", 100)
    cluster = deployed(pattern(text))
    for _ in range(2):
        cluster.send("A", *[{"id": 1}] * 200)
        cluster.run_for(1000)
    assert [each["suspension"]["cause"] for each in cluster.rejected] == ["work"]
    assert len(cluster.rows("q")) < 5000
    assert stored_bytes(cluster) < 1000


def test_a_match_that_grows_too_large_is_given_up_and_the_next_one_is_found():
    large = [(1, "A", {"text": "x" * 900_000})] * 3
    rows, reasons = run(pattern("every (a=A until B)", "a.countOf() as n"), [*large, (2, "A", {}), (3, "B", {})])
    assert rows == [{"n": 1}]
    assert ["given up" in reason for reason in reasons] == [True]


def test_measures_that_are_too_large_are_given_up():
    measures = ", ".join(f"X as x{number}" for number in range(6))
    epl = f"select x0.n from A match_recognize (measures {measures} pattern (X))"
    rows, reasons = run(epl, [(1, "A", {"n": 1, "text": "x" * 900_000}), (1, "A", {"n": 2})])
    assert rows == [{"x0.n": 2}]
    assert ["given up" in reason for reason in reasons] == [True]


def test_a_bad_value_costs_only_its_own_match():
    events = [(1, "A", {"id": 1, "x": "text"}), (1, "A", {"id": 1, "x": 1}), (2, "B", {"id": 1, "x": 2})]
    for wait in ("", "where timer:within(1 sec)"):
        rows, reasons = run(pattern(f"every a=A -> B(id = a.id, x > a.x) {wait}", "a.x"), events)
        assert rows == [{"a.x": 1}]
        assert ["cannot compare" in reason for reason in reasons] == [True]


def test_a_long_run_is_one_partial_match_and_ambiguous_ones_are_thinned_out():
    rising = [(1, "A", {"x": x}) for x in (*range(1, 3001), 0)]
    clauses = "measures X.x as x, count(Y.x) as n pattern (X {} Z) define Z as Z.x = 0"
    assert run(recognize(clauses.format("Y+")), rising) == ([{"x": 1, "n": 2999}], [])
    assert run(recognize(clauses.format("(Y+ | W)*")), rising[-200:]) == ([{"x": 2802, "n": 198}], [])


def test_a_filter_tells_a_tag_from_a_field_of_the_same_name():
    events = [(1, "A", {"x": 1}), (1, "A", {"x": 2}), *[(2, "B", {"a": a}) for a in (1, 2, 3)]]
    assert run(pattern("[2] a=A -> b=B(a = a.lastOf().x)", "b.a until"), events) == ([{"until": 2}], [])


def test_a_definition_reads_the_ends_of_a_repeated_variable():
    clauses = "measures Z.x as z pattern (Y+ Z) define Z as Z.x between Y.firstOf().x and Y.lastOf().x - 1"
    assert run(recognize(clauses), [(1, "A", {"x": x}) for x in (1, 5, 9, 3)]) == ([{"z": 3}], [])


def test_match_recognize_gives_up_what_is_past_its_limits():
    rows, reasons = run(
        recognize("measures Z.x as x all matches pattern ((X | Y)+ Z) define Z as Z.x = 0"),
        [(1, "A", {"x": x}) for x in range(30, -1, -1)],
    )
    assert 0 < len(rows) <= 2000
    assert reasons
    assert all("given up" in reason for reason in reasons)


def test_events_of_one_update_follow_each_other():
    statements = {
        "pairs": "insert into P select a.x as x, a.x + 1 as y from pattern [every a=A -> B]",
        "q": pattern("every p=P -> q=P(x = p.y)", "p.x, q.x"),
    }
    events = [(1, "A", {"x": 1}), (1, "A", {"x": 2}), (2, "B", {})]
    assert headrace_rows(statements, None, events)["q"] == [(2, False, {"p.x": 1, "q.x": 2})]


@pytest.mark.parametrize(
    ("epl", "stages"),
    [
        (pattern(ABSENCE), 1),
        (pattern(CHAIN, "c.id, count(*)", "group by c.id"), 1),
        (pattern("every a=A -> timer:interval(1 sec)"), 1),
        (pattern("every-distinct(a.id, 1 min) a=A"), 1),
        (pattern("every a=A -> B(x = a.x, id = a.id)"), 1),
        (pattern("every a=A -> B(x = a.x)"), 2),
        (pattern("every a=A -> (b=B(id = a.id) or C(id = a.id))", "b.id, count(*)", "group by b.id"), 2),
        (recognize("partition by x, id measures X.x as x pattern (X Y)"), 1),
        (recognize("partition by x measures X.x as x pattern (X Y)"), 2),
    ],
)
def test_a_key_spreads_it(epl, stages):
    app = deployed(epl).history.current.app(APP)
    assert revisions.outline(app, "q").spread
    assert plan_app(APP, app).stages == stages


@pytest.mark.parametrize(
    "epl",
    [
        pattern("every (a=A -> B(id = a.id))"),
        pattern("every a=A -> b=B(id = a.id) -> C(id = b.x)"),
        pattern("every-distinct(a.x) a=A -> B(id = a.id)"),
        recognize("measures X.x as x pattern (X Y)"),
        recognize("partition by id measures X.x as x pattern (X Y)", "A#length(5)"),
    ],
)
def test_otherwise_a_note_says_that_it_runs_on_one_partition(epl):
    outline = revisions.outline(deployed(epl).history.current.app(APP), "q")
    assert not outline.spread
    assert ["runs on one partition" in note and "no key" not in note for note in outline.notes] == [True]


@pytest.mark.parametrize("text", [ABSENCE, "every a=A -> timer:interval(1 sec)"])
def test_a_replaced_statement_keeps_its_partial_matches_and_a_new_one_has_none(text):
    cluster = deployed(pattern(text, "a.id"))
    cluster.send("A", {"id": 1})
    cluster.put_query("q", pattern(f" {text}", "a.id as again"))
    cluster.put_query("new", pattern(text))
    cluster.run_for(2000)
    assert (cluster.rows("q"), cluster.rows("new")) == ([{"again": 1}], [])


def test_changing_the_pattern_needs_a_reset():
    cluster = deployed(pattern(CHAIN))
    with pytest.raises(revisions.WouldDropState):
        cluster.put_query("q", pattern(ABSENCE))


@pytest.mark.parametrize(
    "epl",
    [
        pattern(ABSENCE),
        pattern(CHAIN),
        recognize("partition by id measures X.id as id pattern (X Y)"),
    ],
)
def test_a_match_that_ends_before_the_commit_is_never_written(epl):
    cluster = deployed(epl, partitions=1)
    cluster.run_for(1)
    node = cluster.nodes[0]
    cluster.send_mixed([(stream, {"id": key}) for stream in "ABCABC" for key in range(300)])
    node.fetch()
    node.work()
    assert len(node.partition.seal().changes.writes) < 7


@pytest.mark.parametrize(
    "epl",
    [
        pattern("every a=A -> ([2] B(id = a.id) and every C(id = a.id)) where timer:within(1 sec)"),
        pattern("every-distinct(a.id, 1 sec) a=A"),
        recognize("partition by id measures X.id as id pattern (X Y)", "A#time(1 sec)"),
        recognize("partition by id measures X.id as id pattern (X) interval 1 sec"),
        recognize("partition by id measures X.id as id pattern (X Y)", "A#length(2)"),
    ],
)
def test_state_goes_once_matches_end(epl):
    cluster = deployed(epl, partitions=1)
    cluster.send_mixed([(stream, {"id": key}) for stream in "ABC" for key in range(600)])
    cluster.run_for(1)
    cluster.run_for(2000)
    assert stored_bytes(cluster) < 100
