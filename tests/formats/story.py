"""The history that a new sample is made from. It stops in the middle of everything."""

import random

from processors.queries import revisions
from schemas.backfill import Start
from schemas.catalog import AccessKey, Change, Registration
from schemas.envelope import Tick
from schemas.suspension import Suspension
from tests.engine.cluster import APP
from tests.entities.stores import event as stored
from tests.formats.world import USERS
from tests.profiles import desks

_STATEMENTS = {
    "count": "select count(*) as n from A",
    "sliding": "select irstream k, sum(v), avg(v), min(v), max(v) from A(v > 0)#time(2 sec) group by k",
    "shuffled": "select g, count(distinct k), median(v), stddev(v), first(v), last(v) from A#time(3 sec) group by g",
    "collected": "select window(v), maxby(v).id from C#length(3)",
    "joined": "insert into J select a.k as k, b.v as v from A#time(2 sec) a, B#time(2 sec) b where a.k = b.k",
    "inserted": "insert into J select k, v from C",
    "of_joined": "select sum(v) from J#time(1 sec) output last every 700 msec",
    "outer": "select rstream a.id from A#time(1 sec) a left outer join B#time(2 sec) b on a.k = b.k where b.k is null",
    "counted_join": "select a.id, c.id from A#length(2) a, C#unique(g) c where a.g = c.g",
    "tumbling": "select k, sum(v) from A#time_batch(1500 msec) group by k",
    "batches": "select id from C#length_batch(4) order by id desc limit 2",
    "either_batch": "select count(*) from B#time_length_batch(2 sec, 4)",
    "own_time": "select irstream id from C#ext_timed(sent, 1 sec)",
    "own_batches": "select sum(v) from C#ext_timed_batch(sent, 1500 msec)",
    "accumulated": "select rstream id from B#time_accum(2 sec)",
    "ranked": "select irstream id, prev(1, id), prior(2, id) from C#sort(2, v desc, id)",
    "per_key": "select k, sum(v) from A#groupwin(k)#length(2) group by k",
    "firsts": "select id from B#firstunique(v)",
    "subquery": "select id, (select max(v) from B#keepall() b where b.k = a.k) as most from A a",
    "rolled_up": "select k, g, count(*) from A#time(3 sec) group by rollup(k, g) output all every 2 sec",
    "throttled": "select k, count(*) from B group by k output first every 2 sec",
    "snapshots": "select id from A#time(1 sec) output snapshot every 1500 msec",
    "every_few": "select id from C output every 4 events",
    "absent": "select a.id from pattern [every a=A -> (timer:interval(800 msec) and not B(k = a.k))]",
    "sequence": "select a.id, c.id from pattern [every-distinct(a.v) a=A -> [2] B -> c=C where timer:within(9 sec)]",
    "rise": "select * from A match_recognize (partition by k measures L.id as id pattern (L H) define H as H.v > L.v)",
    "dated": "select k, sum(v) from T#time(1 sec) group by k",
    "dated_join": "select t.id, u.id from T#time(2 sec) t, U#length(2) u where t.g = u.g",
    "suspended": "select sum(v) from B#length(3)",
}
_SUM = {"type": "sum", "variable": "amount"}
_AGGREGATES = {
    "visits": {"type": "count"},
    "latest": {"type": "last", "variable": "amount"},
    "today": _SUM | {"window": {"type": "time", "size": 86_400_000}},
    "recent": _SUM | {"window": {"type": "sliding_time", "size": 120_000, "shift": 1000}},
    "last_few": {"type": "max", "variable": "amount", "window": {"type": "sliding_count", "size": 3, "shift": 1}},
}


def traffic(start, count):
    """One event in a millisecond, so that its order is the same in an archive."""
    draw, events = random.Random(start), []
    for number in range(count):
        at, stream = start + 30 * (number + 1), ("A", "B", "C", "A", "T", "U", "activity")[number % 7]
        event = {"id": at % 100_000, "k": draw.choice("abcd"), "g": draw.choice("xy"), "v": draw.randint(1, 9)}
        event["sent"] = at - draw.randint(0, 100)
        if stream == "activity":
            event = desks.event(draw.choice(USERS), at, amount=event["v"])
        events.append((at, stream, event, f"retry {at}" if stream == "A" else None))
    return events


def live(world):
    """Gives events that are to follow, of which the first is a repeat."""
    _set_up(world)
    for number, user in enumerate(USERS * 2):
        world.post(stored("$set", user, world.now - 2 * number, {f"p{number % 3}": number}, id=f"set {number}"))
    world.run_for(7000)  # which merges them
    world.post(stored("view", "ann", world.now, id="moves"), stored("view", "bob", world.now - 1, id="goes"))
    world.post(stored("view", "cy", world.now, id="erased"), channel="web")
    world.play(early := traffic(world.now, 84))
    world.archive = [(at, stream, event) for at, stream, event, _ in early if stream == "activity"]
    world.settle()
    world.now += 1
    world.define(aggregates={"backfilled": _SUM})
    world.settle()

    # Parcels that are in the topic, and others that wait in the state.
    world.play(traffic(world.now, 14))
    for node in world.nodes:
        node.fetch()
        node.work()
        node.commit()
        node.write_disk()

    # Records of every kind that no worker has read.
    catalog = world.history.current
    world.history.append(Change("backfill", catalog.version, backfill=Start(APP, {"backfilled": catalog.cut}, 2)))
    world.backfill("backfilled")
    for user in USERS[1:]:
        world.post(stored("view", user, world.now, id="moves"), retry_id=user.encode())
    world.delete({"eventId": "goes", "entityId": "bob"})
    world.erase("channel", channel="web")
    world.append(0, Tick([(1, 1)]))
    world.revise(lambda app, at: app.with_query("suspended", app.queries["suspended"].resumed(at)))
    late_set = stored("$set", "ann", world.now, {"p9": 9}, id="late")
    later = traffic(world.now + 20, 70)
    return [(world.now + 10, *early[0][1:]), (world.now + 20, "events", late_set, None), *later]


def _set_up(world):
    key = AccessKey("abcd", [APP], ["write", "read"])
    registration = Registration(1, "a shop", ["web"])
    world.history.append(Change("keys", 0, keys={"0" * 64: key}, registrations={APP: registration}))
    world.retain(compress_properties=True, remove_duplicates=True, duration_ms=3_600_000)
    for name, key in (("A", "k"), ("B", "k"), ("C", None)):
        world.put_stream(name, key, fields={"v": "integer"})
    for name, key in (("T", "k"), ("U", None)):
        world.put_stream(name, key, time="sent", lateness=200)
    for name, epl in _STATEMENTS.items():
        world.put_query(name, epl)
    world.revise(
        lambda app, at: revisions.put_query(app, "sliding", _STATEMENTS["sliding"], reset=False, at=at, gauges=9)
    )
    world.revise(
        lambda app, at: app.with_query("suspended", app.queries["suspended"].suspended(Suspension("request", "", at)))
    )
    triggers = {"regular": {"expression": "visits > 2", "needs_change": True}}
    models = {"m": desks.logistic(["visits"], triggers=[["regular"]])}
    world.define(variables=desks.AMOUNT, aggregates=_AGGREGATES, triggers=triggers, models=models)
