"""The fold on plain Faust: a record per event, a stock RocksDB table and the stock `exactly_once`.

It keeps only what the present fold needs. So it stores no events, and can neither delete one nor read the past.
"""

import json
from datetime import datetime

from tests.bench.faust_app import app, job, main

TIES = {"$set": 0, "$unset": 1, "$delete": 2}

events = app.topic(f"{job.name}.events", key_type=str, key_serializer="raw")
changes = app.topic(f"{job.name}.entities", key_serializer="raw", allow_empty=True)
entities = app.Table("entities")


@app.agent(events)
async def fold(stream):
    async for record in stream.events():
        event = record.value
        kind, time = event["event"], event["eventTime"]
        order = [datetime.fromisoformat(time).timestamp(), TIES[kind], record.message.offset]
        key = json.dumps(["", event["entityType"], event["entityId"]])
        entity = entities.get(key) or {
            "first": [order, time],
            "last": [order, time],
            "$set": [],
            "$delete": [],
            "by": {},
        }
        existed = entity["$set"] > entity["$delete"]
        entity["first"], entity["last"] = min(entity["first"], [order, time]), max(entity["last"], [order, time])
        if kind != "$unset":
            entity[kind] = max(entity[kind], order)
        decided = entity["by"]  # name: [order, value]
        if kind == "$delete":
            entity["by"] = decided = {name: entry for name, entry in decided.items() if entry[0] > order}
        elif order > entity["$delete"]:
            for name, value in event["properties"].items():
                if name not in decided or order > decided[name][0]:
                    decided[name] = [order, value]
        entities[key] = entity
        if entity["$set"] > entity["$delete"]:
            shown = {
                "entityType": event["entityType"],
                "entityId": event["entityId"],
                "properties": {name: value for name, (by, value) in decided.items() if by[1] == TIES["$set"]},
                "firstUpdated": entity["first"][1],
                "lastUpdated": entity["last"][1],
            }
            await changes.send(key=key, value=shown)
        elif existed:
            await changes.send(key=key, value=None)


if __name__ == "__main__":
    main()
