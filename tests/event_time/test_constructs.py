"""Each construct gives, over events out of order, what it gives over the same events in order."""

import pytest

from tests.event_time.test_random_disorder import assert_rows_of_run

WINDOWS = [
    "length(3)",
    "length_batch(3)",
    "time_batch(20 msec, 0L)",
    "time_length_batch(20 msec, 3)",
    "time_accum(10 msec)",
    "firsttime(40 msec)",
    "ext_timed(t, 20 msec)",
    "unique(g)",
    "groupwin(g)#length(2)",
    "sort(3, v desc)",
]
STATEMENTS = [
    *(f"select irstream k, v from A#{window}" for window in WINDOWS),
    "select g, count(*) as n from A#time_batch(20 msec, 0L) group by g",
    'select count(*) as n from A#time_batch(20 msec, "FORCE_UPDATE, START_EAGER")',
    "select g, sum(v) as n from A#time(20 msec) group by rollup(g)",
    "select sum(v) as n from A#length(4) output snapshot every 15 msec",
    "select v from A output first every 15 msec",
    "select v from A output every 3 events order by v limit 2",
    "select prior(1, v) as a, prev(1, v) as b, current_timestamp() as now from A#length(3)",
    "select v, (select max(b.v) from B#time(30 msec) b where b.g = a.g) as most from A a",
    "select a.v as a, b.v as b from A a unidirectional, B#unique(k) b where a.k = b.k",
    "select a.v as a, b.v as b from pattern [every a=A -> b=B(k = a.k) where timer:within(40 msec)]",
    "select a.v as a from pattern [every a=A -> (timer:interval(20 msec) and not B(g = a.g))]",
    "select a.v as a, c.v as c from pattern [every a=A -> B -> timer:interval(5 msec) -> c=C]",
    "select * from pattern [every (timer:interval(10 msec) and not A and not B and not C)]",
    "select * from A match_recognize (partition by g measures x.v as a, y.v as b pattern (x y) define y as y.v > x.v)",
]


@pytest.mark.parametrize("epl", STATEMENTS)
def test_on_one_partition_and_on_eight(epl):
    for seed, key, partitions in ((1, None, 1), (2, "k", 8)):
        assert assert_rows_of_run(seed, dict.fromkeys("ABC", key), {"q": epl}, partitions)["q"]
