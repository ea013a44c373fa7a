"""One app's profiles on one partition, and what its events do to them."""

from collections.abc import Set

import msgspec

from processors.effects import Effects, Rejected
from processors.scoring.incoming import head_of, read_bid
from processors.scoring.profiler import Values
from processors.scoring.profiles import Ledger, Profiles, shelf_prefix
from processors.scoring.scorer import Scorer
from processors.scoring.windows import CLOCK, Profile
from schemas.activity import (
    ACTIVITY_STREAM,
    BIDS_STREAM,
    BidScores,
    EventScores,
    Head,
    ModelScore,
    Outcome,
    as_text,
)
from schemas.envelope import Archived
from schemas.errors import Refusal
from schemas.events import Event, read_event
from schemas.limits import MAX_ROW_BYTES

_NO_SCORES = Outcome()
_json = msgspec.json.Encoder().encode


class Tenant:
    """`at_ms` is an event's time by the engine's clock, and `stored_at` by the archive's, which ignores cuts."""

    def __init__(self, app: str, scorer: Scorer, ledger: Ledger, profiles: Profiles, effects: Effects) -> None:
        self.scorer = scorer
        self.ledger = ledger
        self._app = app
        self._profiler = scorer.profiler
        self._profiles = profiles
        self._effects = effects
        self._prefix = shelf_prefix(ledger.shelf)
        self._slots = frozenset({CLOCK, *ledger.numbers.values()})
        self._newest_cut = max((since for _, since in ledger.slots.values()), default=0)

    def profile(self, user: str) -> Profile:
        return self._profiles.get(self._prefix + user.encode()) if user and self.ledger.slots else {}

    def take_event(self, event: Event, at_ms: int, stored_at: int) -> Outcome:
        profiler = self._profiler
        try:
            head, events = profiler.read(event, stored_at, is_bid=False)
            slots, judged = self._counting(stored_at), profiler.has_triggers
            moments, changed = profiler.take(
                self.profile(head.user), head, events, stored_at, slots, is_bid=False, judged=judged
            )
        except Refusal as refusal:
            self._reject(ACTIVITY_STREAM, at_ms, str(refusal), event)
            return Outcome(error=str(refusal))
        if changed:
            self._save(head)
        if moments and moments[0].faults:
            self._reject(ACTIVITY_STREAM, at_ms, f"the event counts, but: {'; '.join(moments[0].faults)}", event)
        if not (moments and moments[0].triggered):
            return _NO_SCORES
        ((scores, features),), versions = self.scorer.score(moments, at_ms, priced=False)
        if scores:
            record = _json(EventScores(*head, scores, versions, features))
            if len(record) > MAX_ROW_BYTES:
                record = _json(EventScores(*head, scores, versions, {}))
            self._publish(at_ms, head.user, record)
        return Outcome([ModelScore(name, score) for name, score in scores.items()])

    def take_bid(self, event: Event, at_ms: int, stored_at: int) -> Outcome:
        profiler = self._profiler
        try:
            log = read_bid(event)
            if any(each.scores for each in log.reply):  # the prices went out, whatever else is wrong
                request_id = as_text(log.request.get("id", ""))
                record = BidScores(log.user, log.time, log.event_type, request_id, log.reply, log.models)
                self._publish(at_ms, log.key, _json(record))
            head = head_of(log, stored_at)
            events = profiler.impressions(log.request, head)
            if head.user and self.ledger.slots:
                slots, judged = self._counting(stored_at), profiler.has_edges
                if profiler.take(self.profile(head.user), head, events, stored_at, slots, is_bid=True, judged=judged)[
                    1
                ]:
                    self._save(head)
        except Refusal as refusal:
            self._reject(BIDS_STREAM, at_ms, str(refusal), event)
        return _NO_SCORES

    def backfill(self, aggregates: dict[str, int], archived: Archived, at_ms: int) -> None:
        """Count an old event in those of the aggregates that began after it, and have not had it yet."""
        ledger, place = self.ledger, (archived.at, archived.number)
        slots = {
            slot
            for name, since in aggregates.items()
            for slot, current in [ledger.slots.get(name, (0, None))]
            if current == since and ledger.erased_until < archived.at < since
            if place > ledger.backfilled.get(slot, (-1, 0))
        }
        if not slots:
            return
        ledger.backfilled.update(dict.fromkeys(slots, place))
        is_bid = archived.stream == BIDS_STREAM
        try:
            head, events = self._profiler.read(read_event(archived.event), archived.at, is_bid=is_bid)
            if head.user and self._profiler.count(
                self.profile(head.user), head, events, archived.at, slots, is_bid=is_bid
            ):
                self._save(head)
        except Refusal as refusal:
            self._reject(archived.stream, at_ms, f"in a backfill: {refusal}", msgspec.Raw(archived.event))

    def values(self, user: str, time: int) -> Values:
        (moment,) = self._profiler.moments(self.profile(user), Head(user, time, ""), [{}], is_bid=False)
        return {name: moment.values[name] for name in self.scorer.scoring.aggregates if name in moment.values}

    def _counting(self, stored_at: int) -> Set[int]:
        """What precedes an aggregate's cut is left to a backfill, even if it follows the barrier."""
        if stored_at >= self._newest_cut:
            return self._slots
        return {slot for slot, since in self.ledger.slots.values() if since <= stored_at}

    def _save(self, head: Head) -> None:
        self._profiles.save(self._prefix + head.user.encode(), self._slots)

    def _publish(self, at_ms: int, key: str, record: bytes) -> None:
        self._effects.scores[self._app].append((at_ms, key.encode(), record))
        self._effects.rows += 1

    def _reject(self, stream: str, at_ms: int, reason: str, event: object) -> None:
        self._effects.rejected.append(Rejected(self._app, at_ms, reason, {"stream": stream}, event))
        self._effects.rows += 1
