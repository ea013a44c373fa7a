"""Random patterns give the same rows however they are spread, scheduled, batched and interrupted."""

import random
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.cluster import Cluster
from tests.engine.scenario import in_cluster_order, play, results_of, tiny_sizes, unordered
from tests.patterns import generate

seeds = st.integers(0, 1 << 32)

_TINY = {
    "bags.PAGE_ITEMS": (1, 2),
    "deadlines.YOUNG_BYTES": (0, 0, 60, 200),
    "deadlines.UNSAVED_ROWS": (0, 2, 100),
    "matching.STEP_ROUNDS": (1, 2),
    "shelf.PAGE_MARKS": (8, 16),
}


@contextmanager
def all_tiny(draw):
    with tiny_sizes(draw), ExitStack() as stack:
        for name, values in _TINY.items():
            stack.enter_context(patch(f"processors.queries.patterns.{name}", draw.choice(values)))
        yield


def rows_of(cluster, keys, statements, events, draw):
    for stream, key in keys.items():
        cluster.put_stream(stream, key)
    for name, epl in statements.items():
        cluster.put_query(name, epl)
    play(cluster, [(cluster.now + at, stream, event) for at, stream, event in events], draw)
    cluster.run_for(100)
    assert not cluster.rejected
    return {name: unordered(results_of(cluster, name, cluster.now - 1)) for name in statements}


def assert_same_on_one_and_eight(seed, make, streams, count):
    draw = random.Random(seed)
    keys = {stream: draw.choice(("k", "k", "j", None)) for stream in streams}
    statements = {f"q{number}": make(draw) for number in range(3)}
    events = in_cluster_order(generate.events(draw, count, 0, streams, gaps=(0, 0, 1, 2, 5, 10), keys=3), keys)
    calm = rows_of(Cluster(1), keys, statements, events, draw)
    with all_tiny(draw):
        rough = rows_of(Cluster(8, seed, crashes=0.1), keys, statements, events, draw)
    for name, epl in statements.items():
        assert rough[name] == calm[name], epl


@settings(max_examples=40)
@given(seeds)
def test_patterns_on_one_and_eight_partitions_with_crashes(seed):
    def make(draw):
        pattern = generate.PatternMaker(draw, tame=False, linked=draw.random() < 0.6).pattern()
        if pattern.startswith("every t0=") and draw.random() < 0.3:
            return f"select t0.k, count(*) as c from pattern [{pattern}] group by t0.k"
        return f"select * from pattern [{pattern}]"

    assert_same_on_one_and_eight(seed, make, generate.STREAMS[:3], 30)


@settings(max_examples=25)
@given(seeds)
def test_match_recognize_on_one_and_eight_partitions_with_crashes(seed):
    assert_same_on_one_and_eight(seed, generate.recognize, "A", 16)


@settings(max_examples=40)
@given(seeds)
def test_the_quick_way_gives_the_rows_of_the_general_one_and_both_leave_nothing(seed):
    draw = random.Random(seed)
    tests = draw.choice(("k = a.k", "k = a.j, j = a.k", "k = a.k, v > a.v", "v > a.v", "v = 0", "k = a.none"))
    second = f"{draw.choice(('', 'b='))}{draw.choice('AB')}({tests})"
    wait = draw.choice((f"{second} where timer:within(40 msec)", f"(not {second} and timer:interval(40 msec))"))
    statements = {"q": f"select * from pattern [every a=A -> {wait}]"}
    keys = {stream: draw.choice(("k", None)) for stream in "AB"}
    events = generate.events(draw, 60, 0, "AAB", gaps=(0, 0, 1, 2, 5, 10, 1, 1, 50), keys=draw.choice((1, 4)))
    quick, general = Cluster(2, seed, crashes=0.15), Cluster(2)
    with all_tiny(draw):
        found = rows_of(quick, keys, statements, events, draw)
        with patch("processors.queries.patterns.planning._deadline", return_value=None):
            slow = {"q": statements["q"] + " "}  # plans are cached by their text
            assert found == rows_of(general, keys, slow, events, draw)
    for cluster in (quick, general):
        kept = [value for key, value in cluster.stored() if key.lstrip(b"~").startswith(b"q")]
        assert len(kept) <= 6 * cluster.partitions
        assert sum(map(len, kept)) < 200  # counters, and the every that waits for an A
