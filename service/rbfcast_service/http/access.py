"""Who may call: whoever has a key of the route's scope or, on loopback with no key, this machine's programs."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.scoped_keys import PREFIX
from rbfcast_service.http.addresses import is_proxied
from rbfcast_service.http.problems import database_unavailable, problem
from rbfcast_service.http.scopes import RouteScopes
from rbfcast_service.schemas.scopes import allows
from rbfcast_service.services.keyring import Keyring

_OPEN = re.compile(r"/|/health|/docs|/openapi\.json|/static/(\w+/)?[\w.-]+")
_LOOPBACK_HOST = re.compile(rb"(localhost\.?|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_SCOPED = PREFIX.encode()


class AccessControl:
    """Middleware that refuses a request without a key that allows it or, where there is no key, one from elsewhere."""

    def __init__(self, app: ASGIApp, keyring: Keyring, routes: RouteScopes) -> None:
        self._app = app
        self._keyring = keyring
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := await self._refusal(scope)) is not None:
            await refusal(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
        key = credentials.strip() if scheme.lower() == b"bearer" else b""
        if self._keyring.is_main_key(key):
            return None
        try:
            await self._refresh_keys(scope, key)
        except UNAVAILABLE as error:
            return database_unavailable(error)
        if not self._keyring.is_required:
            return _refusal_without_key(scope, headers)
        if _is_open(scope):
            return None
        if (held := self._keyring.scope_of(key)) is None:
            detail = (
                f"the API key is {'wrong' if credentials else 'missing'}; send 'Authorization: Bearer KEY', where KEY "
                "is what `rbfcast key` prints on the server"
            )
            return problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        if held == "admin" or allows(held, needed := self._routes.needed_by(scope)):
            return None
        detail = (
            f"the key has the scope {held}, and this needs {needed}; `rbfcast key create --scope {needed}` makes one"
        )
        challenge = f'Bearer error="insufficient_scope", scope="{needed}"'
        return problem(403, "insufficient_scope", detail, {"WWW-Authenticate": challenge})

    async def _refresh_keys(self, scope: Scope, key: bytes) -> None:
        """Bring the keys up to date. One that is not known may have been made just now, so that is looked up.

        Only a stored key waits out a slow database, and not for `/metrics`, which is what reports an outage.
        """
        keyring = self._keyring
        if not (key.startswith(_SCOPED) or (key and keyring.is_required)):
            await keyring.refresh_if_prompt()
        elif keyring.scope_of(key) is None:
            await keyring.refresh(max_age=0)
        elif scope["path"] == "/metrics":
            await keyring.refresh_if_prompt()
        else:
            await keyring.refresh()


def _refusal_without_key(scope: Scope, headers: dict[bytes, bytes]) -> ASGIApp | None:
    if is_proxied(scope) and not _is_open(scope):
        detail = (
            "with no key the service refuses requests that came through a proxy or use HTTP/1.0; start it with "
            "RBFCAST_API_KEY set to a long random text, and send that as 'Authorization: Bearer KEY'"
        )
        return problem(403, "proxied_request", detail)

    # A web page reaches loopback by a name of its own that resolves there, or by a plain cross-site request.
    host = headers.get(b"host", b"localhost")
    if not _LOOPBACK_HOST.fullmatch(host):
        detail = "with no key the service answers only to localhost; set RBFCAST_API_KEY to serve other names"
        return problem(403, "foreign_host", detail)
    foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
    foreign = foreign or (b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host)
    if foreign and not (headers.get(b"sec-fetch-dest") == b"document" and _is_open(scope)):  # a link is harmless
        return problem(403, "cross_site_request", "another site's page may not use this service; open its own at /")
    return None


def _is_open(scope: Scope) -> bool:
    return scope["method"] in ("GET", "HEAD") and bool(_OPEN.fullmatch(scope["path"]))
