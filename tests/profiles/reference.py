"""Aggregates computed from whole histories, and random definitions and events to try them on."""

from itertools import count

from tests.engine.cluster import START
from tests.profiles.desks import event

VARIABLES = {"amount": {"path": "$.amount"}, "paid": {"path": "$.amount", "event_type": "buy"}}
DICTIONARIES = {
    "sizes": {"labels": [{"label": 1, "values": [1, 3, 5]}, {"label": 2, "min": 2, "max": 6, "max_open": True}]}
}
USERS = ["ann", "bob", 5]


def random_aggregates(draw, number):
    found = {}
    for index in range(number):
        kind = draw.choice(["count", "sum", "last", "exists", "min", "max"])
        window = {"type": draw.choice(["global", "time", "sliding_time", "count", "sliding_count"])}
        unit = 100 if "time" in window["type"] else 1
        if window["type"] != "global":
            window["size"] = (size := draw.randint(1, 9)) * unit
            if "sliding" in window["type"]:
                window["shift"] = draw.randint(1, size) * unit
        aggregate = {"type": kind, "window": window, "event_type": draw.choice([None, None, "view", "bid"])}
        if kind not in ("count", "exists") or draw.random() < 0.6:
            aggregate["variable"] = draw.choice(["amount", "amount", "paid"])
            if draw.random() < 0.4:
                aggregate |= {"dictionary": "sizes", "label": draw.choice([None, 1, 2])}
        found[f"a{index}"] = aggregate
    return found


def random_event(draw, time):
    amount = draw.choice([None, *range(-1, 8), 2.5])
    return event(draw.choice([*USERS, "5"]), time, draw.choice(["view", "buy"]), amount=amount)


def expected_profile(aggregates, events, user, now):
    """`events` are in the order of arrival."""
    own = sorted((each for each in events if str(each["user_id"]) == str(user)), key=lambda each: each["arrival_ts"])
    return {name: _value(aggregate, own, now) for name, aggregate in aggregates.items()}


def _label(amount):
    return 1 if amount in (1, 3, 5) else 2 if amount is not None and 2 <= amount < 6 else None


def _input(aggregate, each):
    value = each["amount"] if aggregate.get("variable") else 1
    if "dictionary" not in aggregate:
        return value
    return _label(value) if aggregate["label"] is None else value if _label(value) == aggregate["label"] else None


def _value(aggregate, events, now):
    events = [each for each in events if aggregate["event_type"] in (None, each["event_id"])]
    events = [each for each in events if aggregate.get("variable") != "paid" or each["event_id"] == "buy"]
    events = [each for each in events if "variable" not in aggregate or each["amount"] is not None]
    window = aggregate["window"]
    if size := window.get("size"):
        shift = window.get("shift", size)
        if "time" in window["type"]:
            start = next(start for start in count((START - 5000) // shift * shift, shift) if start + size > now)
            events = [each for each in events if start <= each["arrival_ts"] < start + size]
        else:
            events = events[next(start for start in count(0, shift) if start + size >= len(events)) :]
    values = [value for each in events if (value := _input(aggregate, each)) is not None]
    if aggregate["type"] in ("count", "exists"):
        return len(values) if aggregate["type"] == "count" else bool(values)
    functions = {"sum": sum, "min": min, "max": max, "last": lambda values: values[-1]}
    return functions[aggregate["type"]](values) if values else None
