"""An app of a test's own, through the HTTP API."""

import time
from dataclasses import dataclass, replace

import requests

CLICKS_MODEL = {
    "aggregates": {"clicks": {"type": "count", "event_type": "click"}, "bids": {"type": "count", "event_type": "bid"}},
    "models": {"m1": {"inputs": ["clicks"], "logistic": {"intercept": -7, "coefficients": [0.5]}, "value": 0.6}},
}


@dataclass(frozen=True)
class App:
    url: str
    key: str
    name: str

    def request(self, method, path, body=None, headers=None, **parameters):
        parameters |= {"app": self.name, "accessKey": self.key}
        return requests.request(method, self.url + path, params=parameters, json=body, headers=headers, timeout=60)

    def call(self, method, route, body=None, **options):
        reply = self.request(method, f"/v1/{route}", body, **options)
        assert reply.ok, reply.text
        return reply.json()

    def send(self, stream, events, **options):
        assert self.call("POST", f"streams/{stream}/events", events, **options)["rejected"] == []

    def recent(self, stream, **parameters):
        return [each["event"] for each in self.call("GET", f"streams/{stream}/events", **parameters)["events"]]

    def profile(self, user):
        return self.request("GET", "/profile", userid=user).json()

    def limited_to(self, *rights, **more):
        return replace(self, key=self.call("POST", "keys", {"apps": [self.name], "rights": rights, **more})["key"])


def change(event, day, entity="ann", **properties):
    when = f"2020-01-{day:02}T12:00:00.000Z"
    return {"event": event, "entityType": "user", "entityId": entity, "properties": properties, "eventTime": when}


def activity(event_type, **fields):
    return {"user_id": "ann", "event_id": event_type, "arrival_ts": int(time.time() * 1000), **fields}
