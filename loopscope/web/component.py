"""Serves the modules of `components/`, and makes one of them a Streamlit component."""

from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from xxhash import xxh3_64_hexdigest

from loopscope.files.paths import COMPONENTS

# The modules are served as they are, from our own route, so there is no build step.
# The address is relative, as Streamlit's own are: only the browser knows a prefix that a proxy strips.
# A browser does not ask again for a module that failed to load, so only a reload helps then.
_LOADER = """
const loading = import(new URL("ADDRESS", location.href).href).catch(() => null);
const failure = Object.assign(document.createElement("p"), {
  role: "alert",
  textContent: "This part of the page did not load. Check that Loopscope is running, and reload the page.",
});
export default function (component) {
  loading.then((module) => (module ? module.mount(component) : component.parentElement.append(failure)));
}
"""
_KEPT_FOR_GOOD = {"Cache-Control": "private, max-age=31536000, immutable"}


@cache
def _modules() -> dict[str, bytes]:
    """They are read once, so an edit to one shows after a restart."""
    files = sorted(COMPONENTS.rglob("*.js"))
    return {file.relative_to(COMPONENTS).as_posix(): file.read_bytes() for file in files}


@cache
def _folder() -> str:
    """It is named after what it holds, so a browser can keep each module and need not ask for it again."""
    return f"_loopscope/components-{xxh3_64_hexdigest(b''.join(_modules().values()))}"


def modules_route() -> Route:
    async def module(request: Request) -> Response:
        if (source := _modules().get(request.path_params["name"])) is None:
            return PlainTextResponse("There is no such component.", 404)
        return Response(source, media_type="text/javascript", headers=_KEPT_FOR_GOOD)

    return Route(f"/{_folder()}/{{name:path}}", module)


@cache
def component(name: str, stylesheet: Callable[[], str] | None = None) -> Any:
    known_as = f"loopscope_{name.replace('/', '_')}"
    loader = _LOADER.replace("ADDRESS", f"{_folder()}/{name}.js")
    return st.components.v2.component(known_as, js=loader, css=stylesheet and stylesheet())
