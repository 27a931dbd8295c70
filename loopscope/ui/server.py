"""Puts the page, its routes and its guard together, and starts them."""

import asyncio
import gc
import secrets
import socket
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from loopscope.errors import LoopscopeError
from loopscope.paths import ASSETS, default_database
from loopscope.ui.guard import Guard, is_loopback
from loopscope.ui.launch import Launch
from loopscope.ui.page import page, show_fault
from loopscope.ui.routes import routes
from loopscope.view.sessions import Sessions

DEFAULT_PORT = 8501
_TIDY_SECONDS = 15


def app_options(launch: Launch) -> dict[str, Any]:
    """The arguments of `st.App`."""
    sessions = Sessions(launch.database or default_database())
    secret = secrets.token_urlsafe(24)

    def token() -> str | None:
        return None if is_loopback(st.get_option("server.address")) else secret

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        _stop_shadowing()
        # A full collection of all that is imported takes about 0.1 s, which would be timed as some node's.
        gc.freeze()
        _announce(token(), launch.open_browser)
        tidying = asyncio.create_task(_tidy(sessions))
        yield
        tidying.cancel()
        await asyncio.to_thread(sessions.close_all)

    return {
        "script_path": partial(page, launch, sessions),
        "routes": routes(sessions),
        "middleware": [Middleware(Guard, token=token)],
        "lifespan": lifespan,
        "on_script_error": show_fault,
    }


def serve(launch: Launch, host: str, port: int | None) -> None:
    # Passed as flags, which no config.toml of the user's own can override.
    with (ASSETS / ".streamlit" / "config.toml").open("rb") as file:
        settings = _flattened(tomllib.load(file))
    settings |= {"server.address": host, "server.port": _free_port(host, port), "server.baseUrlPath": ""}
    st.App(**app_options(launch)).run(config=settings)


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _free_port(host: str, wanted: int | None) -> int:
    for port in range(DEFAULT_PORT, DEFAULT_PORT + 100) if wanted is None else [wanted]:
        try:
            with socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            ) as s:
                return int(s.getsockname()[1])
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).split(" (while")[0]
    raise LoopscopeError(
        f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
    )


def _stop_shadowing() -> None:
    """Streamlit puts the script's folder first on sys.path, where our app.py would hide the user's."""
    if sys.path and Path(sys.path[0]).resolve() in (ASSETS, Path(sys.argv[0]).resolve().parent):
        del sys.path[0]
    if getattr(sys.modules.get("app"), "__file__", None) == str(ASSETS / "app.py"):
        del sys.modules["app"]


def _announce(token: str | None, open_browser: bool) -> None:
    host = st.get_option("server.address")
    host = "localhost" if host in (None, "", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{host}:{st.get_option('server.port')}/" + (f"?token={token}" if token else "")
    print(f"Loopscope is at {url}", flush=True)
    if token:
        print("It listens beyond loopback. Whoever has that token can run code as you.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


async def _tidy(sessions: Sessions) -> None:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        await asyncio.to_thread(sessions.tidy)
