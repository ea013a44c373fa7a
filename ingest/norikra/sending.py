"""Takes the events of `send`."""

import asyncio
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec

from ingest import clock
from ingest.bodies import work_on
from ingest.intake import Intake
from ingest.norikra.cleaning import Cleaned, cleaned, holders
from ingest.norikra.editor import Editor
from ingest.norikra.journal import Journal
from ingest.norikra.subscriptions import awaited_needs
from ingest.norikra.targets import opened, target_of
from ingest.producer import AsyncProducer
from ingest.registry import Registry
from ingest.routing import Routed, route
from ingest.store.owners import Owners
from schemas.catalog import App, Stream
from schemas.errors import Unavailable
from schemas.event_store import DEFAULT_CHANNEL
from schemas.events import Event
from schemas.limits import MAX_EVENT_BYTES
from schemas.metrics.gateway import EVENTS_REJECTED, NORIKRA_BAD_VALUES
from schemas.norikra import Need, Target, field_path, stream_name
from schemas.partitioner import home_partition
from schemas.published import RejectedEvent
from schemas.reads import EventsById

_CATCH_UP_S = 0.4  # the Python client gives up after a second
_MAX_REPORTS = 10_000  # of one call, on the `rejected` topic

_to_json = msgspec.json.Encoder().encode

_Report = tuple[str, Any]  # an error, and the event


class Sender:
    def __init__(
        self,
        editor: Editor,
        journal: Journal,
        registry: Registry,
        intake: Intake,
        owners: Owners,
        producer: AsyncProducer,
        rejected_topic: str,
        partitions: int,
    ) -> None:
        self._editor = editor
        self._journal = journal
        self._registry = registry
        self._intake = intake
        self._owners = owners
        self._producer = producer
        self._rejected_topic = rejected_topic
        self._partitions = partitions
        self._unconfirmed: set[int] = set()  # partitions that may not have worked off what was sent
        self.received = self.stored = self.bad_values = 0

    async def send(self, name: str, sent: list[Any], size: int) -> None:
        """Returns once Kafka has every event that can be stored. `size` is that of the request."""
        await self._registry.registered(self._editor.app)
        app = await self._editor.latest()
        target = target_of(app, name) or Target()
        batch = await work_on(size, lambda: cleaned(sent, target.fields))
        if not batch.events and target_of(app, name) is None:
            await self._editor.edit(lambda present, _: opened(present, name))
        reports: list[_Report] = [("the event is not a map", each) for each in batch.strays]
        needs = awaited_needs(app, name, target)
        cuts = await work_on(size if needs else 0, lambda: _cuts(batch.events, needs))
        for start, end in pairwise(cuts):
            app = await self._editor.latest() if start else app
            part = batch if len(cuts) == 2 else batch.part(start, end)
            reports += await self._take(app, name, part, size)
        self.received += len(sent)
        await self._report(name, batch, reports, target)

    async def catch_up(self) -> None:
        """Give the workers a moment, so that a fetch which follows a send finds its rows."""
        if partitions := sorted(self._unconfirmed):
            self._unconfirmed = set()
            # Any read waits for its partition to commit.
            read = EventsById(app=self._editor.app, channel=DEFAULT_CHANNEL, ids=[])
            asking = asyncio.create_task(self._ask(partitions, read))
            await asyncio.wait([asking], timeout=_CATCH_UP_S)

    async def _ask(self, partitions: list[int], read: EventsById) -> None:
        with suppress(Unavailable):
            await asyncio.gather(*(ask(read) for ask in await self._owners.sources(partitions)), return_exceptions=True)

    async def _take(self, app: App, name: str, batch: Cleaned, size: int) -> list[_Report]:
        await self._editor.learn(app, name, batch, size)
        stream = stream_name(name)
        routed = await work_on(size, lambda: self._routed(stream, app.stream(stream), batch))
        await self._intake.store(routed)
        self._unconfirmed.update(partition for partition, _ in routed.slices)
        self.stored += routed.accepted
        return [(each.error, batch.events[each.index]) for each in routed.rejected]

    def _routed(self, name: str, stream: Stream, batch: Cleaned) -> Routed:
        texts = list(map(_to_json, batch.events))
        is_sound = batch.shallow and max(map(len, texts)) <= MAX_EVENT_BYTES and _fits_64_bits(batch.events)
        return route(
            self._editor.app, name, stream, texts, self._partitions, None, sound=batch.events if is_sound else ()
        )

    async def _report(self, name: str, batch: Cleaned, refused: Sequence[_Report], target: Target) -> None:
        """The caller is not told, as it would drop or repeat the whole batch."""
        reports = list(refused[:_MAX_REPORTS])
        if refused:
            EVENTS_REJECTED.inc(len(refused))
            self._journal.warn(f"target {name}: {len(refused)} events refused; the first because {refused[0][0]}")
        for field, count in batch.bad_values.items():
            NORIKRA_BAD_VALUES.inc(count)
            self.bad_values += count
            example, kind = batch.examples[field], target.fields[field].type
            error = f"{count} bad values of the {kind} field '{field}' read as null, such as {reprlib.repr(example)}"
            self._journal.warn(f"target {name}: {error}")
            reports.append((error, None))  # their events are stored, so there is none to send again
        if reports:
            now, home = clock.now_ms(), home_partition(self._editor.app, self._partitions)
            records = (
                _to_json(
                    RejectedEvent(
                        at=now, stream=stream_name(name), error=error, event=_quoted(event), uncounted=event is not None
                    )
                )
                for error, event in reports
            )
            # The events are stored, so a failure here must not make the caller send them again.
            deliveries = [self._producer.send(self._rejected_topic, home, record) for record in records]
            await asyncio.gather(*deliveries, return_exceptions=True)


def _cuts(events: list[Event], needs: list[Need]) -> list[int]:
    """A query starts at the event that brings its last field. Only under NULLABLE could it see an earlier one."""
    paths = {field_path(need.field) for need in needs if need.nullable}
    firsts = (next((index for index, event in enumerate(events) if holders([event], path)), 0) for path in paths)
    return sorted({0, *firsts, len(events)})


def _fits_64_bits(events: list[Event]) -> bool:
    with suppress(OverflowError):
        return bool(msgspec.msgpack.encode(events))
    return False


def _quoted(event: Any) -> msgspec.Raw | None:
    with suppress(TypeError, ValueError, RecursionError):  # a stray has not been cleaned
        if len(text := _to_json(event)) <= 4 * MAX_EVENT_BYTES:
            return msgspec.Raw(text)
    return None
