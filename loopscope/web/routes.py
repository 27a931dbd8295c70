"""The HTTP routes that the browser component uses. They are private to it.

Stepping goes through these and not through a Streamlit rerun, which keeps a step to one small request.
"""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from loopscope.analysis.cost import cost_table, to_csv
from loopscope.builder.edits import EDIT
from loopscope.diagram.formats import FORMATS
from loopscope.diagram.trail import trail_to
from loopscope.files.reader import MAX_BYTES, MAX_MEGABYTES
from loopscope.model.errors import LoopscopeError
from loopscope.sessions import protocol
from loopscope.sessions.exchange import as_json, exchange
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import result_of
from loopscope.sessions.saved_tests import regression_test
from loopscope.sessions.session import Session
from loopscope.sessions.share import run_html, run_json
from loopscope.sessions.viewers import Viewers
from loopscope.web.builder import edit
from loopscope.web.component import modules_route
from loopscope.web.runs.answers import answer
from loopscope.web.workspace import Workspace, open_workspaces


def routes(registry: Registry) -> list[Route]:
    async def session(request: Request) -> Response:
        viewers = registry.viewers_of(request.path_params["id"])
        if viewers is None:
            return PlainTextResponse("This run was closed.", 410)
        if "ending" in request.path_params:
            return await _answer(request, partial(_export, viewers.session, request.path_params["ending"]))
        return await _answer(request, partial(_exchange, registry, viewers))

    def of_a_workspace(work: Callable[[Workspace, Any], bytes]) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            space = open_workspaces.get(request.path_params["id"])
            if space is None:
                return PlainTextResponse("This page was closed.", 410)
            return await _answer(request, partial(work, space))

        return respond

    async def leave(request: Request) -> Response:
        if viewers := registry.viewers_of(request.path_params["id"]):
            viewers.leave(request.query_params.get("tab", ""))
        return Response(status_code=204)

    return [
        modules_route(),
        Route("/_loopscope/sessions/{id}", session, methods=["POST"]),
        Route("/_loopscope/sessions/{id}/leave", leave, methods=["POST"]),
        Route("/_loopscope/sessions/{id}/export.{ending}", session, methods=["POST"]),
        Route("/_loopscope/workspaces/{id}/edit", of_a_workspace(_edit), methods=["POST"]),
        Route("/_loopscope/workspaces/{id}/runs", of_a_workspace(answer), methods=["POST"]),
        Route("/_loopscope/workspaces/{id}/begun", of_a_workspace(_has_begun), methods=["POST"]),
    ]


async def _answer(request: Request, work: Callable[[Any], bytes]) -> Response:
    """`work` is given the request's JSON, on a thread where it may wait."""
    if int(request.headers.get("content-length", MAX_BYTES * 2)) > MAX_BYTES:
        return PlainTextResponse(f"That is larger than the limit of {MAX_MEGABYTES} MB. Send less.", 413)
    try:
        body = json.loads(await request.body())
    except (ValueError, RecursionError):
        return PlainTextResponse("The request is not JSON.", 400)
    result = await run_in_threadpool(result_of, partial(work, body))
    if "error" in result:
        return PlainTextResponse(result["error"], 422)
    # Streamlit would compress it, which for a long run takes far longer than sending it.
    return Response(result["value"], headers={"Content-Encoding": "identity"})


class UnderBasePath:
    """Streamlit moves its own routes under `server.baseUrlPath`, and leaves an app's at the root."""

    def __init__(self, app: ASGIApp, base: Callable[[], str]) -> None:
        """`base` gives "/" or "/name/". Streamlit's settings are not final when the routes are made."""
        self._app = app
        self._base = base

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, base = self._app, self._base()
        if scope["type"] == "http" and base != "/":
            path = scope["path"]
            if path.startswith(f"{base}_loopscope/"):
                scope = {**scope, "path": path[len(base) - 1 :]}
            elif path in ("/", base[:-1]):
                # Starlette's own redirect names the Host, which a proxy may have rewritten.
                rest, query = base[path.rindex("/") + 1 :], scope["query_string"].decode("latin-1")
                app = RedirectResponse(f"./{quote(rest)}" + (query and f"?{query}"))
        await app(scope, receive, send)


def _edit(space: Workspace, body: Any) -> bytes:
    return json.dumps(edit(space, protocol.parse(EDIT, body))).encode()


def _has_begun(space: Workspace, body: Any) -> bytes:
    return json.dumps(space.has_begun).encode()


def _exchange(registry: Registry, viewers: Viewers, body: Any) -> bytes:
    return as_json(exchange(registry, viewers, protocol.parse(protocol.REQUEST, body))).encode()


def _export(session: Session, ending: str, body: Any) -> bytes:
    options = protocol.parse(protocol.EXPORT_OPTIONS, body)
    if ending in ("html", "json"):
        return (run_html if ending == "html" else run_json)(session, private=options.private)
    if ending == "zip":
        return regression_test(session, options.step or "", options.name, options.expect).zipped()
    if ending == "csv":
        return to_csv(cost_table(session.history, session.history.step(options.step or "")))
    if ending not in FORMATS:
        raise LoopscopeError(f"There is no export format {ending!r}. Choose one from the Export menu.")
    session.catch_up()
    trail = trail_to(session.history, session.history.step(options.step)) if options.step else None
    return FORMATS[ending](session.topology(set(options.expanded)), trail)
