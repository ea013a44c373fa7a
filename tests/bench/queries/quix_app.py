"""The jobs in Quix Streams. It runs in an environment of its own, and takes its settings as JSON."""

import json
import sys

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Last, Max, Sum
from quixstreams.state.rocksdb import RocksDBOptions

SETTINGS = json.loads(sys.argv[1])
ENVELOPES = SETTINGS["envelopes"]
SIZE = SETTINGS["size"]


def transformed(frame, function, expand):
    """Changes keys in place. `group_by` would send every event through Kafka, to the partition that it is on."""
    return frame.__dataframe_clone__(stream=frame.stream.add_transform(function, expand=expand))


def keyed_events(frame, key):
    if not ENVELOPES:
        return frame
    return transformed(frame, lambda events, _, at, __: [(each, each[key].encode(), at, None) for each in events], True)


def stamped(frame, time_of):
    return frame.set_timestamp(lambda value, *_: time_of(value))


def filtered(frame):
    def passes(event):
        return event["status"] >= 500 and event["millis"] >= 100

    frame = frame.apply(lambda events: filter(passes, events), expand=True) if ENVELOPES else frame.filter(passes)
    return frame[["id", "host", "path", "millis"]]


def batch(frame):
    windows = keyed_events(frame, "host").tumbling_window(SIZE)
    closed = windows.agg(hits=Count(), total=Sum("size"), slowest=Max("millis")).final(closing_strategy="partition")
    named = closed.apply(lambda row, key, *_: row | {"host": key.decode()}, metadata=True)
    return stamped(named, lambda row: row["end"]).drop(["start", "end"])


def sliding(frame):
    windows = keyed_events(frame, "user").sliding_window(SIZE - 1)  # it includes both of its ends
    updates = windows.agg(id=Last("id"), purchases=Count(), spent=Sum("cents")).current()
    named = updates.apply(lambda row, key, *_: row | {"user": key.decode()}, metadata=True)
    return stamped(named, lambda row: row["end"]).drop(["start", "end"])


def absence(frame):
    """Quix has no timers, so each partition keeps its own queue of deadlines in one key's state."""

    def overdue(value, _key, at, _headers, state):
        deadlines, alarms = state.get("deadlines", []), []
        before = deadlines.copy()
        while deadlines and deadlines[0] <= at:
            due = deadlines.pop(0)
            for order_id in state.get(due):
                if (cents := state.get(order_id)) is not None:
                    alarms.append({"orderId": order_id, "cents": cents, "due": due})
                    state.delete(order_id)
            state.delete(due)
        placed = []
        for event in value if ENVELOPES else [value]:
            if "cents" in event:
                state.set(event["orderId"], event["cents"])
                placed.append(event["orderId"])
            else:
                state.delete(event["orderId"])
        if placed:
            if at + SIZE in deadlines:
                placed += state.get(at + SIZE)
            else:
                deadlines.append(at + SIZE)
            state.set(at + SIZE, placed)
        if deadlines != before:
            state.set("deadlines", deadlines)
        return alarms

    shared = transformed(frame, lambda value, _, at, __: (value, b"orders", at, None), False)
    alarms = shared.apply(overdue, stateful=True, metadata=True, expand=True)
    return stamped(alarms, lambda alarm: alarm["due"]).drop("due")


app = Application(
    broker_address=SETTINGS["bootstrap"],
    consumer_group=SETTINGS["name"],
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=SETTINGS["commit_ms"] / 1000,
    consumer_poll_timeout=0.1,
    producer_extra_config={"compression.type": "lz4", "linger.ms": 100},
    state_dir=SETTINGS["folder"],
    rocksdb_options=RocksDBOptions(use_fsync=False),  # the changelog makes the state durable
    broker_availability_timeout=0,  # a check for each record
    loglevel="WARNING",
)
job = {"Filter": filtered, "Batch": batch, "Sliding": sliding, "Absence": absence}[SETTINGS["job"]]
job(app.dataframe(app.topic(SETTINGS["input"]))).to_topic(app.topic(SETTINGS["output"]))
app.run()
