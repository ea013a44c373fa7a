"""Turns a MailChimp webhook's form into an event."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from schemas.errors import Refusal

_MAX_FIELDS = 10_000


class _Layout(NamedTuple):
    entity_type: str
    id_field: str
    properties: tuple[str, ...]


_LAYOUTS = {
    "subscribe": _Layout("user", "id", ("email", "email_type", "merges", "ip_opt", "ip_signup")),
    "unsubscribe": _Layout(
        "user", "id", ("action", "reason", "email", "email_type", "merges", "ip_opt", "campaign_id")
    ),
    "profile": _Layout("user", "id", ("email", "email_type", "merges", "ip_opt")),
    "upemail": _Layout("user", "new_id", ("new_email", "old_email")),
    "cleaned": _Layout("list", "list_id", ("campaignId", "reason", "email")),
    "campaign": _Layout("campaign", "id", ("subject", "status", "reason")),
}


def to_event(body: bytes) -> dict[str, object]:
    try:
        form = dict(parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS))
    except ValueError as error:
        raise Refusal(f"the body is not a form in UTF-8: {error}") from None
    layout = _LAYOUTS.get(form.get("type", ""))
    if layout is None:
        raise Refusal(f"the MailChimp form's type must be one of {', '.join(_LAYOUTS)}")
    fired_at = re.fullmatch(r"([0-9-]+) ([0-9:]+)", form.get("fired_at", ""))
    if fired_at is None:
        raise Refusal("the MailChimp form's fired_at must be written YYYY-MM-DD hh:mm:ss")
    event: dict[str, object] = {
        "event": form["type"],
        "entityType": layout.entity_type,
        "entityId": _field(form, f"data[{layout.id_field}]"),
        "eventTime": f"{fired_at[1]}T{fired_at[2]}Z",
        "properties": {name: _property(form, name) for name in layout.properties},
    }
    if layout.entity_type != "list":
        event |= {"targetEntityType": "list", "targetEntityId": _field(form, "data[list_id]")}
    return event


def _property(form: dict[str, str], name: str) -> object:
    if name == "merges":
        names = ["EMAIL", "FNAME", "LNAME", *(["INTERESTS"] if "data[merges][INTERESTS]" in form else [])]
        return {merge: _field(form, f"data[merges][{merge}]") for merge in names}
    return _field(form, "data[campaign_id]" if name == "campaignId" else f"data[{name}]")


def _field(form: dict[str, str], name: str) -> str:
    if name not in form:
        raise Refusal(f"the MailChimp form has no {name}")
    return form[name]
