"""Lets in only the user who started Loopscope. Whoever gets in can run code as that user."""

import re
import secrets
from collections.abc import Callable
from html import escape
from urllib.parse import quote

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response

from loopscope.web.peers import own_user, user_of

_ROOT = 0
_FORWARDED = "x-forwarded-for"  # Uvicorn puts whatever this claims in place of the client's address
_FORM = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Loopscope</title>
<body style="font: 15px/1.5 system-ui, sans-serif; max-width: 32rem; margin: 18vh auto; padding: 1rem">
<h1 style="font-size: 1.3rem">Loopscope needs its token</h1>
<p>{cause} Open the address with the token that Loopscope printed when it started, or paste it here.</p>
<form>{rest}<label>Token <input name="token" type="password" size="36" required autofocus></label>
<button>Open</button></form>
</html>
"""
_NO_TOKEN = "It runs your code, and cannot tell that this browser is yours."
_WRONG_TOKEN = "That token is not this Loopscope's. Each start has a new one."


class Access:
    """Owns the server's token, and the pass with which it opens a browser."""

    def __init__(self, is_exposed: Callable[[], bool]) -> None:
        """`is_exposed` holds behind a proxy or beyond loopback, where a socket's user proves nothing."""
        self.token = secrets.token_urlsafe(24)
        self._is_exposed = is_exposed
        self._pass: str | None = None

    def pass_for_a_browser(self) -> str:
        """Other users can read a browser's command line. So this works once, and never for one of them."""
        self._pass = secrets.token_urlsafe(24)
        return self._pass

    def check(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        given = request.query_params.get("token")
        # Cookies are shared between ports, so each server's has a name of its own.
        cookie = f"loopscope_{request.scope['server'][1]}"
        user = _user_of(request)
        if user is not None and user == own_user() and not self._is_exposed():
            # It gets no cookie, which its browser would also send to other users' servers on this machine.
            return None if given is None else _without_token(request)
        if given is not None and self._admits(given, request, user):
            redirect = _without_token(request)
            secure = request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
            # With no path, the browser keeps it from the other apps behind the same host.
            redirect.set_cookie(cookie, self.token, path=None, secure=secure, httponly=True, samesite="lax")
            return redirect
        # An earlier server may have left a cookie of the same name on another path.
        sent = re.findall(rf"(?:^|;)\s*{cookie}=([^;]*)", ";".join(request.headers.getlist("cookie")))
        if any(_same(one, self.token) for one in sent):
            return None if given is None else _without_token(request)
        return _form(request, _NO_TOKEN if given is None else _WRONG_TOKEN)

    def _admits(self, given: str, request: HTTPConnection, user: int | None) -> bool:
        given = given.strip().rpartition("token=")[2].partition("&")[0]  # a whole address may be pasted
        # Under WSL, a browser on Windows comes through a socket of root's.
        may_be_ours = user in (None, _ROOT, own_user()) and _FORWARDED not in request.headers
        if self._pass and may_be_ours and _same(given, self._pass):
            self._pass = None
            return True
        return _same(given, self.token)


def _form(request: HTTPConnection, cause: str) -> Response:
    """It leads on to the design or the run that the address names."""
    kept = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
    rest = "".join(
        f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">' for name, value in kept
    )
    return HTMLResponse(_FORM.format(cause=cause, rest=rest), 403)


def _user_of(request: HTTPConnection) -> int | None:
    if _FORWARDED in request.headers:
        return None
    return user_of(request.scope.get("client"), request.scope.get("server"))


def _without_token(request: HTTPConnection) -> Response:
    """Only the browser knows a prefix that a proxy strips, so the address is relative."""
    page = quote(request.scope["path"].rpartition("/")[2])
    rest = request.url.remove_query_params("token").query
    return RedirectResponse(f"./{page}" + (rest and f"?{rest}"), 303)


def _same(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
