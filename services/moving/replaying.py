"""Gives partitions the archive's events and the catalog's changes, in the order and at the times that they had."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from itertools import repeat

import msgspec

from ingest.routing import route, slices_of
from ingest.scoring.backfill import backfill_shares
from processors.entities.incoming import read_deletion, readable
from processors.state.packing import encode
from processors.state.store import State
from schemas.activity import SCORING_STREAMS
from schemas.backfill import Batch, Start
from schemas.catalog import Catalog, Change, Stream, applied
from schemas.envelope import Backfill, Barrier, Claim, Envelope
from schemas.event_store import EVENTS_STREAM, STORE_KEY, STORE_STREAMS
from schemas.limits import MAX_PARTITIONS, MAX_TIME_MS, MIB
from schemas.partitioner import partition_of
from services.archive.layout import apps_in, streams_of
from services.archive.reading import Moment, Selection
from services.archive.store import Store
from services.commands.backfill import backfill_batches
from services.files.events import Complaints
from services.moving.partitions import Partitions
from services.moving.scratch import ScratchDisk

_ROUND_BYTES = 4 * MIB
_CLEANING_MS = 1000  # about how often a worker applies an event store's retention


class Replay:
    """`homes` is for the partition of each stored event's id."""

    def __init__(
        self, partitions: Partitions, store: Store, logs: Collection[str], homes: ScratchDisk, complain: Complaints
    ) -> None:
        self.events = 0
        self.now_ms = 0
        self._partitions = partitions
        self._store = store
        self._logs = logs
        self._homes_disk = homes
        self._homes = State(homes)
        self._complain = complain
        self._catalog = Catalog()
        self._settled_ms = 0

    def run(self, changes: list[Change], progress: Callable[[], None]) -> None:
        waiting = deque(changes)
        for app, moment in self._moments():
            while waiting and (waiting[0].cut or 0) <= moment.at:
                self._change(waiting.popleft())
            self._take(app, moment)
            progress()
        for change in waiting:
            self._change(change)

    def _moments(self) -> Iterator[tuple[str, Moment]]:
        by_app = [
            zip(repeat(app), self._select(app, streams_of(self._store, app)).moments(0, MAX_TIME_MS, self._complain))
            for app in apps_in(self._store)
        ]
        return heapq.merge(*by_app, key=lambda each: each[1].at)

    def _select(self, app: str, streams: list[str]) -> Selection:
        return Selection(self._store, app, streams, logs=self._logs)

    def _change(self, change: Change) -> None:
        if change.cut is not None:
            self.now_ms = change.cut - 1
            if change.registrations:  # the old retention has its say first
                self._settle()
            self._partitions.broadcast(self.now_ms, Barrier(change.proposal))
            self._settle()
        self._catalog = applied(self._catalog, change)
        if change.backfill is not None:
            self._backfill(change.backfill)

    def _backfill(self, start: Start) -> None:
        """Whatever it has to pass over has been reported already."""
        app, cut = self._catalog.app(start.app), max(start.aggregates.values())
        moments = self._select(start.app, list(SCORING_STREAMS)).moments(0, cut - 1, _unreported)
        for lines in backfill_batches(moments, _unreported):
            shares, _ = backfill_shares(app, Batch(start.aggregates, lines), self._partitions.count)
            for number, own in shares.items():
                self._partitions.append(number, self.now_ms, Backfill(start.app, start.aggregates, own))
            self._settle_if_full()

    def _take(self, app: str, moment: Moment) -> None:
        self.now_ms = moment.at
        if moment.stream in STORE_STREAMS:
            self._take_stored(app, moment)
        else:
            # Only its key, as the gateway has checked the fields.
            stream = Stream(self._catalog.app(app).stream(moment.stream).key)
            routed = route(app, moment.stream, stream, moment.events, self._partitions.count, None)
            for number, part in routed.slices:
                self._partitions.append(number, moment.at, Envelope([part]))
            for rejection in routed.rejected:
                self._pass_over(app, moment, rejection.error)
            self.events += routed.accepted
        self._settle_if_full()

    def _take_stored(self, app: str, moment: Moment) -> None:
        registration = self._catalog.registrations.get(app)
        if registration and registration.retention and moment.at - self._settled_ms >= _CLEANING_MS:
            self._settle()  # a deletion may name an event that retention has made
        shares: defaultdict[int, list[msgspec.Raw]] = defaultdict(list)
        # A stored event has all the fields of a deletion.
        named = readable(
            moment.events, read_deletion, "the event store", lambda why, _: self._pass_over(app, moment, why)
        )
        for index, event in named.items():
            number = partition_of(event.entity_id.encode(), self._partitions.count)
            shares[number].append(moment.events[index])
            if moment.stream == EVENTS_STREAM:
                self._claim(app, event.channel, event.event_id, number)
        for number, own in shares.items():
            for part, _ in slices_of(app, moment.stream, STORE_KEY, own, None):
                self._partitions.append(number, moment.at, Envelope([part]))
        self.events += len(named)

    def _claim(self, app: str, channel: str, event_id: str, number: int) -> None:
        """The archive has no claims. Here the order is known, so one goes only to where the id was last."""
        key, home = encode((app, channel, event_id)), number.to_bytes(2)
        if (earlier := self._homes.get(key)) not in (None, home):
            claim = Claim(app, channel, self.now_ms, MAX_PARTITIONS, [event_id])
            self._partitions.append(int.from_bytes(earlier or b""), self.now_ms, Envelope([], [claim]))
        self._homes.put(key, home)

    def _pass_over(self, app: str, moment: Moment, reason: str) -> None:
        self._complain(f"app {app}, stream {moment.stream}, an event of time {moment.at}: {reason}")

    def _settle_if_full(self) -> None:
        if self._partitions.queued_bytes >= _ROUND_BYTES:
            self._settle()

    def _settle(self) -> None:
        self._partitions.settle(self.now_ms)
        self._homes_disk.save(self._homes.seal())
        self._settled_ms = self.now_ms


def _unreported(_: str) -> None:
    pass
