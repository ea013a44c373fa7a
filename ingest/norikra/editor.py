"""Makes the changes of Norikra's clients in the catalog."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.norikra.cleaning import Cleaned, cleaned
from ingest.norikra.errors import ClientError
from ingest.norikra.fields import Seen, activated, merged, observed, recorded
from ingest.norikra.journal import Journal
from ingest.norikra.subscriptions import Subscriptions, awaited_needs, waiting
from ingest.norikra.targets import target_of, with_target
from ingest.routing import EventText
from schemas.catalog import App
from schemas.errors import Refusal, Unavailable
from schemas.events import Event, read_event
from schemas.norikra import Subscription, Target

_RECORDING_PAUSE_S = 2.0


class Editor:
    """Fields that no query waits for are noted in memory, and reach the catalog together a moment later."""

    def __init__(self, app: str, catalog: CatalogView, subscriptions: Subscriptions, journal: Journal) -> None:
        self.app = app
        self.subscriptions = subscriptions
        self._catalog = catalog
        self._journal = journal
        self._noted: dict[str, Seen] = {}

    async def latest(self) -> App:
        return (await self._catalog.latest()).app(self.app)

    async def edit(self, change: Callable[[App, int], App]) -> bool:
        """Gives whether it changed anything. The noted fields go first, and queries that can start do."""
        noted, before, changed = dict(self._noted), App(), False

        def plan(app: App, at: int) -> App:
            nonlocal before, changed
            before = app
            for name, seen in noted.items():
                if (target := target_of(app, name)) and not target.lazy:
                    app = _taught(app, name, target, seen)
            try:
                edited = change(app, at)
            except Refusal as refusal:
                raise ClientError(str(refusal)) from None
            changed = edited != app
            return self.subscriptions.settled(edited, at)

        await self._catalog.latest()  # fails at once while Kafka is away
        after = await self._catalog.store.revise(self.app, plan)
        self._noted = {name: seen for name, seen in self._noted.items() if seen is not noted.get(name)}
        for line in _news(before, after):
            self._journal.info(line)
        return changed

    async def learn(self, app: App, name: str, batch: Cleaned, size: int) -> None:
        """Before events are stored, so that a query which starts because of them sees them."""

        def teach(app: App, at: int) -> App:
            return _taught(app, name, activated(target_of(app, name) or Target(), first), seen)

        target = target_of(app, name) or Target()
        awaited = {need.field for need in awaited_needs(app, name, target)}
        seen = await work_on(size if awaited else 0, lambda: observed(batch.events, batch.kinds, awaited))
        if target.lazy or not awaited.isdisjoint(seen):
            first = dict.fromkeys(batch.events[0]) | observed(batch.events[:1])
            await self.edit(teach)
        elif (grown := recorded(target, merged([*self._noted.get(name, {}).items(), *seen.items()]))) != target:
            self._noted[name] = {
                key: field.type for key, field in grown.fields.items() if field != target.fields.get(key)
            }

    async def learn_from_native(self, app: App, name: str, texts: Sequence[EventText], size: int) -> None:
        """Events of the native API also end a query's wait."""
        if app.norikra.subscriptions and any(name in each.survey.targets for _, each in waiting(app)):
            batch = await work_on(size, lambda: cleaned(_readable(texts), {}))
            if batch.events:
                await self.learn(app, name, batch, size)

    async def record(self) -> None:
        if self._noted:
            await self.edit(lambda app, _: app)

    async def record_if_possible(self) -> None:
        with suppress(Unavailable, Refusal):
            await self.record()

    async def keep_recording(self) -> None:
        while True:
            await asyncio.sleep(_RECORDING_PAUSE_S)
            await self.record_if_possible()


def _readable(texts: Sequence[EventText]) -> list[Event]:
    events = []
    for text in texts:
        with suppress(Refusal):
            events.append(read_event(text))
    return events


def _taught(app: App, name: str, target: Target, seen: Seen) -> App:
    return with_target(app, name, recorded(target, seen, {need.field for need in awaited_needs(app, name, target)}))


def _news(before: App, after: App) -> Iterator[str]:
    old, new = before.norikra, after.norikra
    yield from (f"target {name} opened" for name in new.targets if name not in old.targets)
    yield from (f"target {name} closed" for name in old.targets if name not in new.targets)
    for entry, each in (old.subscriptions | new.subscriptions).items():
        state = _state(after, entry, new.subscriptions.get(entry))
        if state != _state(before, entry, old.subscriptions.get(entry)):
            yield f"query {each.name} {state}"
        elif entry in after.queries and after.queries[entry].since != before.queries[entry].since:
            yield f"query {each.name} starts its windows afresh"


def _state(app: App, entry: str, subscription: Subscription | None) -> str:
    if subscription is None:
        return "deregistered"
    if subscription.suspended:
        return f"suspended, as it cannot start: {subscription.failure}" if subscription.failure else "suspended"
    return "started" if entry in app.queries else "waits for its targets' fields"
