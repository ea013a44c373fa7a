"""A statement that passes a limit or fails is suspended, and nothing else is."""

import random
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from processors.queries.operators import output
from processors.queries.windows import combiner
from processors.state.sizes import SIZES
from tests.engine import any_statement
from tests.engine.cluster import APP, Cluster
from tests.engine.scenario import results_of, tiny_sizes, unordered
from tests.engine.test_any_statement import deployed, draw_keys
from tests.limits.test_resuming import play_some, resume

KEYED = dict.fromkeys("ABC", "k")


def report(cluster):
    """Does a worker's part, and gives the cause for each query that was stopped."""
    cluster.settle()
    halts = {query: halt for node in cluster.nodes for (_, query), halt in node.partition.halts().items()}
    for query, halt in halts.items():
        entry = cluster.history.current.app(APP).queries[query].suspended(halt.suspension)
        cluster.revise(lambda app, at, query=query, entry=entry: app.with_query(query, entry))
    cluster.settle()
    assert not any(node.partition.halts() for node in cluster.nodes)
    return {query: halt.suspension.cause for query, halt in halts.items()}


def used(cluster, measure):
    found = Counter()
    for node in cluster.nodes:
        found.update({usage.query: getattr(usage, measure) for usage in node.partition.usage()})
    return found


@pytest.mark.parametrize(
    "epl",
    [
        "select a.v from A#time(1 sec) a, B#time(1 sec) b where a.k = b.k",
        "select a.v from A#time(1 sec) a, B#time(1 sec) b where a.v + b.v < 0",
        "select a.v from A#time(1 sec) a full outer join B#time(1 sec) b on a.k = b.k",
        "select a.v from A#length(500) a, B#length(500) b",
        "select (select count(*) from A#keepall() a where a.v + b.v < 0) from B b",
        "select a.v from pattern [every a=A -> B(v < -a.v)]",
        "select a.v from pattern [every a=A -> B(k = a.k, v < -a.v) where timer:within(1 sec)]",
    ],
)
def test_a_runaway_is_suspended_while_others_go_on(epl, monkeypatch):
    monkeypatch.setattr("processors.queries.work.MAX_STEP_LOOKS", 10_000)
    cluster = deployed(Cluster(2), KEYED, {"runaway": epl, "calm": "select count(*) as n from B#time(1 sec)"})
    for stream in "AB":
        cluster.send(stream, *[{"k": 1, "v": number} for number in range(200)])
        cluster.run_for(1)
    assert report(cluster) == {"runaway": "work"}
    assert [(each["query"], each["suspension"]["cause"]) for each in cluster.rejected] == [("runaway", "work")]
    cluster.run_for(2000)
    assert [row["n"] for row in cluster.rows("calm")] == [*range(1, 201), 0]


def test_steps_shorten_before_a_heavy_join_meets_its_limit(monkeypatch):
    monkeypatch.setattr("processors.queries.work.MAX_STEP_ROWS", 10_000)
    cluster = deployed(Cluster(1), KEYED, {"q": "select a.k from A#time(1 sec) a, B#time(1 sec) b where a.k = b.k"})
    cluster.send("A", *[{"k": 1}] * 50)
    for requests in (20, 400):
        for _ in range(requests):
            cluster.send("B", {"k": 1})
        cluster.run_for(1)
    assert (report(cluster), len(cluster.rows("q"))) == ({}, 50 * 420)


def test_of_statements_that_share_a_window_only_the_one_that_needs_it_long_is_over_its_state_limit():
    statements = {
        "long": "select count(*) as n from A#time(1 hour)",
        "short": "select count(*) as n from A#time(1 sec)",
        "groups": "select id, count(*) from B group by id",
        "held": "select count(*) as n from C#keepall()",
    }
    cluster = deployed(Cluster(2, max_state_bytes=20_000), KEYED, statements)

    def feed(seconds):
        for _ in range(seconds):
            for stream in "ABC":
                cluster.send(stream, *[{"k": 1, "id": f"{cluster.now} {number:080}"} for number in range(20)])
            cluster.run_for(1000)

    feed(30)
    assert report(cluster) == dict.fromkeys(["long", "groups", "held"], "state")
    before, held = used(cluster, "state_bytes"), cluster.rows("held")[-1]["n"]
    feed(30)
    after = used(cluster, "state_bytes")
    assert 20_000 < after["groups"] == before["groups"] < 2 * 25_000 and after["long"] < 5000
    assert sum(len(value) for _, value in cluster.stored()) < 80_000
    assert used(cluster, "rows")["short"] == len(cluster.rows("short")) >= 60 * 20
    cluster.max_state_bytes *= 2
    for node in cluster.nodes:
        node.crash("wiped")
    resume(cluster, "held")
    cluster.send("C", {"k": 1})
    cluster.run_for(1)
    assert cluster.rows("held")[-1] == {"n": held + 1}


