"""Spoilt input to the parsers that need no server is refused or taken. Nothing else may come of it."""

import re
from collections import Counter
from contextlib import suppress

import msgspec

from processors.partition.shuffle import ShuffleGap
from processors.queries import norikra, revisions
from processors.scoring.paths import compile_path
from schemas.envelope import Archived, Backfill, Claim, Envelope, Erasure, Slice, Tick
from schemas.errors import Refusal
from schemas.wire import FORMAT
from tests.engine import any_statement
from tests.engine.cluster import APP, START, Cluster
from tests.entities import stores
from tests.expressions import generate as expressions
from tests.limits.mutation import altered, any_value, draws, spliced
from tests.patterns import generate as patterns
from tests.profiles import desks
from tests.rules.reference import random_document, random_rule

_tokens = re.compile(r"'[^']*'|[\w.]+|->|[<>!]=|\S").findall
ODD_WORDS = _tokens(
    "0 -1 1e308 0.0 9223372036854775807 99999999999999999999 null true '' '(' * `a b` ? [ 0 ] { } ; @ \\ é \0 "
    "insert into A days current_timestamp is not between like in as distinct unidirectional first last window"
)
FIELDS = ["id", "k", "g", "v", "ts", "i", "j", "f", "s", "t"]


def statement(draw):
    match draw.randrange(6):
        case 0:
            return f"select * from pattern [{patterns.PatternMaker(draw, tame=False).pattern()}]"
        case 1:
            return patterns.recognize(draw)
        case 2:
            return f"select {expressions.expression(draw, draw.choice('IFS'), 3)} from A"
    return any_statement.statement(draw).epl


def test_epl_through_planning_and_some_events():
    outcomes = Counter()
    for draw in draws(400):
        own = _tokens(statement(draw))
        spare = draw.choice((ODD_WORDS, own, _tokens(statement(draw))))
        if draw.random() < 0.5:  # a word for a word, which more often still parses
            place = draw.choice([at for at, token in enumerate(own) if token[0].isalnum()])
            epl = " ".join([*own[:place], draw.choice(spare), *own[place + 1 :]])
        else:
            epl = " ".join(spliced(draw, own, spare))
        print(epl)
        with suppress(Refusal):
            norikra.survey(epl, None)
        cluster = Cluster(2)
        cluster.put_stream("A", "id")
        try:
            cluster.put_query("q", epl)
        except Refusal:
            outcomes["refused"] += 1
            continue
        outcomes["ran"] += 1
        revisions.explanation(cluster.history.current.app(APP), "q")
        for number, (at, stream, event) in enumerate(any_statement.events(draw, 8, cluster.now)):
            cluster.now = at
            odd = {name: any_value(draw) for name in draw.sample(FIELDS, draw.randrange(4))}
            cluster.send(stream, expressions.event(draw) | event | odd | {"id": number})
        cluster.run_for(100)  # which fails if a statement does
    assert min(outcomes["refused"], outcomes["ran"]) > 25


def test_jsonpath():
    outcomes = Counter()
    for draw in draws(1000):
        spare = draw.choice((random_rule(draw)[0], "$@.[]()?*,:'\"\\/-0=~<!&| \0é9999999999999999999e", ".length()"))
        print(text := "".join(spliced(draw, random_rule(draw)[0], list(spare))))
        try:
            rule = compile_path(text)
            for document in (random_document(draw), any_value(draw)):
                msgspec.json.encode(rule(document))
            outcomes["ran"] += 1
        except Refusal:
            outcomes["refused"] += 1
    assert min(outcomes["refused"], outcomes["ran"]) > 100


def busy_cluster():
    cluster = desks.ScoringCluster(2)
    cluster.define(variables=desks.AMOUNT, aggregates={"sum": {"type": "sum", "variable": "amount"}})
    cluster.put_stream("A", "id")
    cluster.put_query("q", "select k, sum(v) from A#time(1 sec) group by k")
    cluster.put_query("seen", "select id from A")
    cluster.settle()
    return cluster


def spoilt(draw, value):
    if draw.random() < 0.2:
        packed = msgspec.msgpack.encode(value)
        return FORMAT + bytes(spliced(draw, packed, [*packed, *range(256)]))
    return FORMAT + msgspec.msgpack.encode(altered(draw, value))


def some_record(draw, cluster):
    def text(value):
        return msgspec.json.encode(altered(draw, value) if draw.random() < 0.5 else value)

    activity, stored = (
        desks.event(amount=2),
        stores.event(draw.choice(("$set", "$delete", "view")), "u", START, {"a": 1}),
    )
    bid = {"key": "u", "user": "u", "time": START, "event_type": "bid", "request": {"id": "r", "imp": [{"id": "1"}]}}
    bid |= {"reply": [{"id": "r", "impid": "1", "scores": {"m": 1.0}}], "models": {"m": 1}, "features": [{"sum": 1}]}
    stream, key, event = draw.choice(
        (
            ("A", "id", {"id": 1, "k": 1, "v": 1}),
            ("activity", "user_id", activity),
            ("bids", "key", bid),
            ("events", "entityId", stored),
            ("deletions", "entityId", {"eventId": stored["eventId"], "entityId": "u"}),
        )
    )
    since = cluster.history.current.app(APP).scoring.aggregates["sum"].since
    return draw.choice(
        (
            *[Envelope([Slice(APP, stream, key, draw.randbytes(4), text([event]), [1], b"ticket")])] * 5,
            Envelope([], [Claim(APP, "", START, 1, [stored["eventId"]])]),
            Tick([(1, 0)]),
            Erasure(APP, "channel", "c"),
            Backfill(APP, {"sum": since}, [Archived(START - 5, 1, "activity", text(activity))]),
        )
    )


def test_records_of_the_events_topic_leave_the_partition_working():
    for draw in draws(30):
        cluster = busy_cluster()
        for _ in range(50):
            record = msgspec.msgpack.decode(msgspec.msgpack.encode(some_record(draw, cluster)))
            print(value := spoilt(draw, record) if draw.random() < 0.7 else FORMAT + msgspec.msgpack.encode(record))
            cluster.nodes[0].events.append((cluster.now, value))
            cluster.run_for(1)
        cluster.send("A", {"id": "last"})
        cluster.run_for(2000)
        assert cluster.rows("seen")[-1] == {"id": "last"}


def test_a_spoilt_parcel_is_believed_or_shows_as_a_gap():
    outcomes = Counter()
    for draw in draws(200):
        cluster = busy_cluster()
        cluster.expects_failures = True  # rows of another shape stop their statement
        cluster.send("A", *({"id": number, "k": number, "v": 1} for number in range(4)))
        for node in cluster.nodes:
            node.fetch(), node.work(), node.commit()
        inbox = max((node.shuffle for node in cluster.nodes), key=len)
        print(value := spoilt(draw, msgspec.msgpack.decode(inbox[-1][1:])))
        inbox[-1] = value
        try:
            cluster.run_for(2000)
            outcomes["went on"] += 1
        except ShuffleGap:
            outcomes["gap"] += 1
    assert min(outcomes["went on"], outcomes["gap"]) > 10
