"""Lets only the app's own page in, and keeps that page from contacting any other host.

Loopscope runs the user's code, so a page on another site, or on another local port, must not reach it.
"""

import ipaddress
import re
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopscope.web.access import Access
from loopscope.web.launch import AllowedHost

_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
    "worker-src 'self' blob:; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_MOST_NOTES = 10


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class _Place(NamedTuple):
    """A host as a header names it. The name is empty if the header cannot be read."""

    name: str
    port: int | None = None
    scheme: str = ""

    def has_port(self, port: int | None) -> bool:
        usual = _DEFAULT_PORTS.get(self.scheme)
        return (self.port or usual) == (port or usual)

    def is_at(self, host: "_Place") -> bool:
        return bool(self.name) and self.name == host.name and self.has_port(host.port)


def _place(url: str) -> _Place:
    try:
        parts = urlsplit(url)
        return _Place((parts.hostname or "").removesuffix("."), parts.port, parts.scheme)
    except ValueError:
        return _Place("")


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        any_host: Callable[[], bool],
        allowed: Sequence[AllowedHost],
    ) -> None:
        """`any_host` holds while the server listens beyond loopback."""
        self._app = app
        self._access = access
        self._any_host = any_host
        self._allowed = allowed
        self._noted: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _POLICY
                headers["Referrer-Policy"] = "same-origin"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        request = HTTPConnection(scope)
        reply = self._refuse_stranger(request.headers) or self._access.check(request)
        if reply and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (reply or self._app)(_as_same_origin(scope), receive, send_with_policy)

    def _refuse_stranger(self, headers: Headers) -> Response | None:
        host = _place(f"//{headers.get('host', '')}")
        # Each proxy of a chain adds a name, and the first is the one that the browser used.
        forwarded = headers.get("x-forwarded-host", "").split(",")[0].strip()
        public = _place(f"//{forwarded}") if forwarded else host
        # Both are checked, because a page whose name was pointed at this machine can add a header of its own.
        for one in (public, host):
            if not (self._any_host() or self._knows(one)):
                return self._refusal("Open Loopscope as localhost.", one)
        if "origin" in headers and not self._is_own(origin := _place(headers["origin"]), host, public):
            return self._refusal("Only Loopscope's own page may connect.", origin)
        embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if embedded and headers.get("sec-fetch-mode") != "navigate":
            return PlainTextResponse("Only Loopscope's own page may connect.", 403)
        return None

    def _knows(self, host: _Place) -> bool:
        return is_loopback(host.name) or any(one.name == host.name for one in self._allowed)

    def _is_own(self, origin: _Place, host: _Place, public: _Place) -> bool:
        if origin.is_at(host) or (origin.is_at(public) and self._knows(public)):
            return True
        # Pages on other ports of an allowed name are sent our cookie too, so a known port must match.
        port_unknown = public.name != origin.name or public.port is None
        return any(
            origin.has_port(one.port) if one.port else port_unknown
            for one in self._allowed
            if one.name == origin.name
        )

    def _refusal(self, cause: str, stranger: _Place) -> Response:
        # The name is a stranger's text, and is shown as part of a command.
        name = stranger.name if re.fullmatch(r"[a-z0-9_.-]{1,253}", stranger.name) else "NAME"
        name += f":{stranger.port}" if stranger.port else ""
        fix = f"If {name} is your own proxy, start Loopscope with --allow-host {name}"
        # A browser does not show why a script or a WebSocket was refused. It leaves the page blank.
        if name not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(name)
            print(f"Refused a request. {fix}", file=sys.stderr, flush=True)
        return PlainTextResponse(f"{cause} {fix}\nTo serve other machines directly, use --host.", 403)


def _as_same_origin(scope: Scope) -> Scope:
    """Streamlit looks up the machine's public address when Origin and Host differ, as a proxy's may."""
    scope = dict(scope)
    headers = MutableHeaders(scope=scope)
    if "origin" in headers:
        headers["origin"] = f"http://{headers.get('host', '')}"
    return scope
