"""A rebuilt installation goes on as the old one does, with any partition count."""

import random
import uuid
from unittest.mock import patch

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from processors.effects import Effects
from schemas.backfill import Start
from schemas.catalog import Change
from schemas.topics import Topics
from services.moving.published import Published
from tests.engine import any_statement
from tests.engine.cluster import APP, Cluster
from tests.engine.scenario import results_of, unordered
from tests.entities import stores
from tests.moving.in_memory import archive_of, rebuild_into
from tests.profiles import desks

seeds = st.integers(0, 1 << 32)

ALARM = "select a.id from pattern [every a=A -> (timer:interval(60 msec) and not B(k = a.k))]"
RISE = "select * from A match_recognize (partition by k measures L.id as id pattern (L H) define H as H.v > L.v)"


def rebuilt(old, new, **options):
    return rebuild_into(new, archive_of(old, f"memory://{uuid.uuid4().hex}"), old.history, old.now, **options)


def send_some(clusters, draw, count):
    """One event a millisecond at most, since the archive and other partitions order ties differently."""
    for _, stream, event in any_statement.events(draw, count, 0):
        step = draw.choice((1, 1, 5, 20))
        for cluster in clusters:
            cluster.now += step
            cluster.send(stream, event | {"ts": cluster.now % 100_000})


def with_history(draw, partitions):
    """Statements come, change and go between the events."""
    old = Cluster(partitions)
    for stream in any_statement.STREAMS:
        old.put_stream(stream, draw.choice(("k", "k", "id", None)))
    old.put_query("alarm", ALARM)
    old.put_query("rise", RISE)
    for name in ("q0", "q1", "q2", "q0", "q3"):
        old.put_query(name, any_statement.statement(draw).epl, reset=True)
        send_some([old], draw, 8)
    old.put_query("q1", None)
    old.put_stream("C", "k", reset=True)
    send_some([old], draw, 8)
    return old


@settings(max_examples=15)
@given(seeds, st.sampled_from([(1, 4), (2, 2), (3, 5), (4, 1)]))
def test_statements_go_on_with_no_row_lost_or_repeated(seed, counts):
    """The old workers stop with their partitions at different points, and a copy of them never stops."""
    draw = random.Random(seed)
    stopped, unbroken = (with_history(random.Random(seed), counts[0]) for _ in range(2))
    for _ in range(draw.choice((0, 20, 40, 80))):
        node = draw.choice(stopped.nodes)
        node.fetch(draw.choice((5, 50)))
        node.work()
        node.commit()
    names, topics = list(stopped.history.current.app(APP).queries), Topics()
    published, new = Published(topics, 0), Cluster(counts[1])
    for name in names:
        for at, _, key, _ in stopped.results[APP, name]:
            published.count(topics.results(APP, name), at, key)
    feeds = {topics.results(APP, name) for name in names}
    with patch("services.moving.replaying._ROUND_BYTES", draw.choice((1, 500, 1 << 20))):
        rebuilt(stopped, new, emit=lambda _, effects: new.publish(published.remainder(effects, feeds)))

    unbroken.now = new.now
    send_some([unbroken, new], draw, 20)
    unbroken.run_for(150)
    new.run_for(150)
    assert unbroken.rows("alarm") or unbroken.rows("rise")
    for name in names:
        both = results_of(stopped, name, new.now - 1) + results_of(new, name, new.now - 1)
        epl = new.history.current.app(APP).queries[name].epl
        assert unordered(both) == unordered(results_of(unbroken, name, new.now - 1)), epl


def test_a_stream_on_event_time_keeps_its_clock_and_its_waiting_events():
    old = Cluster(2)
    old.put_stream("A", "k", time="sent", lateness=300)
    old.put_query("totals", "select k, sum(v) from A#time_batch(100 msec) group by k")
    for number in range(100):
        old.now += 100
        old.send("A", {"k": number % 7, "v": number, "sent": old.now - number % 3 * 120})
    old.run_for(1)
    before = Effects()
    new = rebuilt(old, Cluster(5), emit=lambda _, effects: before.dated_results.extend(effects.dated_results))
    new.publish(before)
    old.now = new.now
    assert new.rows("totals")
    for cluster in (old, new):
        cluster.send("A", {"k": 1, "v": 1000, "sent": cluster.now - 200})
        cluster.run_for(30_000)
    assert sum(row["sum(v)"] or 0 for row in new.rows("totals")) == sum(range(100)) + 1000
    assert unordered(new.timed_rows("totals")) == unordered(old.timed_rows("totals"))


@settings(max_examples=15)
@given(seeds)
def test_the_event_store_is_equal_after_replacements_deletions_erasures_and_retention(seed):
    draw = random.Random(seed)
    old = stores.StoreCluster(2)
    for _ in range(40):
        channel, chance = draw.choice(("", "", "web")), draw.random()
        old.now += 1
        if chance < 0.7:
            name, properties = draw.choice(("$set", "$set", "$unset", "view", "$delete")), {draw.choice("xy"): chance}
            at, chosen = old.now - draw.randrange(20_000), draw.choice((None, "id1", "id2"))
            old.post(stores.event(name, draw.choice("abcde"), at, properties, id=chosen), channel=channel)
        elif chance < 0.85 and (held := old.events(channel=channel)):
            old.delete(draw.choice(held), channel=channel)
        elif 0.85 < chance < 0.88:
            old.erase("channel", channel="web")
        elif chance > 0.93:
            old.retain(compress_properties=True, duration_ms=draw.choice((None, 60_000)))
        old.settle()
        old.run_for(7000)
    new = rebuilt(old, stores.StoreCluster(5))
    assume(old.events())
    for channel in ("", "web"):
        assert new.events(channel=channel) == old.events(channel=channel)
        assert new.entities(channel=channel) == old.entities(channel=channel)


def test_profiles_have_what_was_backfilled_and_not_what_was_erased():
    def visit(amount):
        for user in range(12):
            old.now += 3
            old.post(desks.event(user, old.now, amount=amount + user))

    old = desks.ScoringCluster(2)
    old.define(variables=desks.AMOUNT, aggregates={"visits": {"type": "count"}})
    visit(1000)
    old.now += 1
    old.erase()
    old.archive.clear()
    visit(100)
    total = {"type": "sum", "variable": "amount"}
    old.define(aggregates={"filled": total, "fresh": total})
    visit(10)
    catalog = old.history.current
    start = Start(APP, {"filled": catalog.cut}, 2)
    old.history.append(Change("backfill", catalog.version, backfill=start))
    old.backfill("filled")
    old.bid("3")
    new = rebuilt(old, desks.ScoringCluster(5))
    assert new.profile(3) == {"visits": 3, "filled": 116, "fresh": 13}
    assert [new.profile(user) for user in range(12)] == [old.profile(user) for user in range(12)]
