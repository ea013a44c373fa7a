"""What making a sample and opening one have in common."""

import json
from pathlib import Path

import msgspec

from processors.queries.planner import plan_app
from tests.engine.cluster import APP
from tests.engine.scenario import unordered
from tests.entities.stores import StoreCluster
from tests.profiles.desks import ScoringCluster

SAMPLES = Path(__file__).with_name("samples")
PARTITIONS = 2
USERS = ("ann", "bob", "cy", "di")


class World(StoreCluster, ScoringCluster):
    def play(self, events):
        for self.now, stream, event, retry_id in events:
            self.send(stream, event, retry_id=retry_id and retry_id.encode())

    def state_ids(self):
        return sorted(plan_app(APP, self.history.current.app(APP)).state_ids())

    def go_on(self, events, since=0):
        """Plays the events, lets every window end, and gives all that came of it from a time on."""
        self.play(events)
        self.run_for(40_000)
        rows = {
            name: unordered([(at, leaving, row) for at, leaving, _, row in self.results[APP, name] if at >= since])
            for name in self.history.current.app(APP).queries
        }
        seen = {
            "rows": {name: sorted(found.elements()) for name, found in rows.items()},
            "events": {channel: self.events(channel=channel) for channel in ("", "web")},
            "entities": self.entities(),
            "profiles": {user: self.profile(user) for user in USERS},
        }
        return json.loads(json.dumps(seen))


class Records(msgspec.Struct):
    """A sample's topics. The first three are by partition."""

    events: list[list[tuple[int, bytes]]]  # each with its time
    shuffle: list[list[bytes]]
    changelog: list[dict[bytes, bytes]]
    catalog: list[bytes]
    installation: list[bytes]
    cursors: dict[bytes, bytes]
    resends: list[bytes]
