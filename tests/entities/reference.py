"""The event store as a plain list of events in their order of arrival."""

from datetime import UTC, datetime, timedelta, timezone

TIES = {"$set": 0, "$unset": 1, "$delete": 2}

_YEAR_1970 = datetime.fromtimestamp(0, UTC)


def time_text(ms, offset_minutes=0):
    moment = (_YEAR_1970 + timedelta(milliseconds=ms)).astimezone(timezone(timedelta(minutes=offset_minutes)))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def time_of(event):
    return round(datetime.fromisoformat(event["eventTime"]).timestamp() * 1000)


def within(events, start, until):
    return [e for e in events if (start is None or start <= time_of(e)) and (until is None or time_of(e) < until)]


def found(events, start=None, until=None, **fields):
    return sorted((e for e in within(events, start, until) if fields.items() <= e.items()), key=time_of)


def entities(events, start=None, until=None):
    """{(type, id): entity} of the living."""
    living, times = {}, {}
    folded = [event for event in within(events, start, until) if event["event"] in TIES]
    for event in sorted(folded, key=lambda event: (time_of(event), TIES[event["event"]])):
        name = event["entityType"], event["entityId"]
        times.setdefault(name, {"firstUpdated": event["eventTime"]})["lastUpdated"] = event["eventTime"]
        if event["event"] == "$set":
            living.setdefault(name, {}).update(event["properties"])
        elif event["event"] == "$delete":
            living.pop(name, None)
        else:
            for key in event["properties"]:
                living.get(name, {}).pop(key, None)
    return {
        name: {"entityType": name[0], "entityId": name[1], "properties": properties, **times[name]}
        for name, properties in living.items()
    }
