"""The AsyncAPI document of the topics that other programs may read."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

from ingest.contracts.json_schemas import Json, Schemas
from ingest.contracts.operations import JSON
from schemas.activity import BidScores, EventScores, Withdrawal
from schemas.published import Entity, EntityKey, RejectedEvent, Row, RowHeaders, RowKey, UserKey
from schemas.topics import Topics

_BINDING = {"bindingVersion": "0.5.0"}


class _Topic(NamedTuple):
    address: str
    description: str
    messages: Mapping[str, Any]  # the types of its values, by name
    key: Any = None
    headers: Any = None
    cleanup: str = "delete"


def _public_topics(topics: Topics) -> dict[str, _Topic]:
    return {
        "results": _Topic(
            topics.results("{app}", "{query}"),
            "A query's rows. A partition has them in order of time; there is no order across partitions.",
            {"row": Row},
            RowKey,
            RowHeaders,
        ),
        "entities": _Topic(
            topics.entities("{app}"),
            "Each entity after each change, and a tombstone when it ceases to exist.",
            {"entity": Entity | None},
            EntityKey,
            cleanup="compact",
        ),
        "scores": _Topic(
            topics.scores("{app}"),
            "The scores of events and the prices of bids. `kind` tells them apart.",
            {"event": EventScores, "bid": BidScores, "withdrawal": Withdrawal},
            UserKey,
        ),
        "rejected": _Topic(
            topics.rejected("{app}"), "What workers have set aside, and why.", {"rejected": RejectedEvent}
        ),
    }


def asyncapi(topics: Topics) -> Json:
    schemas, public = Schemas(), _public_topics(topics)
    channels = {name: _channel(topic, schemas) for name, topic in public.items()}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Headrace",
            "version": version("headrace"),
            "description": "The Kafka topics that Headrace publishes. Read them with `isolation.level=read_committed`.",
        },
        "defaultContentType": JSON,
        "channels": channels,
        "operations": {
            f"publish_{name}": {"action": "send", "channel": {"$ref": f"#/channels/{name}"}} for name in public
        },
        "components": {"schemas": schemas.components()},
    }


def _channel(topic: _Topic, schemas: Schemas) -> Json:
    shared: Json = {}
    if topic.key:
        shared["bindings"] = {"kafka": {"key": schemas.of(topic.key), **_BINDING}}
    if topic.headers:
        shared["headers"] = schemas.of(topic.headers)
    return {
        "address": topic.address,
        "description": topic.description,
        "parameters": {name: {"description": f"The {name}'s name."} for name in re.findall(r"{(\w+)}", topic.address)},
        "messages": {
            name: {"name": name, "payload": schemas.of(shape), **shared} for name, shape in topic.messages.items()
        },
        "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": [topic.cleanup]}, **_BINDING}},
    }
