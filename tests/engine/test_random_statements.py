"""Random statements give the same rows however they are spread, scheduled, batched and interrupted."""

import random
from math import inf

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine import generate
from tests.engine.cluster import Cluster
from tests.engine.reference import run_all
from tests.engine.scenario import in_cluster_order, placed, play, results_of, tiny_sizes, unordered

seeds = st.integers(0, 1 << 32)


def draw_keys(draw):
    return {stream: draw.choice(("k", "k", "k", "v", None)) for stream in generate.STREAMS}


def deployed(cluster, keys, statements):
    for stream, key in keys.items():
        cluster.put_stream(stream, key)
    for name, statement in statements.items():
        cluster.put_query(name, statement.epl)
    return cluster


def comparable_to_reference(statements):
    """Leaves out readers of several statements' rows at one instant, or of one update's, whose order is open."""
    kept, derived = {}, set()
    for name, statement in statements.items():
        reads = {side.stream for side in statement.sides}
        inputs = reads - set(generate.STREAMS)
        plain = not (statement.aggregated or statement.rate) and all(side.join == "inner" for side in statement.sides)
        if inputs <= derived and (plain or not inputs):
            kept[name] = statement
            derived |= {statement.insert[1]} if statement.insert else set()
    return kept


@settings(max_examples=120)
@given(seeds)
def test_one_and_eight_partitions_give_the_rows_of_the_reference(seed):
    draw = random.Random(seed)
    keys, statements = draw_keys(draw), comparable_to_reference(generate.statements(draw))
    clusters = [deployed(Cluster(1), keys, statements), deployed(Cluster(8, seed), keys, statements)]
    events = in_cluster_order(generate.events(draw, 40, clusters[0].now), keys)
    until = events[-1][0] + 150
    registered = clusters[0].history.current.app("shop").queries
    keyed = [name for name, each in statements.items() if any(keys.get(side.stream) for side in each.sides)]
    expected = run_all(statements, placed(events), until, {name: registered[name].started for name in keyed})
    for cluster in clusters:
        play(cluster, events, draw)
        cluster.run_for(151)
        assert not cluster.rejected
        for name, statement in statements.items():
            assert unordered(results_of(cluster, name, until)) == unordered(expected[name]), statement.epl


def assert_same_as_a_calm_run(seed, scenario):
    """`scenario` drives a cluster. It gets one generator for what happens, and another for how events are batched."""
    partitions = random.Random(seed).choice((1, 2, 3, 8))
    calm = Cluster(partitions)
    scenario(calm, random.Random(seed), random.Random(0))
    with tiny_sizes(random.Random(seed)):
        rough = Cluster(partitions, seed, crashes=0.1)
        scenario(rough, random.Random(seed), random.Random(1))
    for _, name in calm.results | rough.results:
        rows = results_of(rough, name, calm.now - 1)
        assert unordered(rows) == unordered(results_of(calm, name, calm.now - 1)), name
    assert rough.rejected == calm.rejected == []


@settings(max_examples=80)
@given(seeds)
def test_crashes_scheduling_and_tiny_sizes_change_no_row(seed):
    def scenario(cluster, draw, batching):
        deployed(cluster, draw_keys(draw), generate.statements(draw))
        play(cluster, list(generate.events(draw, 40, cluster.now)), batching)
        cluster.run_for(250)

    assert_same_as_a_calm_run(seed, scenario)


@settings(max_examples=60)
@given(seeds)
def test_catalog_changes_take_effect_at_their_cut_whatever_happens(seed):
    def scenario(cluster, draw, batching):
        statements = generate.statements(draw)
        deployed(cluster, draw_keys(draw), statements)
        for _ in range(4):
            play(cluster, list(generate.events(draw, 12, cluster.now)), batching)
            name = draw.choice(list(statements))
            old, change = statements[name], draw.choice(("output", "output", "output", "add", "remove", "key"))
            if change == "output" and not old.insert:
                cluster.put_query(name, generate.with_output(draw, old, aggregated=draw.random() < 0.8).epl, reset=True)
            elif change == "remove":
                cluster.put_query(name, None, reset=True)
            elif change == "key":
                cluster.put_stream(draw.choice(generate.STREAMS), draw.choice(("k", "v", None)), reset=True)
            else:
                cluster.put_query(f"late{cluster.now}", generate.statement(draw, generate.STREAMS).epl)
        play(cluster, list(generate.events(draw, 12, cluster.now)), batching)
        cluster.run_for(250)

    assert_same_as_a_calm_run(seed, scenario)


@settings(max_examples=80)
@given(seeds)
def test_a_replaced_statement_goes_on_as_if_it_had_always_been_there(seed):
    draw = random.Random(seed)
    while True:
        old = generate.statement(draw, generate.STREAMS)
        if all(side.window_ms and side.join == "inner" for side in old.sides):
            break
    while (new := generate.with_output(draw, old, aggregated=True)).rate:
        pass
    keys = draw_keys(draw)
    with tiny_sizes(draw):
        cluster = deployed(Cluster(8, seed, crashes=0.05), keys, {"q": old})
        before = in_cluster_order(generate.events(draw, 30, cluster.now), keys)
        play(cluster, before, draw)
        cluster.put_query("q", new.epl)
        cut = cluster.now
        after = in_cluster_order(generate.events(draw, 15, cut), keys)
        play(cluster, after, draw)
        cluster.run_for(100)
    until = cluster.now - 1
    expected = run_all({"q": new}, placed(before + after), until, {})["q"]
    rows = results_of(cluster, "q", until)
    assert unordered([row for row in rows if row[0] >= cut]) == unordered([row for row in expected if row[0] >= cut])


@settings(max_examples=60)
@given(seeds)
def test_statements_that_come_and_go_do_not_disturb_each_other(seed):
    draw = random.Random(seed)
    keys, streams = draw_keys(draw), generate.STREAMS[:2]
    statements, lifetimes, events = {}, {}, []
    with tiny_sizes(draw):
        cluster = deployed(Cluster(8, seed, crashes=0.05), keys, {})
        for number in range(5):
            if statements and draw.random() < 0.4:
                gone = draw.choice(list(statements))
                cluster.put_query(gone, None)
                lifetimes[gone][1] = min(lifetimes[gone][1], cluster.now - 2)
            name = f"q{number}"
            statements[name] = generate.statement(draw, streams)
            cluster.put_query(name, statements[name].epl)
            lifetimes[name] = [cluster.now, inf]
            more = in_cluster_order(generate.events(draw, 10, cluster.now), keys)
            play(cluster, more, draw)
            events += more
        cluster.run_for(100)
    for name, statement in statements.items():
        start, until = lifetimes[name][0], min(lifetimes[name][1], cluster.now - 1)
        origin = start if any(keys[side.stream] for side in statement.sides) else None
        seen = placed([event for event in events if event[0] >= start])
        expected = run_all({name: statement}, seen, until, {name: origin})[name]
        assert unordered(results_of(cluster, name, until)) == unordered(expected), statement.epl
