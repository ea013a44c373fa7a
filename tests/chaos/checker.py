"""Compares what an installation shows with what its clients had acknowledged. It uses no code of Headrace's.

The queries `orders` and `payments` say when Kafka stored each event. Those times are checked against the clients' own,
and every other query's rows follow from them, to the millisecond.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos.reference import entity_states, profile_states, query_rows

LOST, REPEATED, UNEXPECTED = "lost", "repeated", "unexpected"
_ENTITY_FIELDS = ("event", "entityId", "eventTime")


@dataclass(frozen=True)
class Finding:
    place: str
    kind: str
    items: list

    def __str__(self):
        return f"{self.place}: {len(self.items)} {self.kind}, such as {', '.join(self.items[:3])}"


def check(ledger, evidence):
    parts = (_queries, _passing_queries, _entities, _scores, _bids, _archive)
    findings = [finding for part in parts for finding in part(ledger, evidence)]
    return [*findings, *_compare("rejected", [], [value for _, _, value in evidence.rejected])]


def _compare(place, expected, found):
    wanted, got = (Counter(json.dumps(item, sort_keys=True) for item in items) for items in (expected, found))
    surplus = list((got - wanted).elements())
    kinds = {
        LOST: list((wanted - got).elements()),
        REPEATED: [item for item in surplus if item in wanted],
        UNEXPECTED: [item for item in surplus if item not in wanted],
    }
    return [Finding(place, kind, items) for kind, items in kinds.items() if items]


def _sent(ledger, stream):
    return [event for _, event in ledger.events[stream]]


def _rows(evidence, query):
    """In order of time, then partition, then offset."""
    return sorted(((at, row) for at, _, row in evidence.results[query]), key=lambda each: each[0])


def _queries(ledger, evidence):
    orders, payments = _rows(evidence, "orders"), _rows(evidence, "payments")
    if findings := [*_arrivals(ledger, "Order", orders), *_arrivals(ledger, "Payment", payments)]:
        return findings
    batch_end = next((at for at, _ in _rows(evidence, "batches")), 0)
    expected = query_rows(orders, payments, batch_end)
    return [finding for query, rows in expected.items() for finding in _compare(query, rows, _rows(evidence, query))]


def _arrivals(ledger, stream, rows):
    if findings := _compare(stream, _sent(ledger, stream), [row for _, row in rows]):
        return findings
    spans = {event["id"]: span for span, event in ledger.events[stream]}

    def is_timely(at, sent, acknowledged):
        # An event behind the barrier of a change gets that change's time.
        latest = max([acknowledged, *(end for start, end in ledger.changes if start <= acknowledged)])
        return sent <= at <= latest + 1

    untimely = [(at, row) for at, row in rows if not is_timely(at, *spans[row["id"]])]
    return _compare(f"times of {stream}", [], untimely)


def _passing_queries(ledger, evidence):
    """Each sees the orders sent while it surely stood, and may see those that raced with its coming or going."""
    forever = (float("inf"),) * 2
    for query, (put, *deletions) in ledger.passing.items():
        deleted = next(iter(deletions), forever)
        rows = [row for _, row in _rows(evidence, query)]
        seen = {row["id"] for row in rows}
        expected = [
            order["id"]
            for (sent, acknowledged), order in ledger.events["Order"]
            if (put[1] < sent and acknowledged < deleted[0])
            or (order["id"] in seen and put[0] <= acknowledged and sent <= deleted[1])
        ]
        yield from _compare(query, expected, [row["id"] for row in rows])
        counted = _numbered((row["customer"], None) for row in rows)
        yield from _compare(
            f"counts of {query}",
            [(name, number) for name, number, _ in counted],
            [(row["customer"], row["n"]) for row in rows],
        )


def _numbered(pairs):
    """Gives each value its place among those of its key, so that order counts."""
    places = defaultdict(int)
    for key, value in pairs:
        places[key] += 1
        yield key, places[key], value


def _entities(ledger, evidence):
    events = _sent(ledger, "events")
    states = list(entity_states(events))
    published = [(json.loads(key)[2], value and value["properties"]) for _, key, value in evidence.entity_records]
    yield from _compare("entities topic", _numbered(states), _numbered(published))
    standing = [(name, properties) for name, properties in dict(states).items() if properties is not None]
    yield from _compare("entities table", standing, evidence.entities.items())
    yield from _compare("event store", map(_identity, events), map(_identity, evidence.stored_events))


def _identity(event):
    return [event[field] for field in _ENTITY_FIELDS]


def _scores(ledger, evidence):
    states = list(profile_states(_sent(ledger, "activity")))
    scored = [(each["user"], each["features"]) for _, _, each in evidence.scores if each["kind"] == "event"]
    yield from _compare("scores", states, scored)
    yield from _compare("profiles", dict(states).items(), evidence.profiles.items())


def _bids(ledger, evidence):
    """Prices that were sent stand once. Others may stand once, as a gateway can die before it replies or withdraws."""
    records = [each for _, _, each in evidence.scores]
    withdrawn = {each["request_id"] for each in records if each["kind"] == "withdrawal"}
    bids = [(each["request_id"], each["reply"]) for each in records if each["kind"] == "bid"]
    priced = [(name, reply) for name, reply in ledger.bids.items() if reply]
    unanswered = {name: reply for name, reply in bids if name in ledger.bids and not ledger.bids[name]}
    yield from _compare("bids", [*priced, *unanswered.items()], bids)
    yield from _compare("withdrawals", [], [name for name, _ in priced if name in withdrawn])


def _archive(ledger, evidence):
    archived = evidence.archive
    for stream in ("Order", "Payment", "activity"):
        yield from _compare(f"archive of {stream}", _sent(ledger, stream), archived[stream])
    yield from _compare(
        "archive of events", map(_identity, _sent(ledger, "events")), map(_identity, archived["events"])
    )
    priced = [name for name, reply in ledger.bids.items() if reply]
    logged = [each["request"]["id"] for each in archived["bids"]]
    yield from _compare("archive of bids", priced, [name for name in logged if ledger.bids.get(name)])
