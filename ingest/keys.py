"""Who is asking, for which app, and whether they may."""

import hashlib
import hmac
import re
import secrets
from typing import NamedTuple

from aiohttp import web

from ingest.catalog import CatalogView
from ingest.errors import HttpError
from ingest.names import checked_name
from ingest.rates import Rates
from schemas.catalog import DEFAULT_APP, AccessKey, Catalog, Right
from schemas.errors import Refusal

_NOT_VALID = "the access key is not valid"
_KEY_CHARS = 64
_PREFIX_CHARS = 15
_ADMITTED = web.RequestKey[tuple[str, str]]("admitted")  # a key's id, and the app that it was let into


class Grant(NamedTuple):
    app: str
    events: list[str]  # the only events that the key may send, unless it is empty
    version: int  # of the catalog that said so


def new_key(apps: list[str], rights: list[Right], events: list[str], carried: str | None) -> tuple[str, AccessKey]:
    """Gives the secret, and what the catalog keeps of it. `carried` is a key that is in use already."""
    if carried is None:
        secret = f"hr_{secrets.token_urlsafe(_KEY_CHARS)}"[:_KEY_CHARS]
        return secret, AccessKey(secret[:_PREFIX_CHARS], apps, rights, events)
    if not re.fullmatch("[!-~]{1,256}", carried):
        raise Refusal("an access key has 1 to 256 printable ASCII characters, and no space")
    # The random part tells apart keys that begin alike.
    shown = carried[: min(len(carried) // 4, _PREFIX_CHARS)]
    return carried, AccessKey(f"{shown}~{secrets.token_hex(4)}", apps, rights, events)


def digest_of(secret: str) -> str:
    # Created keys are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def named_app(request: web.Request) -> str | None:
    return request.match_info.get("app", request.query.get("app", request.query.get("appid")))


def require_right(key: AccessKey, *sufficient: Right) -> None:
    if not any(right in key.rights for right in sufficient):
        raise HttpError(403, f"this key lacks the right to {' or '.join(sufficient)}")


def refuse_event_list(events: list[str]) -> None:
    if events:
        raise HttpError(403, "this key may only send the events on its list")


def granted(request: web.Request, key: AccessKey | None, catalog: Catalog, *sufficient: Right) -> Grant:
    """The app that the request is for, if the key has one of these rights there. None stands for the admin key."""
    app = named_app(request)
    if key is None:
        return Grant(DEFAULT_APP if app is None else checked_name(app, "app"), [], catalog.version)
    require_right(key, *sufficient)
    if app is None:
        if len(key.apps) > 1:
            raise Refusal("this key has several apps; choose one with ?app=")
    elif app not in key.apps:
        raise HttpError(403, "this key is not granted that app")
    grant = Grant(app or key.apps[0], key.events, catalog.version)
    request[_ADMITTED] = key.prefix, grant.app
    return grant


class Keys:
    def __init__(self, admin_key: str, catalog: CatalogView, rates: Rates) -> None:
        if not admin_key.strip():
            raise Refusal("the admin key is empty")
        self.admin_digest = digest_of(admin_key.strip())
        self.rates = rates
        self._catalog = catalog

    async def authorize(self, request: web.Request, *sufficient: Right) -> str:
        """Give the app that the request is for, if its key has one of these rights there, with no list of events."""
        grant = await self.grant(request, *sufficient)
        refuse_event_list(grant.events)
        return grant.app

    async def authorize_at_once(self, request: web.Request, *sufficient: Right) -> str:
        """As `authorize`, but a key that this gateway knows never waits for Kafka."""
        catalog = self._catalog.held()
        try:
            key = self.look_up(request, _presented_secret(request), catalog)
        except HttpError:
            return await self.authorize(request, *sufficient)
        grant = granted(request, key, catalog, *sufficient)
        refuse_event_list(grant.events)
        return grant.app

    async def grant(self, request: web.Request, *sufficient: Right) -> Grant:
        """The caller has to enforce the key's list of events."""
        return granted(request, await self.identify(request), self._catalog.store.history.current, *sufficient)

    async def confirm(self, request: web.Request) -> None:
        """For a request that was let in a while ago: a slow upload or download must not outlive its key."""
        if _ADMITTED in request:
            key_id, app = request[_ADMITTED]
            keys = (await self._catalog.leased()).keys.values()
            if not any(key.prefix == key_id and app in key.apps for key in keys):
                raise HttpError(401, _NOT_VALID)

    async def require_admin(self, request: web.Request) -> None:
        if await self.identify(request) is not None:
            raise HttpError(403, "only the admin key may do this")

    async def identify(self, request: web.Request) -> AccessKey | None:
        """None stands for the admin key."""
        secret = _presented_secret(request)
        if self._is_admin(digest_of(secret)):
            self.rates.count(request, self.admin_digest)
            return None
        try:
            return self.look_up(request, secret, await self._catalog.leased())
        except HttpError:
            # It may have just been created through another gateway.
            return self.look_up(request, secret, await self._catalog.latest())

    def look_up(self, request: web.Request, secret: str, catalog: Catalog) -> AccessKey | None:
        digest = digest_of(secret)
        if digest not in catalog.keys and not self._is_admin(digest):
            raise HttpError(401, _NOT_VALID)
        self.rates.count(request, digest)
        return catalog.keys.get(digest)

    def _is_admin(self, digest: str) -> bool:
        return hmac.compare_digest(digest, self.admin_digest)


def _presented_secret(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    secret = token.strip() if scheme.lower() == "bearer" else request.query.get("accessKey")
    if not secret:
        raise HttpError(401, "give an access key, as `Authorization: Bearer KEY` or ?accessKey=KEY")
    return secret
