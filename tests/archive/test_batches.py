from itertools import accumulate, combinations

from hypothesis import given
from hypothesis import strategies as st

from schemas.event_store import STORE_STREAMS
from services.archive.reading import Moment
from services.archive.replay import batches

_STEPS = st.tuples(st.integers(0, 3), st.sampled_from(["A", "B", *STORE_STREAMS]), st.sampled_from([1, 400_000]))


@given(st.lists(_STEPS, max_size=30), st.integers(0, 10))
def test_batches_hold_each_event_once_and_reorder_only_within_the_slack(steps, slack_ms):
    times, streams = list(accumulate(step[0] for step in steps)), [step[1] for step in steps]
    moments = [Moment(times[n], stream, [b"%d" % n + b" " * size]) for n, (_, stream, size) in enumerate(steps)]
    made = list(batches(moments, slack_ms))
    sent = [(int(event[:2]), batch.stream) for batch in made for event in batch.events]
    assert sorted(sent) == list(enumerate(streams))
    assert len({(batch.at, batch.number) for batch in made}) == len(made)
    for (first, one), (second, other) in combinations(sent, 2):
        if first > second:
            assert one != other and {one, other} != set(STORE_STREAMS)
            assert times[first] - times[second] < slack_ms


def test_slack_joins_interleaved_streams():
    moments = [Moment(at, "AB"[at % 2], [b"{}"]) for at in range(100)]
    assert [len(list(batches(moments, slack_ms))) for slack_ms in (0, 1000)] == [100, 2]
