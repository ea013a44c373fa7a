"""Who is asking, for which app, and whether they may."""

import hashlib
import hmac
import secrets

from aiohttp import web

from ingest.catalog import CatalogView
from ingest.errors import HttpError
from ingest.names import checked_name
from schemas.catalog import AccessKey, Right
from schemas.errors import Refusal

_ADMIN_APP = "default"
_PREFIX_CHARS = 15


def new_key(apps: list[str], rights: list[Right]) -> tuple[str, AccessKey]:
    """Gives the secret, and what the catalog keeps of it."""
    secret = f"hr_{secrets.token_hex(30)}"
    return secret, AccessKey(secret[:_PREFIX_CHARS], apps, rights)


def digest_of(secret: str) -> str:
    # Created keys are random and long, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class Keys:
    def __init__(self, admin_key: str, catalog: CatalogView) -> None:
        if not admin_key.strip():
            raise Refusal("the admin key is empty")
        self._admin_digest = digest_of(admin_key.strip())
        self._catalog = catalog

    async def authorize(self, request: web.Request, *sufficient: Right) -> str:
        """Give the app that the request is for, if its key has one of these rights there."""
        key = await self._identify(request)
        app = request.query.get("app")
        if key is None:
            return _ADMIN_APP if app is None else checked_name(app, "app")
        if not any(right in key.rights for right in sufficient):
            raise HttpError(403, f"this key lacks the right to {' or '.join(sufficient)}")
        if app is None:
            if len(key.apps) > 1:
                raise Refusal("this key has several apps; choose one with ?app=")
            return key.apps[0]
        if app not in key.apps:
            raise HttpError(403, "this key is not granted that app")
        return app

    async def require_admin(self, request: web.Request) -> None:
        if await self._identify(request) is not None:
            raise HttpError(403, "only the admin key may do this")

    async def _identify(self, request: web.Request) -> AccessKey | None:
        """None stands for the admin key."""
        digest = digest_of(_presented_secret(request))
        if hmac.compare_digest(digest, self._admin_digest):
            return None
        # A key that the lease does not know may have just been created through another gateway.
        key = (await self._catalog.leased()).keys.get(digest) or (await self._catalog.latest()).keys.get(digest)
        if key is None:
            raise HttpError(401, "the access key is not valid")
        return key


def _presented_secret(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    secret = token.strip() if scheme.lower() == "bearer" else request.query.get("accessKey")
    if not secret:
        raise HttpError(401, "give an access key, as `Authorization: Bearer KEY` or ?accessKey=KEY")
    return secret
