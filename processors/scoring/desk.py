"""The scoring of every app on one partition. It is `Partition.scoring`."""

from collections import deque
from collections.abc import Iterator, Mapping

import msgspec

from processors.effects import Effects
from processors.scoring.outcomes import Outcomes
from processors.scoring.profiler import stateful
from processors.scoring.profiles import Ledger, Profiles
from processors.scoring.scorer import Failures, Scorer
from processors.scoring.tenant import Tenant
from processors.state.packing import encode
from processors.state.store import State
from schemas.activity import BIDS_STREAM, Head, Outcome
from schemas.catalog import App, History
from schemas.envelope import Backfill, Erasure, Slice
from schemas.events import Event
from schemas.reads import BidAnswer, BidQuestion, GetProfile, Item, Page, ScoringRead
from schemas.scoring import Scoring

STEP_EVENTS = 16  # so that a bid waits for about a millisecond at most

_LEDGERS = b"pl"
_NOTHING = Scoring()
_decode_ledger = msgspec.msgpack.Decoder(Ledger).decode


class DeskMark(msgspec.Struct, array_like=True):
    shelves: int = 0  # how many have been given out
    doomed: list[int] = []  # the shelves whose profiles are being deleted
    stored_at: int = 0  # the partition's clock as the archive has it


class Desk:
    """Input is queued, and worked off in short steps. Nothing may be committed while the desk is `busy`."""

    def __init__(self, mark: DeskMark, state: State, effects: Effects, history: History) -> None:
        self.failures = Failures()  # scores left out, by app and model; the runtime drains it
        self._mark = mark
        self._state = state
        self._effects = effects
        self._history = history
        self._profiles = Profiles(state)
        self._outcomes = Outcomes(state)
        self._tenants: dict[str, Tenant] = {}
        self._previews: dict[str, Scorer] = {}
        self._jobs: deque[Iterator[None]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def follow(self, apps: Mapping[str, App]) -> None:
        """Take up the definitions of a catalog. The desk must not be busy."""
        for name, app in apps.items():
            tenant = self._tenants.get(name)
            if app.scoring != (tenant.scorer.scoring if tenant else _NOTHING):
                self._open(name, app.scoring)

    def bid(self, question: BidQuestion) -> BidAnswer:
        """Price from the live state, between any two steps of the partition, even while a commit is under way."""
        tenant, head = self._tenant(question.app), Head(question.user or "", question.time, question.event_type)
        scorer = self._newest(question.app, tenant)
        return scorer.bid(tenant.profile(head.user), head, msgspec.json.decode(question.request))

    def answer(self, read: ScoringRead) -> Page:
        """Read the live state. The caller first lets the partition catch up."""
        if isinstance(read, GetProfile):
            return Page([Item(b"", msgspec.json.encode(self._tenant(read.app).values(read.user, read.at)))])
        return Page([Item(ticket, text) for ticket in read.tickets if (text := self._outcomes.get(read.app, ticket))])

    def note_record(self, stored_at: int) -> None:
        self._mark.stored_at = max(self._mark.stored_at, stored_at)

    def take(self, part: Slice, events: list[Event], at_ms: int) -> None:
        self._jobs.append(self._taking(part, events, at_ms, self._mark.stored_at))

    def refuse(self, part: Slice, count: int, reason: str, at_ms: int) -> None:
        """Leave an answer for a slice whose events were all rejected."""
        self._jobs.append(self._noting(part, [Outcome(error=reason)] * count, at_ms))

    def backfill(self, record: Backfill, at_ms: int) -> None:
        self._jobs.append(self._backfilling(record, at_ms))

    def erase(self, erasure: Erasure) -> None:
        if erasure.scope == "app":
            self._jobs.append(self._erasing(erasure.app, self._mark.stored_at))
        self._mark.stored_at += 1  # as the archiver does

    def work(self) -> None:
        """Do one short step of the queued input."""
        jobs, steps = self._jobs, 0
        while jobs and steps < STEP_EVENTS:
            if next(jobs[0], True):
                jobs.popleft()
            else:
                steps += 1

    def sweep(self) -> bool:
        """Delete a few erased profiles, if there are any."""
        if not (doomed := self._mark.doomed):
            return False
        if deleted := self._profiles.sweep(doomed[0]):
            self._effects.rows += deleted
        else:
            del doomed[0]
        return True

    def flush(self, now_ms: int) -> None:
        self._profiles.flush()
        self._outcomes.flush(now_ms)

    def _taking(self, part: Slice, events: list[Event], at_ms: int, stored_at: int) -> Iterator[None]:
        tenant = self._tenant(part.app)
        take = tenant.take_bid if part.stream == BIDS_STREAM else tenant.take_event
        outcomes = []
        for event in events:
            yield
            outcomes.append(take(event, at_ms, stored_at))
        yield from self._noting(part, outcomes, at_ms)

    def _noting(self, part: Slice, outcomes: list[Outcome], at_ms: int) -> Iterator[None]:
        if part.ticket is not None:
            yield
            self._outcomes.put(part.app, part.ticket, msgspec.json.encode(outcomes), at_ms)

    def _backfilling(self, record: Backfill, at_ms: int) -> Iterator[None]:
        tenant = self._tenant(record.app)
        for archived in record.events:
            yield
            tenant.backfill(record.aggregates, archived, at_ms)
        if tenant.ledger.backfilled:
            self._state.put(_LEDGERS + record.app.encode(), encode(tenant.ledger))

    def _erasing(self, app: str, stored_at: int) -> Iterator[None]:
        yield
        self._open(app, self._tenant(app).scorer.scoring, erased_until=stored_at)

    def _tenant(self, app: str) -> Tenant:
        """An app that has no scoring entries needs no ledger, and making its tenant changes no state."""
        if app not in self._tenants:
            self._tenants[app] = self._seat(app, _NOTHING, self._ledger(app))
        return self._tenants[app]

    def _ledger(self, app: str) -> Ledger:
        stored = self._state.get(_LEDGERS + app.encode())
        return _decode_ledger(stored) if stored else Ledger(0)

    def _open(self, app: str, scoring: Scoring, erased_until: int | None = None) -> None:
        old = self._ledger(app)
        new = old.following(stateful(scoring))
        if erased_until is not None:
            new.erased_until = erased_until
        if erased_until is not None or set(old.slots.values()).isdisjoint(new.slots.values()):
            if old.slots:
                self._mark.doomed.append(old.shelf)
            if new.slots:
                self._mark.shelves += 1
                new.shelf = self._mark.shelves
        if new != old:
            self._state.put(_LEDGERS + app.encode(), encode(new))
        self._tenants[app] = self._seat(app, scoring, new)
        self._previews.pop(app, None)

    def _seat(self, app: str, scoring: Scoring, ledger: Ledger) -> Tenant:
        return Tenant(app, Scorer(app, scoring, ledger.numbers, self.failures), ledger, self._profiles, self._effects)

    def _newest(self, app: str, tenant: Tenant) -> Scorer:
        """A change's cut has passed once it is in the catalog, so bids do not wait for the barrier to be reached."""
        scoring = self._history.current.app(app).scoring
        scorer = self._previews.get(app, tenant.scorer)
        if scoring is not scorer.scoring:
            slots = tenant.ledger.following(stateful(scoring)).numbers
            scorer = self._previews[app] = Scorer(app, scoring, slots, self.failures)
        return scorer
