"""Lets only the app's own page in, and keeps that page from contacting any other host.

Loopscope runs the user's code, so a page on another site, or on another local port, must not reach it.
"""

import ipaddress
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
    "worker-src 'self' blob:; object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: Callable[[], str | None]) -> None:
        """`token` gives None while the server listens on loopback only."""
        self._app = app
        self._token = token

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

        reply = self._intercept(HTTPConnection(scope))
        if reply and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (reply or self._app)(scope, receive, send_with_policy)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        headers, token = request.headers, self._token()
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            own_origin = origin is None or urlsplit(origin).netloc.lower() == host.lower()
            local = is_loopback(urlsplit(f"//{host}").hostname)
        except ValueError:
            own_origin = local = False
        embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not own_origin or (embedded and headers.get("sec-fetch-mode") != "navigate"):
            return PlainTextResponse("Only Loopscope's own page may connect.", 403)
        if token is None:
            refusal = "Open Loopscope as localhost. To serve other names, start it with --host."
            return None if local else PlainTextResponse(refusal, 403)
        # Cookies are shared between ports, so each server's has a name of its own.
        cookie = f"loopscope_{request.scope['server'][1]}"
        if _same(request.query_params.get("token"), token):
            rest = request.url.remove_query_params("token").query
            redirect = RedirectResponse("./" + (rest and f"?{rest}"), 303)
            redirect.set_cookie(cookie, token, httponly=True, samesite="lax")
            return redirect
        if _same(request.cookies.get(cookie), token):
            return None
        return PlainTextResponse(
            "Open the address with the token that Loopscope printed when it started.", 403
        )


def _same(given: str | None, token: str) -> bool:
    return secrets.compare_digest((given or "").encode(), token.encode())
