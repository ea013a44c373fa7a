"""The app under test, and what it must give, worked out in the plainest way. Nothing here comes from the engine."""

from collections import defaultdict
from itertools import groupby

JOIN_MS = 4000
PATIENCE_MS = 2000
BATCH_MS = 2000
RECENT_MS = 3000
LENGTH = 5

STREAMS = {"Order": {"key": "id"}, "Payment": {"key": "id"}}
_TOTALS = "select customer, count(*) as n, sum(amount) as total from Order"
QUERIES = {
    "orders": "select * from Order",
    "payments": "select * from Payment",
    "paid": f"select o.id as id, o.amount as amount from Order#time({JOIN_MS} msec) o, Payment#time({JOIN_MS} msec) p"
    " where o.id = p.id",
    "unpaid": "select o.id as id from pattern"
    f" [every o=Order -> (timer:interval({PATIENCE_MS} msec) and not Payment(id = o.id))]",
    "batches": f"{_TOTALS}#time_batch({BATCH_MS} msec) group by customer having count(*) > 0",
    "latest": f"select id, sum(amount) as total from Order#length({LENGTH})",
    "totals": f"{_TOTALS} group by customer",
    "recent": f"{_TOTALS}#time({RECENT_MS} msec) group by customer",
}
PASSING_QUERY = "select id, customer, count(*) as n from Order group by customer"  # comes and goes
SCORING = {
    "variables": {"amount": {"path": "$.amount"}},
    "aggregates": {"visits": {"type": "count"}, "spent": {"type": "sum", "variable": "amount", "default": 0}},
    "triggers": {"visited": {"expression": "visits > 0"}},
    "models": {
        "loyal": {
            "inputs": ["visits", "spent"],
            "logistic": {"intercept": 0, "coefficients": [0.01, 0.001]},
            "triggers": [["visited"]],
        },
        "price": {"inputs": ["visits"], "logistic": {"intercept": -6, "coefficients": [0.001]}, "value": 0.6},
    },
}


def query_rows(orders, payments, batch_end):
    """Events and rows are (time, object), the events in order. `batch_end` is the end of any one batch."""
    paid_at = {payment["id"]: at for at, payment in payments}
    delays = [(at, order, paid_at.get(order["id"], float("inf")) - at) for at, order in orders]
    return {
        "paid": [(at + delay, _only(order, "id", "amount")) for at, order, delay in delays if delay < JOIN_MS],
        "unpaid": [(at + PATIENCE_MS, _only(order, "id")) for at, order, delay in delays if delay >= PATIENCE_MS],
        "batches": list(_batches(orders, batch_end)),
        "latest": [
            (at, {"id": order["id"], "total": sum(each["amount"] for _, each in orders[max(end - LENGTH, 0) : end])})
            for end, (at, order) in enumerate(orders, 1)
        ],
        "totals": list(_running([(at, [(1, order)]) for at, order in orders])),
        "recent": list(_running(_entries_and_exits(orders))),
    }


def _only(event, *fields):
    return {field: event[field] for field in fields}


def _batches(orders, batch_end):
    for end, batch in groupby(orders, lambda each: each[0] + BATCH_MS - (each[0] - batch_end) % BATCH_MS):
        yield from _running([(end, [(1, order) for _, order in batch])])


def _entries_and_exits(orders):
    """Those that leave in one millisecond leave together, before any that enters in it."""
    exits = [
        (at + RECENT_MS, [(-1, order) for _, order in leaving]) for at, leaving in groupby(orders, lambda each: each[0])
    ]
    return sorted([*exits, *((at, [(1, order)]) for at, order in orders)], key=lambda update: update[0])


def _running(updates):
    counts, totals = defaultdict(int), defaultdict(int)
    for at, changes in updates:
        for sign, order in changes:
            counts[order["customer"]] += sign
            totals[order["customer"]] += sign * order["amount"]
        for name in {order["customer"] for _, order in changes}:
            yield at, {"customer": name, "n": counts[name], "total": totals[name] if counts[name] else None}


def entity_states(events):
    """(id, properties) after each event, with None for a deleted entity."""
    entities = {}
    for event in events:
        name = event["entityId"]
        before = entities.get(name) or {}
        if event["event"] == "$set":
            entities[name] = before | event["properties"]
        elif event["event"] == "$unset":
            entities[name] = {key: value for key, value in before.items() if key not in event["properties"]}
        else:
            entities[name] = None
        yield name, entities[name]


def profile_states(events):
    """(user, aggregates) after each event."""
    profiles = defaultdict(lambda: {"visits": 0, "spent": 0})
    for event in events:
        before = profiles[event["user_id"]]
        profiles[event["user_id"]] = {"visits": before["visits"] + 1, "spent": before["spent"] + event["amount"]}
        yield event["user_id"], profiles[event["user_id"]]
