"""Creates and deletes apps, their channels, their keys and their data.

A deletion first shuts writers out, then erases, and only then frees the name. So it can be repeated after a failure,
and whatever takes the name later starts empty.
"""

import asyncio
import re
from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from ingest.catalog import Amendment, CatalogView
from ingest.errors import HttpError
from ingest.store import EventStore
from schemas.catalog import DEFAULT_APP, AccessKey, App, Catalog, Registration, Retention
from schemas.envelope import Erasure
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL
from schemas.limits import CHANNEL_PATTERN, MAX_CHANNELS, ROUTING_LEASE_MS
from schemas.reads import EventsById


def app_names(catalog: Catalog) -> set[str]:
    """An app exists from its first use, and is registered by its first event at the latest."""
    return {
        DEFAULT_APP,
        *catalog.registrations,
        *(name for name, app in catalog.apps.items() if app != App()),
        *(name for key in catalog.keys.values() for name in key.apps),
    }


def require_app(catalog: Catalog, app: str) -> None:
    if app not in catalog.registrations and app not in app_names(catalog):
        raise HttpError(404, f"there is no app named {app}")


def require_channel(catalog: Catalog, app: str, channel: str) -> None:
    if channel != DEFAULT_CHANNEL and channel not in catalog.channels(app):
        raise Refusal(f"app {app} has no channel named {channel:.100}")


class Registry:
    """`empty_topics` removes every record from an app's own topics, and blocks."""

    def __init__(self, catalog: CatalogView, store: EventStore, empty_topics: Callable[[str], None]) -> None:
        self._catalog = catalog
        self._store = store
        self._empty_topics = empty_topics

    async def registered(self, app: str) -> Registration:
        return (await self._catalog.leased()).registrations.get(app) or await self._edit(app, lambda same: same)

    async def create_app(self, app: str, app_id: int | None, description: str, digest: str, key: AccessKey) -> None:
        def edit(catalog: Catalog) -> Amendment:
            if app in app_names(catalog):
                raise HttpError(409, f"there is already an app named {app}")
            if any(other.id == app_id for other in catalog.registrations.values()):
                raise HttpError(409, f"there is already an app with the id {app_id}")
            _require_new_key(catalog, digest)
            fresh = _new_registration(catalog, app)
            return Amendment({digest: key}, {app: replace(fresh, id=app_id or fresh.id, description=description)})

        await self._catalog.store.amend(edit)

    async def delete_app(self, app: str) -> None:
        def revoke_keys(catalog: Catalog) -> Amendment:
            require_app(catalog, app)
            keys = {digest: _without_app(key, app) for digest, key in catalog.keys.items() if app in key.apps}
            return Amendment(keys, {app: catalog.registrations.get(app) or _new_registration(catalog, app)})

        await self._catalog.store.amend(revoke_keys)
        await _outlast_leases()
        await self._catalog.store.revise(app, lambda *_: App())
        await self._store.erase(Erasure(app, "app"))
        # A read waits for every worker to commit, so nothing more reaches the app's topics after it.
        await self._store.gather(EventsById(app=app, channel=DEFAULT_CHANNEL, ids=[]), None)
        await asyncio.to_thread(self._empty_topics, app)
        await self._catalog.store.amend(lambda _: Amendment({}, {app: None}))
        await _outlast_leases()

    async def delete_data(self, app: str, channel: str | None) -> None:
        """None stands for every channel."""
        catalog = await self._catalog.latest()
        require_channel(catalog, app, channel or DEFAULT_CHANNEL)
        await self._erase(app, channel)
        channels = [DEFAULT_CHANNEL, *catalog.channels(app)] if channel is None else [channel]
        await self._edit(app, lambda old: _emptied(old, channels))
        await _outlast_leases()

    async def create_channel(self, app: str, channel: str) -> None:
        if not re.fullmatch(CHANNEL_PATTERN, channel):
            raise Refusal("channel names have 1 to 16 letters, digits or '-'")

        def add(old: Registration) -> Registration:
            if channel in old.channels:
                raise HttpError(409, f"app {app} already has a channel named {channel}")
            if channel in old.closing_channels:
                raise HttpError(409, f"the deletion of channel {channel} is unfinished; repeat it first")
            if len(old.channels) >= MAX_CHANNELS:
                raise Refusal(f"an app may have at most {MAX_CHANNELS} channels")
            return replace(old, channels=sorted([*old.channels, channel]))

        await self._edit(app, add)

    async def delete_channel(self, app: str, channel: str) -> None:
        def others(channels: list[str]) -> list[str]:
            return [other for other in channels if other != channel]

        def close(old: Registration) -> Registration:
            if channel not in old.channels and channel not in old.closing_channels:
                raise HttpError(404, f"app {app} has no channel named {channel}")
            closed = replace(old, channels=others(old.channels))
            return _emptied(replace(closed, closing_channels=[*others(old.closing_channels), channel]), [channel])

        await self._edit(app, close)
        await _outlast_leases()
        await self._erase(app, channel)
        await self._edit(app, lambda old: replace(old, closing_channels=others(old.closing_channels)))

    async def set_retention(self, app: str, retention: Retention | None) -> None:
        await self._edit(app, lambda old: replace(old, retention=retention))

    async def add_key(self, digest: str, key: AccessKey) -> None:
        def edit(catalog: Catalog) -> Amendment:
            _require_new_key(catalog, digest)
            return Amendment({digest: key}, {})

        await self._catalog.store.amend(edit)

    async def revoke_key(self, digest: str) -> None:
        await self._catalog.store.amend(lambda _: Amendment({digest: None}, {}))
        await _outlast_leases()

    async def _erase(self, app: str, channel: str | None) -> None:
        await self._store.erase(Erasure(app, "channels") if channel is None else Erasure(app, "channel", channel))

    async def _edit(self, app: str, change: Callable[[Registration], Registration]) -> Registration:
        def edit(catalog: Catalog) -> Amendment:
            return Amendment({}, {app: change(catalog.registrations.get(app) or _new_registration(catalog, app))})

        return (await self._catalog.store.amend(edit)).registrations[app]


def _new_registration(catalog: Catalog, app: str) -> Registration:
    """The default app's id is one that PredictionIO never gives, so it takes none from an app that moves here."""
    taken = {registration.id for registration in catalog.registrations.values()}
    app_id = 0 if app == DEFAULT_APP else next(number for number in count(1) if number not in taken)
    return Registration(app_id, life=catalog.version + 1)


def _emptied(registration: Registration, channels: list[str]) -> Registration:
    counts = {channel: registration.emptied.get(channel, 0) + 1 for channel in channels}
    return replace(registration, emptied=registration.emptied | counts)


def _without_app(key: AccessKey, app: str) -> AccessKey | None:
    apps = [other for other in key.apps if other != app]
    return replace(key, apps=apps) if apps else None


def _require_new_key(catalog: Catalog, digest: str) -> None:
    if digest in catalog.keys:
        raise HttpError(409, "that access key is already in use")


async def _outlast_leases() -> None:
    await asyncio.sleep(ROUTING_LEASE_MS / 1000)
