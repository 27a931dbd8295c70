"""Puts the page, its routes and its guard together, and starts them."""

import asyncio
import gc
import os
import socket
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import streamlit as st
from starlette.middleware import Middleware

from loopscope.files.paths import ASSETS
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import result_of
from loopscope.sources.own_runs import OwnRuns
from loopscope.web.access import Access
from loopscope.web.guard import Guard, is_loopback
from loopscope.web.launch import AllowedHost, Launch
from loopscope.web.page import page, show_fault
from loopscope.web.routes import UnderBasePath, routes

DEFAULT_PORT = 8501
_TIDY_SECONDS = 15
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # at Python's 700, opening a long run sets off full collections


def app_options(
    launch: Launch, registry: Registry | None = None, started: Callable[[str], None] = lambda url: None
) -> dict[str, Any]:
    """The arguments of `st.App`."""
    registry = registry or Registry(launch.runs or OwnRuns(), launch.workers)
    access = Access(lambda: bool(launch.allowed_hosts) or _beyond_loopback())

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        _stop_shadowing()
        # A full collection of all that is imported takes about 0.1 s, which would be timed as some node's.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        started(_announce(access, launch))
        tidying = asyncio.create_task(_tidy(registry))
        yield
        tidying.cancel()
        await asyncio.to_thread(registry.close_all)

    return {
        "script_path": partial(page, launch, registry),
        "routes": routes(registry),
        "middleware": [
            Middleware(Guard, access=access, any_host=_beyond_loopback, allowed=launch.allowed_hosts),
            Middleware(UnderBasePath, base=_base_path),
        ],
        "lifespan": lifespan,
        "on_script_error": show_fault,
    }


def serve(launch: Launch, host: str, port: int | None) -> None:
    settings = _settings(host, port)
    st.App(**app_options(launch)).run(config=settings)


def serve_in_background(launch: Launch, registry: Registry, port: int | None) -> str:
    """Gives the page's address once it is served. It is served until the process ends."""
    settings, url = _settings("127.0.0.1", port), Future[str]()

    def run() -> None:
        try:
            st.App(**app_options(launch, registry, url.set_result)).run(config=settings)
        finally:
            if not url.done():
                url.set_exception(LoopscopeError("The page did not start. Choose another port with --port."))

    threading.Thread(target=run, name="loopscope-page", daemon=True).start()
    return url.result()


def _settings(host: str, port: int | None) -> dict[str, Any]:
    """Passed as flags, which no config.toml of the user's own can override."""
    with (ASSETS / ".streamlit" / "config.toml").open("rb") as file:
        settings = _flattened(tomllib.load(file))
    return settings | {
        "server.address": host,
        "server.port": _free_port(host, port),
        # A base path in a config.toml belongs to the user's own app. One in the environment is meant for us.
        "server.baseUrlPath": os.environ.get("STREAMLIT_SERVER_BASE_URL_PATH", ""),
    }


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


def _beyond_loopback() -> bool:
    return not is_loopback(st.get_option("server.address"))


def _base_path() -> str:
    name = st.get_option("server.baseUrlPath").strip("/")
    return f"/{name}/" if name else "/"


def _announce(access: Access, launch: Launch) -> str:
    host = st.get_option("server.address")
    host = "localhost" if host in (None, "", "0.0.0.0", "::") else host
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    base, query = quote(_base_path()), f"?token={access.token}"
    url = _url(scheme, host, st.get_option("server.port"), base)
    lines = [f"Loopscope is at {url}{query}"]
    lines += [f"Through your proxy: {_public_url(one, base)}{query}" for one in launch.allowed_hosts]
    reach = "It listens beyond loopback. " if _beyond_loopback() else ""
    print("\n".join([*lines, f"{reach}Whoever has that token can run code as you."]), flush=True)
    if launch.open_browser:
        address = f"{url}?token={access.pass_for_a_browser()}"
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    return url + query


def _public_url(host: AllowedHost, base: str) -> str:
    # With no scheme given, a public name on a usual port is taken to have TLS, as tunnels do.
    public = "." in host.name and not (host.name.endswith(".localhost") or host.name[-1].isdigit())
    secure = host.port in (443, 8443) or (host.port is None and public)
    path = host.path.removesuffix(base[:-1]) + base
    return _url(host.scheme or ("https" if secure else "http"), host.name, host.port, path)


def _url(scheme: str, host: str, port: int | None, rest: str) -> str:
    return f"{scheme}://" + (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "") + rest


async def _tidy(registry: Registry) -> None:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        await asyncio.to_thread(result_of, registry.tidy)  # a fault is logged, and tidying goes on
