"""An installation with a little of everything, and all that its users can see of it."""

import json
import time
from contextlib import contextmanager

import requests

from tests.commands.processes import READY, Up, headrace
from tests.norikra.callers import Norikra
from tests.profiles.desks import AMOUNT, event, logistic
from tests.support import wait_until

ADMIN_KEY = "the-admin-key"
USERS = [f"u{number}" for number in range(10)]
QUERIES = {
    "totals": "select customer, sum(amount) as total from Orders#time(1 hour) group by customer",
    "paid": "select o.id as id from Orders#time(1 hour) o, Payments#time(1 hour) p where o.id = p.id",
    "unpaid": "select o.id as id from pattern [every o=Orders -> (timer:interval(o.due) and not Payments(id = o.id))]",
}


class Shop:
    def __init__(self, up, norikra):
        self.up, self.norikra = up, norikra

    def call(self, method, path, body=None, key=ADMIN_KEY, **parameters):
        reply = requests.request(
            method, self.up.url + path, json=body, params={"accessKey": key, **parameters}, timeout=30
        )
        assert reply.ok, reply.text
        return reply.json()

    def send(self, stream, *events):
        assert self.call("POST", f"/v1/streams/{stream}/events", events)["accepted"] == len(events)

    def order(self, id, amount=1, due=3600):
        self.send("Orders", {"id": id, "customer": "ann", "amount": amount, "due": due})

    def rows(self, query, count):
        """Once there are at least so many."""
        wait_until(lambda: len(self.up.rows(query)) >= count)
        return self.up.rows(query)

    def store(self, name, entity, key, channel=None, **fields):
        body = {"event": name, "entityType": "user", "entityId": entity, **fields}
        return self.call("POST", "/events.json", body, key, channel=channel)["eventId"]

    def fill(self):
        """Gives the key of its second app."""
        for stream in ("Orders", "Payments", "Late"):
            self.call("PUT", f"/v1/streams/{stream}", {"key": "id"})
        self.order("before any query", 1000)
        for name, epl in QUERIES.items():
            self.call("PUT", f"/v1/queries/{name}", {"epl": epl})
        self.send("Orders", *({"id": user, "customer": "ann", "amount": 1, "due": 3600} for user in USERS))
        self.send("Payments", {"id": "u0"})
        self.order("forgotten", 0, due=0.05)

        self.norikra.register("hits", None, "select count(*) as n from access")
        self.norikra.send("access", [{"path": "/"}, {"path": "/a"}])

        self.call("POST", "/event", [event(user, time.time_ns() // 10**6, amount=5) for user in USERS], appid="default")
        aggregates = {"spent": {"type": "sum", "variable": "amount"}, "visits": {"type": "count"}}
        models = {"m": logistic(["spent"], value=0.6)}
        self.call("PATCH", "/v1/scoring", {"variables": AMOUNT, "aggregates": aggregates, "models": models})
        self.call("POST", "/event", [event(user, time.time_ns() // 10**6, amount=2) for user in USERS], appid="default")
        filled = headrace("backfill", "spent", "--archive", self.up.data_dir / "archive", **self.up.client_settings())
        assert filled.returncode == 0, filled.stderr

        key = self.call("POST", "/v1/apps", {"name": "site"})["key"]
        self.call("POST", "/v1/apps/site/channels", {"name": "web"})
        ids = [self.store("$set", user, key, properties={"name": user}) for user in USERS]
        self.call("DELETE", f"/events/{ids[0]}.json", key=key)
        for user in USERS[1:]:
            self.store("view", user, key, eventId="wandering")
        self.store("view", "erased", key, "web")
        self.call("DELETE", "/v1/apps/site/data", channel="web")
        self.store("view", "kept", key, "web")
        assert (len(self.rows("totals", 11)), self.rows("unpaid", 1)) == (11, [{"id": "forgotten"}])
        assert self.norikra.rows("hits", 2)[-1] == {"n": 2}
        return key

    def survey(self, key):
        seen = {path: self.call("GET", f"/v1/{path}") for path in ("keys", "apps", "streams", "scoring")}
        # A query's topic has the prefix in it.
        seen["queries"] = {name: self.call("GET", f"/v1/queries/{name}")["epl"] for name in QUERIES}
        seen["norikra"] = self.norikra.targets(), self.norikra.fields("access"), self.norikra.queries()
        seen["events"] = [self.call("GET", "/events.json", key=key, limit=-1, channel=each) for each in (None, "web")]
        seen["entities"] = self.call("GET", "/v1/entities/user", key=key)
        seen["profiles"] = [self.call("GET", "/profile", appid="default", userid=user) for user in USERS]
        return json.loads(json.dumps(seen))


@contextmanager
def running(folder, *flags):
    norikra = Norikra()
    with Up(folder, *flags, *norikra.flags, HEADRACE_ADMIN_KEY=ADMIN_KEY) as up:
        up.expect(READY)
        yield Shop(up, norikra)
        assert up.press_ctrl_c() == 0
        assert "Traceback" not in up.output