def test_a_group_that_outgrows_a_record_goes_back_to_its_last_commit(monkeypatch):
    monkeypatch.setattr("processors.state.table.MAX_STATE_RECORD_BYTES", 200)
    cluster = deployed(Cluster(2), KEYED, {"q": "select count(*) as n, last(text) as text from A"})
    for text in ("a", "x" * 200):
        cluster.send("A", {"k": 1, "text": text})
        cluster.run_for(1)
    assert report(cluster) == {"q": "state"}
    resume(cluster, "q")
    cluster.send("A", {"k": 1, "text": "b"})
    cluster.run_for(1)
    assert cluster.rows("q") == [{"n": 1, "text": "a"}, {"n": 2, "text": "b"}]


def failing_for(query, step, armed):
    """Fails after the step, so that its work is half done."""

    def failing(self, flows, frontier):
        step(self, flows, frontier)
        if armed and self._node.query == query and armed.pop():
            raise ZeroDivisionError("a bug")

    return failing


def test_no_total_is_given_that_lacks_the_share_of_a_partition_that_has_failed(monkeypatch):
    armed = []
    monkeypatch.setattr(combiner._Combiner, "step", failing_for("q", combiner._Combiner.step, armed))
    cluster = deployed(Cluster(4), KEYED, {"q": "select count(*) as n from A#unique(k)"})
    cluster.expects_failures = True
    for key in range(12):
        armed += [True] * (key == 3)
        cluster.send("A", {"k": key})
        cluster.run_for(1)
        cluster.nodes[key % 4].crash("wiped")
    assert report(cluster) == {"q": "failure"}
    assert cluster.rows("q") == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert cluster.rejected[0]["error"] == "the query is suspended: it failed with ZeroDivisionError: a bug"


def test_a_failure_of_the_disk_is_not_blamed_on_a_statement():
    cluster = deployed(Cluster(1), KEYED, {"q": "select k, count(*) from A group by k"})
    cluster.settle()

    def read(keys):
        raise Exception("Corruption: block checksum mismatch")

    cluster.nodes[0].disk.read = read
    cluster.send("A", {"k": 1})
    with pytest.raises(Exception, match="Corruption"):
        cluster.settle()


@settings(max_examples=25, phases=[Phase.generate])
@given(st.integers(0, 1 << 32))
def test_a_failure_in_any_statement_changes_no_row_of_one_that_shares_its_windows(seed):
    draw, armed = random.Random(seed), []
    epl, keys = any_statement.statement(draw).epl, draw_keys(draw)
    operator = draw.choice((combiner._Combiner, output._Output))
    rough, calm = Cluster(3, seed, crashes=0.03), Cluster(3)
    rough.expects_failures = True
    with tiny_sizes(draw), pytest.MonkeyPatch.context() as patch:
        patch.setattr(operator, "step", failing_for("q", operator.step, armed))
        for cluster in (rough, calm):
            traffic = random.Random(seed)
            deployed(cluster, keys, {"other": epl, "q": epl})
            play_some(cluster, traffic)
            armed += [cluster is rough, *[False] * draw.randint(0, 5)]
            play_some(cluster, traffic)
            armed.clear()
            until = cluster.now + 50
            if report(cluster):
                cluster.run_for(draw.randint(0, 40))
                resume(cluster, "q")
            cluster.run_for(until - cluster.now)
            play_some(cluster, traffic)
        rows = [unordered(results_of(cluster, "other", cluster.now - 1)) for cluster in (rough, calm)]
        assert rows[0] == rows[1], epl
        for name in ("q", "other"):
            rough.put_query(name, None)
        rough.run_for(10)
    assert {each["error"] for each in rough.rejected} <= {
        "the query is suspended: it failed with ZeroDivisionError: a bug"
    }
    assert not [key for key, _ in rough.stored() if key.startswith((b"q", SIZES + b"q"))], epl


@settings(max_examples=20, phases=[Phase.generate])
@given(st.integers(0, 1 << 32))
def test_the_bytes_that_are_counted_are_those_on_the_disk(seed):
    draw = random.Random(seed)
    with tiny_sizes(draw):
        cluster = deployed(Cluster(2, seed, crashes=0.05), draw_keys(draw), {"q": any_statement.statement(draw).epl})
        for _ in range(3):
            play_some(cluster, draw)
        cluster.stored()
    for node in cluster.nodes:
        items = node.disk.values.items()
        sizes = {key[1:]: int.from_bytes(value) for key, value in items if key.startswith(SIZES)}
        for prefix, size in sizes.items():
            own = {key: value for key, value in items if key.startswith(prefix) and key != prefix}
            is_log = all(key[len(prefix) :].startswith(bytes(4)) for key in own)  # whose keys do not count
            assert size == sum(len(value) + len(key) * (not is_log) for key, value in own.items())
        assert sum(usage.state_bytes for usage in node.partition.usage()) <= sum(sizes.values())
        assert sum(len(value) for key, value in items if key.startswith(b"q")) < sum(sizes.values()) + 200
