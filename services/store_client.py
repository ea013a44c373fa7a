"""The gateway's routes for apps, their keys and their event stores, as the commands use them."""

from collections.abc import Iterator, Sequence

import msgspec

from schemas.catalog import Retention, Right
from services.client import LOST_CONNECTION, Client, RejectedEvent
from services.failure import Failure


class AppListing(msgspec.Struct):
    name: str
    id: int | None
    description: str
    channels: list[str]
    retention: Retention | None
    key: str | None = None  # only when it is created


class KeyListing(msgspec.Struct):
    id: str
    apps: list[str]
    rights: list[Right]
    events: list[str] = []
    key: str | None = None  # only when it is created


class ImportReceipt(msgspec.Struct):
    imported: int
    skipped: int
    rejected: list[RejectedEvent]


class _Apps(msgspec.Struct):
    apps: list[AppListing]


class _Keys(msgspec.Struct):
    keys: list[KeyListing]


class StoreClient(Client):
    def apps(self) -> list[AppListing]:
        return self._decoded(self._request("GET", "apps"), _Apps).apps

    def app(self, name: str) -> AppListing:
        return self._decoded(self._request("GET", "apps", name), AppListing)

    def create_app(self, name: str, app_id: int | None, description: str, key: str | None) -> AppListing:
        new = {"name": name, "id": app_id, "description": description, "key": key}
        return self._decoded(self._request("POST", "apps", json=new), AppListing)

    def delete_app(self, name: str) -> None:
        self._request("DELETE", "apps", name)

    def delete_data(self, app: str, channel: str | None, *, every: bool) -> None:
        self._request("DELETE", "apps", app, "data", params={"channel": channel, "all": every})

    def create_channel(self, app: str, channel: str) -> None:
        self._request("POST", "apps", app, "channels", json={"name": channel})

    def delete_channel(self, app: str, channel: str) -> None:
        self._request("DELETE", "apps", app, "channels", channel)

    def put_retention(self, app: str, retention: Retention) -> AppListing:
        reply = self._request("PUT", "apps", app, "retention", json=msgspec.to_builtins(retention))
        return self._decoded(reply, AppListing)

    def keys(self) -> list[KeyListing]:
        return self._decoded(self._request("GET", "keys"), _Keys).keys

    def create_key(self, app: str, events: Sequence[str], key: str | None) -> KeyListing:
        grant = {"apps": [app], "rights": ["write"] if events else ["read", "write"], "events": events, "key": key}
        return self._decoded(self._request("POST", "keys", json=grant), KeyListing)

    def delete_key(self, key_or_id: str) -> None:
        self._request("DELETE", "keys", key_or_id)

    def import_events(self, app: str, channel: str | None, events: Sequence[bytes]) -> ImportReceipt:
        """The events need ids, for a repeated attempt to count once."""
        body = b"[%b]" % b",".join(events)
        reply = self._request("POST", "apps", app, "import", data=body, params={"channel": channel})
        return self._decoded(reply, ImportReceipt)

    def export_events(self, app: str, channel: str | None) -> Iterator[bytes]:
        with self._request("GET", "apps", app, "export", params={"channel": channel}, stream=True) as reply:
            try:
                yield from filter(None, reply.iter_lines(chunk_size=1 << 20))
            except LOST_CONNECTION:
                raise Failure("the gateway broke off the export; run it again") from None
