"""Turns whatever a target names into a compiled graph. A factory is called as a LangGraph server calls it."""

import asyncio
import contextvars
import copy
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from loopscope.compat.internals import CONFIG_KEY_RUNTIME, factory_runtime
from loopscope.compat.releases import TAKES_A_FACTORYS_RUNTIME
from loopscope.model.errors import LoopscopeError
from loopscope.runtime import event_loop

_RUNTIME_TYPE = re.compile(r"\b(ServerRuntime|_ExecutionRuntime|_ReadRuntime)\b")
_CONFIG_NAME = re.compile(r"config|cfg|runtime_config")
_OWN_LOOP = re.compile(r"from a running event loop|loop is (already )?running")


@dataclass
class Setting:
    """What a graph is built for, and what building it leaves behind."""

    config: Mapping[str, Any]
    context: Any
    store: BaseStore
    as_a_server: bool  # it is a project's graph, and not one named by its file
    resources: ExitStack  # a factory's context manager stays open until this is closed
    notes: list[str] = field(default_factory=list)


def is_factory(found: Any) -> bool:
    return callable(found) and not isinstance(found, Pregel | StateGraph)


def resolve(found: Any, name: str, setting: Setting) -> Pregel:
    verb = "returned" if is_factory(found) else "is"
    if is_factory(found):
        found = contextvars.copy_context().run(_made_by, found, name, setting)
    if isinstance(found, StateGraph):
        found = found.compile()
    if not isinstance(found, Pregel):
        raise LoopscopeError(
            f"{name} {verb} a {type(found).__name__}, not a graph. Name a compiled graph, a StateGraph, "
            "an @entrypoint, or a function that returns one."
        )
    return found


def _made_by(factory: Any, name: str, setting: Setting) -> Any:
    runtime = factory_runtime(setting.store, copy.copy(setting.context))
    config = ensure_config(typing.cast(RunnableConfig, dict(setting.config)))
    # This is where get_config() and get_store() look. The factory's own config can then be given to a graph.
    current = runtime if TAKES_A_FACTORYS_RUNTIME else Runtime(store=setting.store, context=runtime.context)
    var_child_runnable_config.set(
        {**config, "configurable": {**config["configurable"], CONFIG_KEY_RUNTIME: current}}
    )
    call = _bound(factory, name, {"config": config, "runtime": runtime}, setting)
    found = _called(call, name, setting)
    if inspect.iscoroutine(found):
        found = event_loop.submit(found).result()
    if isinstance(found, AbstractAsyncContextManager):
        return _entered(found, setting.resources)
    return setting.resources.enter_context(found) if isinstance(found, AbstractContextManager) else found


def _called(call: Callable[[], Any], name: str, setting: Setting) -> Any:
    """A server calls even a sync factory on its event loop, and projects look that loop up."""

    def work() -> Any:
        found = call()
        is_sync = isinstance(found, AbstractContextManager) and not isinstance(
            found, AbstractAsyncContextManager
        )
        return setting.resources.enter_context(found) if is_sync else found

    async def on_the_loop() -> Any:
        return work()

    if setting.as_a_server:
        try:
            return event_loop.submit(on_the_loop()).result()
        except RuntimeError as error:
            if not _OWN_LOOP.search(str(error)):
                raise
            setting.notes.append(
                f"{name} runs an event loop of its own, which fails on a LangGraph server. Here it was "
                "called again, outside a loop. Make it async."
            )
    return work()


def _bound(factory: Any, name: str, values: Mapping[str, Any], setting: Setting) -> Callable[[], Any]:
    parameters = list(inspect.signature(factory).parameters.values())
    takes_runtime = [_is_runtime(factory, one) for one in parameters]
    fits_a_server = len(parameters) < 2 or takes_runtime in ([True, False], [False, True])
    if setting.as_a_server and not fits_a_server:
        setting.notes.append(
            f"A LangGraph server would refuse {name}: a factory there takes a config, an argument "
            "annotated ServerRuntime, or one of each."
        )
    by_position, by_name = [], {}
    for one, is_runtime in zip(parameters, takes_runtime):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            continue
        if is_runtime or (setting.as_a_server and fits_a_server):
            role: str | None = "runtime" if is_runtime else "config"
        else:
            role = _guessed_role(one, name, is_the_only_choice=fits_a_server)
        if role and one.kind is one.POSITIONAL_ONLY:
            by_position.append(values[role])
        elif role:
            by_name[one.name] = values[role]
    return lambda: factory(*by_position, **by_name)


def _is_runtime(factory: Any, parameter: Parameter) -> bool:
    """By its text if need be, because annotations often exist only under TYPE_CHECKING."""
    hint = parameter.annotation
    with suppress(Exception):
        hint = typing.get_type_hints(factory).get(parameter.name, hint)
    return bool(_RUNTIME_TYPE.search(str(hint)))


def _guessed_role(parameter: Parameter, name: str, *, is_the_only_choice: bool) -> str | None:
    """Outside a project, other arguments such as `model=None` keep their defaults."""
    annotation = str(parameter.annotation).lower()
    if _CONFIG_NAME.fullmatch(parameter.name) or "runnableconfig" in annotation:
        return "config"
    if "runtime" in f"{parameter.name.lower()} {annotation}":
        return "runtime"
    if parameter.default is not parameter.empty:
        return None
    if is_the_only_choice:
        return "config"
    raise LoopscopeError(
        f"{name} needs an argument {parameter.name!r}. A factory can take only a config and a runtime: "
        "give the others defaults."
    )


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
