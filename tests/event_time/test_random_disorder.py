"""Events that come out of order give the rows that `headrace run` gives for the same events in order."""

import json
import random
from collections import defaultdict

from hypothesis import given, settings

from processors.queries.offline import Row, run_statements
from processors.queries.parser import parse
from processors.queries.planner import plan_app
from processors.queries.syntax import streams_read
from tests.engine import generate
from tests.engine.cluster import APP, Cluster, partition_for
from tests.engine.scenario import play, results_of, tiny_sizes, unordered
from tests.engine.test_random_statements import comparable_to_reference, draw_keys, seeds

YEAR_2001 = 1_000_000_000_000
LATENESS = 30


def deployed(cluster, keys, statements):
    for stream, key in keys.items():
        cluster.put_stream(stream, key, time="t", lateness=LATENESS, idle=1000)
    for name, epl in statements.items():
        cluster.put_query(name, epl)
    return cluster


def disordered(draw, count, keys, start):
    """(arrival, stream, event), with each event delayed by no more than the lateness."""
    events = [(stream, event | {"t": at}) for at, stream, event in generate.events(draw, count, YEAR_2001)]
    events.sort(key=lambda each: each[1]["t"] + draw.choice((0, 0, 3, LATENESS)))
    arrivals, partition = [], 0
    for stream, event in events:
        # Within a millisecond, partitions take their turns by number.
        before, partition = partition, partition_for(keys[stream], event, 8)
        start += max(draw.choice((0, 0, 0, 7)), partition < before)
        arrivals.append((start, stream, event))
    return arrivals


def rows_of_run(statements, arrivals, until):
    script = ";".join(f"@Name('{name}') {epl}" for name, epl in statements.items())
    events = sorted(((event["t"], stream, event) for _, stream, event in arrivals), key=lambda each: each[0])
    read = {source.stream for epl in statements.values() for source in streams_read(parse(epl))}
    rows = defaultdict(list)
    for row in run_statements(script, events, next((at for at, stream, _ in events if stream in read), 0), until):
        assert isinstance(row, Row), row
        rows[row.query].append((row.at, row.leaving, json.loads(row.row)))
    return rows


def assert_rows_of_run(seed, keys, statements, partitions, skipped=lambda plan: (), crashes=0.05):
    draw = random.Random(seed)
    with tiny_sizes(draw):
        cluster = deployed(Cluster(partitions, seed, crashes=crashes), keys, statements)
        arrivals = disordered(draw, 40, keys, cluster.now)
        play(cluster, arrivals, draw)
        for ms in (2500, 1, 1, 1):  # what a step derives without input goes on in the next millisecond
            cluster.run_for(ms)
    until = max(event["t"] for *_, event in arrivals) + 150
    expected = rows_of_run(statements, arrivals, until)
    assert not cluster.rejected
    for name in statements.keys() - skipped(plan_app(APP, cluster.history.current.app(APP))):
        assert unordered(results_of(cluster, name, until)) == unordered(expected[name]), statements[name]
    return expected


def on_the_epochs_grid(plan):
    """The statements whose intervals start at the epoch, as they are spread, and those that read their rows."""
    found, streams = set(), set()
    for name, statement in plan.statements.items():
        if (statement.spread and statement.bound.rate) or streams.intersection(statement.bound.reads):
            found.add(name)
            streams |= {statement.bound.insert.stream} if statement.bound.insert else set()
    return found


@settings(max_examples=15)
@given(seeds)
def test_random_statements_on_one_and_eight_partitions_with_crashes(seed):
    draw = random.Random(seed)
    keys = draw_keys(draw)
    statements = {name: each.epl for name, each in comparable_to_reference(generate.statements(draw)).items()}
    for partitions in (1, 8):
        assert_rows_of_run(seed, keys, statements, partitions, on_the_epochs_grid)


@settings(max_examples=15)
@given(seeds)
def test_a_replaced_statement_keeps_its_windows_and_its_waiting_events(seed):
    draw = random.Random(seed)
    keys = draw_keys(draw)
    old = "insert into D select k, sum(v) as n from A#time(50 msec) group by k"
    statements = {"q": old.replace("sum(v)", "max(v)"), "reader": "select irstream * from D#time(5 msec)"}
    with tiny_sizes(draw):
        cluster = deployed(Cluster(draw.choice((1, 8)), seed, crashes=0.05), keys, statements | {"q": old})
        arrivals = disordered(draw, 60, keys, cluster.now)
        play(cluster, arrivals[:30], draw)
        cluster.put_query("q", statements["q"])
        play(cluster, [(at + 1, *rest) for at, *rest in arrivals[30:]], draw)
        for ms in (2500, 1, 1, 1):  # what a step derives without input goes on in the next millisecond
            cluster.run_for(ms)
    since = max(event["t"] for *_, event in arrivals[:30]) + 6
    until = max(event["t"] for *_, event in arrivals) + 150
    expected = rows_of_run(statements, arrivals, until)
    assert not cluster.rejected
    for name in statements:
        rows = [row for row in results_of(cluster, name, until) if row[0] >= since]
        assert unordered(rows) == unordered([row for row in expected[name] if row[0] >= since])
    assert len(results_of(cluster, "reader", until)) == len(expected["reader"])


@settings(max_examples=12)
@given(seeds)
def test_a_restarted_clock_does_not_overtake_its_events_in_a_shuffle(seed):
    statements = {"writer": "insert into D select * from A", "reader": "select count(*) as n from D"}
    assert_rows_of_run(seed, dict.fromkeys("ABC", "k"), statements, 2, crashes=0.3)
