"""Turns the CloudEvents of an HTTP request into events: the fields of their data, and `ce_` with each attribute."""

import base64
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from email.utils import unquote as without_quotes
from typing import Any
from urllib.parse import unquote

import msgspec

from ingest.errors import HttpError
from ingest.names import checked_text
from ingest.native.framing import split_events
from ingest.routing import EventText, Identified
from schemas.errors import Refusal
from schemas.events import Event, read_event, too_deep
from schemas.http.cloudevents import BATCH, STRUCTURED, CloudEvent
from schemas.limits import MAX_CLOUDEVENTS, MAX_EVENT_BYTES, MAX_EVENT_DEPTH

_FORMATS = "application/cloudevents"
_HEADER_PREFIX = "ce-"
_is_json_type = re.compile(r"[^;]+[/+]json\s*(;|$)", re.IGNORECASE).match
_is_text_type = re.compile(r"text/|[^;]+[/+]xml\s*(;|$)", re.IGNORECASE).match
_to_json = msgspec.json.Encoder().encode


def carries_cloudevents(headers: Mapping[str, str]) -> bool:
    return "ce-specversion" in headers or "ce-id" in headers or _media_type(headers).startswith(_FORMATS)


def is_batch(headers: Mapping[str, str]) -> bool:
    return _media_type(headers) == BATCH


def read_cloudevents(headers: Mapping[str, str], body: bytes) -> list[Identified | Refusal]:
    media_type = _media_type(headers)
    if not media_type.startswith(_FORMATS):
        return [_binary(headers, body)]
    body = body.removeprefix(BOM_UTF8)
    if media_type == STRUCTURED:
        return [_structured(body)]
    if media_type != BATCH:
        raise HttpError(415, f"the formats of CloudEvents supported are {STRUCTURED} and {BATCH}")
    texts = split_events(body, declared_as_lines=False)
    if len(texts) > MAX_CLOUDEVENTS:
        raise HttpError(413, f"a batch may hold at most {MAX_CLOUDEVENTS} CloudEvents")
    return list(map(_batch_item, texts))


def _media_type(headers: Mapping[str, str]) -> str:
    return headers.get("Content-Type", "").partition(";")[0].strip().lower()


def _batch_item(text: EventText) -> Identified | Refusal:
    try:
        return _structured(text)
    except Refusal as refusal:
        return Refusal(str(refusal))  # without its traceback, which holds the event


def _structured(text: EventText) -> Identified:
    return _flattened({name.lower(): value for name, value in read_event(text).items()})


def _binary(headers: Mapping[str, str], body: bytes) -> Identified:
    attributes: dict[str, Any] = {
        checked_text(name, "a header's name").lower().removeprefix(_HEADER_PREFIX): _header_text(name, value)
        for name, value in headers.items()
        if name.lower().startswith(_HEADER_PREFIX)
    }
    attributes["datacontenttype"] = checked_text(headers.get("Content-Type", ""), "Content-Type") or None
    return _flattened(attributes | {"data": None, "data_base64": body or None})


def _header_text(name: str, value: str) -> str:
    return checked_text(unquote(without_quotes(value), errors="surrogateescape"), f"the header {name}")


def _flattened(fields: dict[str, Any]) -> Identified:
    try:
        cloud = msgspec.convert(fields, CloudEvent)
    except msgspec.ValidationError as error:
        raise Refusal(f"the event is not a CloudEvent of version 1.0: {error}") from None
    if cloud.data_base64 is None:
        event = _fields_of(cloud.data)
    elif cloud.data is None:
        event = _fields_of_bytes(cloud.data_base64, cloud.datacontenttype)
    else:
        raise Refusal("a CloudEvent cannot have both `data` and `data_base64`")
    for name, value in fields.items():
        if value is not None and name not in ("data", "data_base64"):
            event[f"ce_{name}"] = value
    return Identified(_to_json(event), (cloud.source, cloud.id))


def _fields_of(data: object) -> Event:
    return data if isinstance(data, dict) else {} if data is None else {"data": data}


def _fields_of_bytes(data: bytes, media_type: str | None) -> Event:
    """Data of no declared type is JSON, as it is in structured mode, unless it cannot be."""
    if len(data) > MAX_EVENT_BYTES:
        raise Refusal(f"the data has {len(data)} bytes; the limit is {MAX_EVENT_BYTES}")
    if media_type is None or _is_json_type(media_type):
        try:
            value = msgspec.json.decode(data.removeprefix(BOM_UTF8))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if media_type is not None:
                raise Refusal(f"the data is declared as JSON, but is not: {error}") from None
        else:
            if too_deep(data):
                raise Refusal(f"the data is nested more than {MAX_EVENT_DEPTH} levels deep")
            return _fields_of(value)
    if media_type is None or _is_text_type(media_type):
        with suppress(UnicodeDecodeError):
            return {"data": data.decode()}
    return {"data_base64": base64.b64encode(data).decode()}
