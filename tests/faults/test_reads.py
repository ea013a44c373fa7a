"""Reads of the event store, which go to the partitions' owners."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import requests

from schemas.reads import READ_PATH, FindEvents, Question
from schemas.wire import pack
from services.ports import LOOPBACK
from tests.faults.installation import wait_until_shared
from tests.support import wait_until

TIME = "2021-03-04T05:06:07.000Z"


def call(role, method, path, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, f"http://{LOOPBACK}:{role.port}{path}", timeout=30, **options)


class Door:
    def __init__(self, installation, gateway):
        self._gateway, self._key = gateway, {"accessKey": installation.key}
        wait_until(self._alive)

    def _alive(self):
        try:
            return self._gateway.get("/readyz").ok
        except requests.ConnectionError:
            return False

    def post(self, *events, headers=None):
        reply = call(self._gateway, "POST", "/batch/events.json", params=self._key, json=events, headers=headers)
        assert [result["status"] for result in reply.json()] == [201] * len(events)

    def find(self, **filters):
        return call(self._gateway, "GET", "/events.json", params=self._key | {"limit": -1} | filters)

    def entity_ids(self):
        """Of all the events, as soon as they can be read."""
        reply = wait_until(lambda: [reply] if (reply := self.find()).status_code != 503 else None)[0]
        return [event["entityId"] for event in reply.json()]


def viewed(entity, **fields):
    return {"event": "view", "entityType": "user", "entityId": str(entity), "eventTime": TIME, **fields}


def test_reads_see_every_acknowledged_write_whichever_worker_has_it(installation):
    first, second = installation.start_worker("first"), installation.start_worker("second")
    writer, reader = Door(installation, installation.gateway), Door(installation, installation.start_gateway())
    wait_until_shared(first, second)
    sent = []

    def write_and_read():
        for _ in range(5):
            fresh = [str(len(sent) + number) for number in range(20)]
            writer.post(*map(viewed, fresh))
            sent.extend(fresh)
            assert reader.entity_ids() == sent  # equal times, so in the order of arrival

    write_and_read()
    first.process.send_signal(signal.SIGSTOP)
    write_and_read()
    second.kill()
    first.kill()
    writer.post(viewed("late"))
    sent.append("late")
    refusal = reader.find()
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
    installation.start_worker("third", wipe=True)
    write_and_read()


def test_a_chosen_id_names_one_event_even_when_writers_race(installation):
    installation.start_worker("only")
    doors = [Door(installation, installation.gateway), Door(installation, installation.start_gateway())]
    doors[0].post(*(viewed(entity, eventId="moved") for entity in range(12)))
    assert doors[1].entity_ids() == ["11"]

    doors[0].post(viewed("a", eventId="moved"), headers={"Idempotency-Key": "once"})
    for entity in range(4):
        doors[1].post(viewed(entity, eventId="moved"))
        doors[0].post(viewed("a", eventId="moved"), headers={"Idempotency-Key": "once"})
        assert doors[0].entity_ids() == [str(entity)]

    draw = random.Random(1)
    ids = ["moved", *(f"id{number}" for number in range(30))]
    batches = [[viewed(draw.randrange(1000), eventId=each) for each in ids] for _ in range(24)]
    with ThreadPoolExecutor(8) as writers:
        list(writers.map(lambda number: doors[number % 2].post(*batches[number]), range(len(batches))))
    assert sorted(event["eventId"] for event in doors[0].find().json()) == sorted(ids)


def test_a_worker_answers_no_read_without_the_secret(installation):
    worker = installation.start_worker("only")
    door = Door(installation, installation.gateway)
    wait_until_shared(worker)
    question = pack(Question(0, 0, FindEvents(app="default", channel="")))

    def statuses():
        shown = ["", "Bearer ", "Bearer None", f"Bearer {installation.key}"]
        return {call(worker, "POST", READ_PATH, data=question, headers={"Authorization": s}).status_code for s in shown}

    assert statuses() == {403}  # before there is a secret
    door.post(viewed("ann"))
    assert door.entity_ids() == ["ann"]
    assert statuses() == {403}
