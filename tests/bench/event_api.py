"""The `event-api` workload: batch ingest by the gateway and by a plain handler, on one broker and one input."""

import asyncio
import random
import secrets
import socket
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

import aiohttp
import msgspec
import uvloop

from schemas.envelope import RECORD
from schemas.limits import EVENT_API_BATCH
from schemas.topics import Topics
from schemas.wire import unpack
from services.admin_key import ADMIN_KEY_SETTING
from services.child import Child
from services.ports import LOOPBACK, free_ports
from services.supervisor import headrace_command
from tests.bench import report
from tests.bench.broker import local_broker
from tests.bench.report import BUILD, BenchmarkFailure, say
from tests.bench.stack import Stack
from tests.bench.traffic import PARTITIONS, SEED
from tests.bench.usage import cpu_seconds, peak_rss_mib
from tests.support import wait_until

ROUNDS = 5
PLAIN_SIDES = {"plain-aiohttp": "loop", "plain-aiohttp-threaded": "thread"}  # and who polls for delivery reports
_ZONES = [UTC, timezone(timedelta(hours=2)), timezone(timedelta(hours=-7))]


@dataclass
class Side:
    name: str
    pid: int
    port: int
    key: str
    replies: list = field(default_factory=list)  # (the number of the batch, the reply's body)
    rounds: list = field(default_factory=list)  # (CPU seconds, the broker's, wall seconds)


def run(folder, batches, connections):
    draw = random.Random(SEED)
    inputs = [[shop_event(draw) for _ in range(EVENT_API_BATCH)] for _ in range(batches)]
    bodies = list(map(msgspec.json.encode, inputs))
    with local_broker(folder / "kafka") as broker, ExitStack() as running:
        sides = [_start_gateway(broker, running), *(_start_plain(name, broker, running) for name in PLAIN_SIDES)]
        for number in range(ROUNDS + 1):
            say(f"round {number} of {ROUNDS}" if number else "warming up")
            for side in sides:
                before = cpu_seconds(side.pid), cpu_seconds(broker.pid), time.monotonic()
                uvloop.run(_post_all(side, bodies, connections))
                after = cpu_seconds(side.pid), cpu_seconds(broker.pid), time.monotonic()
                if number:
                    side.rounds.append([end - start for start, end in zip(before, after, strict=True)])
        say("checking what Kafka holds")
        _check(sides[0], inputs, _enveloped(broker))
        for side in sides[1:]:
            _check(side, inputs, (msgspec.json.decode(value) for _, value in broker.read(side.name)))
        details = {side.name: _figures(side, batches * EVENT_API_BATCH) for side in sides}
    for name, figures in details.items():
        say(f"{name:>22}: {figures}")
    report.save("bench.json", "event-api", {name: side["events_per_cpu_second"] for name, side in details.items()})
    conditions = {"events_per_request": EVENT_API_BATCH, "connections": connections, "linger_ms": 5}
    report.save_details("event-api", {"conditions": {**conditions, "partitions": PARTITIONS}, "sides": details})


def shop_event(draw):
    """Seven views, two ratings and one `$set` in ten, with times as the Java SDK writes them."""
    moment = datetime.fromtimestamp(1_700_000_000 + draw.random() * 1e7, draw.choice(_ZONES))
    when = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    event = {"entityType": "user", "entityId": f"u{draw.randrange(100_000)}", "eventTime": when}
    target = {"targetEntityType": "item", "targetEntityId": f"i{draw.randrange(10_000)}"}
    chance = draw.random()
    if chance < 0.7:
        return {"event": "view", **event, **target, "properties": {}}
    if chance < 0.9:
        return {"event": "rate", **event, **target, "properties": {"rating": draw.randint(2, 10) / 2}}
    profile = {"age": draw.randint(18, 80), "city": f"city-{draw.randrange(500)}", "likes": ["books", "music"]}
    return {"event": "$set", **event, "properties": profile}


def _start_gateway(broker, running):
    (port,), admin_key = free_ports(1), secrets.token_hex()
    command = headrace_command("gateway", [("kafka", broker.bootstrap), ("partitions", PARTITIONS), ("port", port)])
    pid = _start(command, port, running, {ADMIN_KEY_SETTING: admin_key})
    return Side("headrace", pid, port, Stack(port, admin_key).call("POST", "/v1/apps", b'{"name": "shop"}')["key"])


def _start_plain(name, broker, running):
    (port,), key = free_ports(1), secrets.token_hex()
    broker.create([name])
    command = [sys.executable, "-m", "tests.bench.plain_event_server", broker.bootstrap, name, str(port), key]
    return Side(name, _start([*command, PLAIN_SIDES[name]], port, running, {}), port, key)


def _start(command, port, running, settings):
    def listening():
        if child.process.poll() is not None:
            raise BenchmarkFailure("a server did not start; its messages are above")
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    child = Child(command, settings=settings, cwd=BUILD.parent)
    running.callback(child.stop, patience=20)
    wait_until(listening)
    return child.process.pid


async def _post_all(side, bodies, connections):
    url, unsent = f"http://{LOOPBACK}:{side.port}/batch/events.json?accessKey={side.key}", enumerate(bodies)

    async def post_each(session):
        for number, body in unsent:
            async with session.post(url, data=body, headers={"Content-Type": "application/json"}) as reply:
                if reply.status != 200:
                    raise BenchmarkFailure(f"{side.name} answered {reply.status}: {await reply.text()}")
                side.replies.append((number, await reply.read()))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=connections)) as session:
        await asyncio.gather(*(post_each(session) for _ in range(connections)))


def _enveloped(broker):
    for _, value in broker.read(Topics().events):
        for piece in unpack(value, RECORD).slices:
            yield from msgspec.json.decode(piece.events)


def _check(side, inputs, stored):
    """Kafka must hold each event that was sent exactly once, under the id that its reply gave."""
    expected = {
        result.get("eventId"): event
        for number, reply in side.replies
        for event, result in zip(inputs[number], msgspec.json.decode(reply), strict=True)
    }
    if len(expected) != (ROUNDS + 1) * len(inputs) * EVENT_API_BATCH:
        raise BenchmarkFailure(f"{side.name} did not give each event an id of its own")
    for event in stored:
        sent = expected.pop(event.pop("eventId"), None)
        if not event.pop("creationTime") or event != sent:
            raise BenchmarkFailure(f"{side.name} stored {event} for {sent}")
    if expected:
        raise BenchmarkFailure(f"{side.name} lost {len(expected)} events")


def _figures(side, events_per_round):
    events, (cpu_s, broker_s, wall_s) = ROUNDS * events_per_round, map(sum, zip(*side.rounds, strict=True))
    return {
        "events_per_cpu_second": round(events / cpu_s),
        "rounds": [round(events_per_round / spent[0]) for spent in side.rounds],
        "events_per_second": round(events / wall_s),
        "broker_us_per_event": round(broker_s / events * 1e6, 1),
        "peak_rss_mib": peak_rss_mib(side.pid),
        "measured_events": events,
    }
