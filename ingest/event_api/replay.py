"""Events and deletions as the event store's streams hold them, with their own channels and creation times."""

from collections.abc import Collection, Sequence
from itertools import groupby

import msgspec

from ingest.event_api.parsing import MALFORMED, Fault, Posted
from ingest.event_api.times import output_form
from ingest.event_api.validation import Outcome, check_key, judge
from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL, Deletion, StoredEvent


class _Kept(msgspec.Struct, rename="camel", gc=False):
    channel: str | None = None
    creation_time: str | None = None


_decode_kept = msgspec.json.Decoder(_Kept).decode
_decode_deletion = msgspec.json.Decoder(Deletion).decode


def judge_replayed(
    texts: Sequence[EventText], items: Sequence[Posted | Fault], ids: Sequence[str], channels: Collection[str]
) -> list[Outcome]:
    """`items` is what was parsed from `texts`."""
    checked, all_kept = list(items), [_Kept()] * len(items)
    for index, text in enumerate(texts):
        if isinstance(checked[index], Posted):
            try:
                all_kept[index] = _kept(text, channels)
            except (Refusal, *MALFORMED) as error:
                checked[index] = Fault(400, str(error))
    outcomes: list[Outcome] = []
    largest = max(map(len, texts), default=0)
    for channel, run in groupby(kept.channel or DEFAULT_CHANNEL for kept in all_kept):
        span = slice(len(outcomes), len(outcomes) + len(list(run)))
        outcomes += judge(checked[span], ids[span], channel, largest)
    for outcome, kept in zip(outcomes, all_kept, strict=True):
        if isinstance(outcome, StoredEvent) and kept.creation_time:
            outcome.creation_time = kept.creation_time
    return outcomes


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


def _kept(text: EventText, channels: Collection[str]) -> _Kept:
    kept = _decode_kept(text)
    _check_channel(kept.channel, channels)
    if kept.creation_time is not None:
        kept.creation_time = output_form(kept.creation_time, "creationTime")
    return kept


def _check_channel(channel: str | None, channels: Collection[str]) -> None:
    if channel and channel not in channels:
        raise Refusal(f"the app has no channel named '{channel:.100}'; create it first")
