"""The input of the `entities` workload: changes to users' properties, some of them late."""

import random
from itertools import count

from tests.bench.traffic import SEED
from tests.entities.reference import time_text

ENTITIES = 50_000
LATE_SHARE = 0.1
LATE_MS = 3_600_000
KINDS = {"$set": 85, "$unset": 12, "$delete": 3}
START_MS = 1_700_000_000_000

_PROPERTIES = {
    "plan": ["free", "team", "enterprise"],
    "country": ["DE", "FR", "IN", "JP", "US"],
    "age": range(18, 90),
    "score": [number / 100 for number in range(1000)],
    "verified": [True, False],
    "tags": [[], ["new"], ["sport", "travel"]],
    "city": [f"city-{number}" for number in range(500)],
    "visits": range(10_000),
}


def change(draw, entity_id, at, kinds=KINDS):
    """One to three of eight properties, in the form in which the gateway passes an event on."""
    (kind,) = draw.choices(list(kinds), kinds.values())
    names = [] if kind == "$delete" else draw.sample(list(_PROPERTIES), draw.randint(1, 3))
    time = time_text(at)
    return {
        "eventId": draw.randbytes(16).hex(),
        "event": kind,
        "entityType": "user",
        "entityId": entity_id,
        "properties": {name: draw.choice(_PROPERTIES[name]) if kind == "$set" else None for name in names},
        "eventTime": time,
        "creationTime": time,
    }


def creation(draw, entity_id, at):
    """A $set of all the properties."""
    properties = {name: draw.choice(values) for name, values in _PROPERTIES.items()}
    return change(draw, entity_id, at, {"$set": 1}) | {"properties": properties}


def changes():
    """Endless, and always the same."""
    draw = random.Random(SEED)
    for now in count(START_MS):
        delay = draw.randrange(LATE_MS) if draw.random() < LATE_SHARE else 0
        yield change(draw, f"u{draw.randrange(ENTITIES)}", now - delay)
