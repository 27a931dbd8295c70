"""Turns whatever a target names into a compiled graph."""

import asyncio
import inspect
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from loopscope import event_loop
from loopscope.errors import LoopscopeError


class _ServerRuntime:
    """What a LangGraph server gives a factory when it is about to start a run."""

    access_context = "threads.create_run"
    user = None

    def __init__(self, store: BaseStore, context: Any) -> None:
        self.store, self.context = store, context

    @property
    def execution_runtime(self) -> "_ServerRuntime":
        return self

    def ensure_user(self) -> None:
        raise PermissionError("Loopscope runs graphs locally, so there is no authenticated user.")


def is_factory(found: Any) -> bool:
    return callable(found) and not isinstance(found, Pregel | StateGraph)


def resolve(
    found: Any, name: str, config: Mapping[str, Any], context: Any, store: BaseStore, resources: ExitStack
) -> Pregel:
    """A factory's context manager stays open until `resources` is closed."""
    verb = "returned" if is_factory(found) else "is"
    if is_factory(found):
        settings = {**config, "configurable": dict(config.get("configurable") or {})}
        found = _call(found, name, settings, _ServerRuntime(store, context))
    if inspect.iscoroutine(found):
        found = event_loop.submit(found).result()
    if isinstance(found, AbstractAsyncContextManager):
        found = _entered(found, resources)
    elif isinstance(found, AbstractContextManager):
        found = resources.enter_context(found)
    if isinstance(found, StateGraph):
        found = found.compile()
    if not isinstance(found, Pregel):
        raise LoopscopeError(
            f"{name} {verb} a {type(found).__name__}, not a graph. Name a compiled graph, a StateGraph, "
            "an @entrypoint, or a function that returns one."
        )
    return found


def _call(factory: Any, name: str, config: Any, runtime: _ServerRuntime) -> Any:
    # Annotations are read as text, because they often exist only under TYPE_CHECKING.
    parameters = inspect.signature(factory).parameters.values()
    by_position, by_name = [], {}
    for one in parameters:
        described = f"{one.name} {one.annotation}".lower()
        required = one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        if "runtime" in described:
            value: Any = runtime
        elif one.name == "config" or "runnableconfig" in described or (required and len(parameters) == 1):
            value = config
        elif required:
            raise LoopscopeError(
                f"{name} needs an argument {one.name!r}. A factory can take only a config and a runtime: "
                "give the others defaults."
            )
        else:
            continue
        if one.kind is one.POSITIONAL_ONLY:
            by_position.append(value)
        else:
            by_name[one.name] = value
    return factory(*by_position, **by_name)


def _entered(manager: AbstractAsyncContextManager[Any], resources: ExitStack) -> Any:
    """Entered and left in one task, which anyio-based clients such as MCP sessions insist on."""
    ready: Future[Any] = Future()
    leave: Future[None] = Future()

    async def hold() -> None:
        try:
            async with manager as value:
                ready.set_result(value)
                await asyncio.wrap_future(leave)
        except BaseException as error:
            if not ready.done():
                ready.set_exception(error)

    holding = event_loop.submit(hold())
    resources.callback(holding.result)
    resources.callback(leave.set_result, None)
    return ready.result()
