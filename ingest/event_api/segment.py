"""Turns a Segment message into an event. Its names may be in snake_case or, as Segment sends them today, camelCase."""

from typing import Any

from schemas.errors import Refusal
from schemas.events import read_event

_SNAKE_CASE = {
    "userId": "user_id",
    "anonymousId": "anonymous_id",
    "groupId": "group_id",
    "previousId": "previous_id",
    "userAgent": "user_agent",
}
_COPIED = {
    "identify": ("traits",),
    "track": ("event", "properties"),
    "page": ("name", "properties"),
    "screen": ("name", "properties"),
    "group": ("group_id", "traits"),
    "alias": ("previous_id",),
}
_REQUIRED = {
    "identify": ("user_id",),
    "track": ("event",),
    "group": ("group_id",),
    "alias": ("previous_id", "user_id"),
}
_CONTEXT_NEEDS = ("ip", "user_agent", "library")
_CONTEXT_KEEPS = ("app", "campaign", "device", "network", "location", "os", "referrer", "screen", "timezone")


def to_event(body: bytes) -> dict[str, object]:
    sent = read_event(body)
    message = _in_snake_case(sent)
    # Today's messages often lack these two, which no event keeps anyway.
    if "userId" not in sent and "anonymousId" not in sent:
        _require(message, "version", "sent_at")
    _require(message, "type", "timestamp")
    kind = message["type"]
    if not isinstance(kind, str) or kind not in _COPIED:
        raise Refusal(f"the Segment message's type must be one of {', '.join(_COPIED)}")
    _require(message, *_REQUIRED.get(kind, ()))
    user = message.get("user_id", message.get("anonymous_id"))
    if user is None:
        raise Refusal("the Segment message has neither user_id nor anonymous_id")
    properties = _picked(message, *_COPIED[kind])
    context = _in_snake_case(message.get("context"))
    if context.keys() >= set(_CONTEXT_NEEDS) and _in_snake_case(context["library"]).keys() >= {"name", "version"}:
        properties["context"] = _picked(context, *_CONTEXT_NEEDS, *_CONTEXT_KEEPS)
    entity = {"entityType": "user", "entityId": user}
    return {"event": kind, **entity, "eventTime": message["timestamp"], "properties": properties}


def _in_snake_case(value: object) -> dict[str, Any]:
    """Without its nulls, which mean absence."""
    fields: dict[str, Any] = value if isinstance(value, dict) else {}
    return {_SNAKE_CASE.get(name, name): field for name, field in fields.items() if field is not None}


def _picked(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names if name in fields}


def _require(message: dict[str, Any], *names: str) -> None:
    for name in names:
        if name not in message:
            raise Refusal(f"the Segment message has no {name}")
