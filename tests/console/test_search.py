"""The backward search for a stream's latest events, against a forward reading of the whole topic."""

import json
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from ingest.results.recent import Search
from schemas.envelope import Envelope, Erasure, Slice, Tick
from schemas.wire import pack

KINDS = st.sampled_from([*3 * ["ours"], "other stream", "other app", "tick", "stray", "erasure", "other erasure"])
LOGS = st.lists(st.tuples(st.integers(0, 2), KINDS, st.integers(1, 3)), max_size=60)


def record(kind, events):
    if kind == "tick":
        return Tick()
    app = "other" if kind in ("other app", "other erasure") else "shop"
    if kind.endswith("erasure"):
        return Erasure(app, "app")
    return Envelope([Slice(app, "B" if kind == "other stream" else "A", None, None, json.dumps(events).encode())])


class Topic:
    def __init__(self, log):
        self.partitions, standing, self.records_read = [[], [], []], [[], [], []], 0
        for at, (partition, kind, count) in enumerate(log):
            events = [{"n": [at, index]} for index in range(count)]
            self.partitions[partition].append((at, b"text" if kind == "stray" else pack(record(kind, events))))
            if kind == "ours":
                standing[partition] += events
            elif kind == "erasure":
                standing[partition] = []
        self.standing = sorted((event["n"] for events in standing for event in events), reverse=True)

    def scan(self, spans, take):
        for number, span in enumerate(spans):
            for at, value in self.partitions[span.partition][span.start : span.end]:
                if not take(number, SimpleNamespace(timestamp=lambda at=at: (1, at), value=lambda value=value: value)):
                    break
                self.records_read += 1

    def search(self, limit):
        recent = Search("events", list(map(len, self.partitions)), "shop", "A", limit).run(self)
        return [json.loads(bytes(each.event))["n"] for each in recent.events], recent.cut_short


@given(LOGS, st.integers(1, 30))
def test_it_finds_the_latest_events_that_stand(log, limit):
    topic = Topic(log)
    assert topic.search(limit) == (topic.standing[:limit], False)


@given(LOGS, st.integers(0, 30))
def test_out_of_budget_it_says_so_and_shows_nothing_erased(log, budget):
    topic = Topic(log)
    with patch("ingest.results.recent.MAX_SEARCHED_RECORDS", budget):
        found, cut_short = topic.search(1000)
    assert topic.records_read <= budget + 1
    assert all(event in topic.standing for event in found)
    assert cut_short or found == topic.standing


def test_a_busy_stream_needs_only_the_end_of_the_topic():
    topic = Topic([(at % 3, "ours", 2) for at in range(3000)])
    assert topic.search(20) == (topic.standing[:20], False)
    assert topic.records_read < 70
