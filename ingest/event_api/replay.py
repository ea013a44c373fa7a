"""Events and deletions as the event store's streams hold them, with their own channels and creation times."""

from collections.abc import Collection, Sequence

import msgspec

from ingest.event_api.parsing import MALFORMED, parse_event
from ingest.event_api.times import output_form
from ingest.event_api.validation import Judgement, Outcome, check_key, judge
from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL, Deletion
from schemas.http.event_api import Fault, Posted


class _Kept(msgspec.Struct, rename="camel", gc=False):
    channel: str | None = None
    creation_time: str | None = None


_decode_kept = msgspec.json.Decoder(_Kept).decode
_decode_deletion = msgspec.json.Decoder(Deletion).decode


def judge_replayed(texts: Sequence[EventText], ids: Sequence[str], channels: Collection[str]) -> Judgement:
    return judge([_replayed(text, channels) for text in texts], ids, None, max(map(len, texts), default=0))


def judge_deletion(text: EventText, channels: Collection[str]) -> Deletion | Fault:
    try:
        deletion = _decode_deletion(text)
        for field, value in (("eventId", deletion.event_id), ("entityId", deletion.entity_id)):
            if not value:
                raise Refusal(f"{field} must not be empty")
            check_key(value, field)
        _check_channel(deletion.channel, channels)
    except (Refusal, *MALFORMED) as error:
        return Fault(400, str(error))
    return deletion


def _replayed(text: EventText, channels: Collection[str]) -> Outcome:
    event = parse_event(text)
    if isinstance(event, Posted):
        try:
            kept = _decode_kept(text)
            event.channel = kept.channel or DEFAULT_CHANNEL
            _check_channel(event.channel, channels)
            event.creation_time = "" if kept.creation_time is None else output_form(kept.creation_time, "creationTime")
        except (Refusal, *MALFORMED) as error:
            return Fault(400, str(error))
    return event


def _check_channel(channel: str, channels: Collection[str]) -> None:
    if channel and channel not in channels:
        raise Refusal(f"the app has no channel named '{channel:.100}'; create it first")
