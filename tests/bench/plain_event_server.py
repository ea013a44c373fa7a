"""A plain aiohttp server for batches of the Event API: it validates and produces each event by itself.

Usage: python -m tests.bench.plain_event_server BOOTSTRAP TOPIC PORT KEY POLLING

With POLLING `thread`, a thread serves delivery reports and hands each to the event loop, which is the usual way to use
the client from asyncio. With `loop`, the event loop polls for them itself, which saves waking it for each event.
"""

import asyncio
import json
import sys
import threading
import uuid
from datetime import UTC, datetime
from functools import partial

import uvloop
from aiohttp import web
from confluent_kafka import KafkaException, Producer

from services.ports import LOOPBACK

RESERVED = ("$", "pio_")
SPECIAL = ("$set", "$unset", "$delete")
TEXT_FIELDS = ("event", "entityType", "entityId", "targetEntityType", "targetEntityId", "eventId", "prId")
POLL_S = 0.002


def validated(item, now):
    if not isinstance(item, dict):
        raise ValueError("an event must be an object")
    event = {}
    for field in TEXT_FIELDS:
        value = item.get(field)
        if value is not None:
            if type(value) not in (str, int, float) or (value == "" and field != "prId"):
                raise ValueError(f"{field} must be text")
            event[field] = str(value)
    if "event" not in event or "entityType" not in event or "entityId" not in event:
        raise ValueError("event, entityType and entityId are required")
    properties = {} if item.get("properties") is None else item["properties"]
    if not isinstance(properties, dict) or any(name.startswith(RESERVED) for name in properties):
        raise ValueError("properties must be an object with no reserved name")
    if ("targetEntityType" in event) != ("targetEntityId" in event):
        raise ValueError("a target needs a type and an id")
    if event["event"] in SPECIAL:
        if "targetEntityType" in event or (event["event"] == "$unset" and not properties):
            raise ValueError("a special event has no target, and $unset needs properties")
    elif event["event"].startswith(RESERVED):
        raise ValueError("the event's name is reserved")
    for field in ("entityType", "targetEntityType"):
        if event.get(field, "").startswith(RESERVED) and event[field] != "pio_pr":
            raise ValueError(f"{field} is reserved")
    event["properties"], event["creationTime"] = properties, now
    event["eventTime"] = now if item.get("eventTime") is None else formatted(datetime.fromisoformat(item["eventTime"]))
    if "eventId" not in event:
        event["eventId"] = uuid.uuid4().hex
    return event


def formatted(moment):
    if moment.tzinfo is None:
        raise ValueError("eventTime needs a zone")
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def serve(bootstrap, topic, port, key, polling):
    settings = {"acks": "all", "enable.idempotence": True, "compression.type": "lz4", "linger.ms": 5}
    producer = Producer({"bootstrap.servers": bootstrap, **settings})
    loop = asyncio.get_running_loop()

    def poll_for_ever():
        while True:
            producer.poll(0.1)

    def produce(event):
        delivery = loop.create_future()

        def report(error, message):
            if error is None:
                delivery.set_result(None)
            else:
                delivery.set_exception(KafkaException(error))

        on_delivery = partial(loop.call_soon_threadsafe, report) if polling == "thread" else report
        producer.produce(topic, json.dumps(event), event["entityId"], on_delivery=on_delivery)
        return delivery

    async def post_batch(request):
        if request.query.get("accessKey") != key:
            raise web.HTTPUnauthorized
        items = await request.json()
        if not isinstance(items, list) or len(items) > 50:
            raise web.HTTPBadRequest
        results, deliveries, now = [], [], formatted(datetime.now(UTC))
        for item in items:
            try:
                event = validated(item, now)
            except (TypeError, ValueError) as error:
                results.append({"status": 400, "message": str(error)})
            else:
                deliveries.append(produce(event))
                results.append({"status": 201, "eventId": event["eventId"]})
        await asyncio.gather(*deliveries)
        return web.json_response(results)

    application = web.Application()
    application.router.add_post("/batch/events.json", post_batch)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, int(port)).start()
    if polling == "thread":
        threading.Thread(target=poll_for_ever, daemon=True).start()
        await asyncio.Event().wait()
    while True:
        producer.poll(0)
        await asyncio.sleep(POLL_S)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
