"""Finds the middleware around an agent's model and tool calls. `create_agent` keeps it only in closures."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langgraph.pregel import Pregel

from loopscope.compat.patches import after_each_call

_FACTORY = "langchain.agents.factory"
_HOOKS = ("wrap_model_call", "awrap_model_call", "wrap_tool_call", "awrap_tool_call")
_MARK = "loopscope_wraps_middleware"
Wrap = Callable[[Any, str, bool], Any]  # is given a hook, the name of its middleware, and whether it is async


def hear_of_invocations(hear: Callable[[Pregel], None]) -> None:
    """Of each graph and subgraph, before its first step."""
    from langgraph.pregel._loop import AsyncPregelLoop, SyncPregelLoop  # a later release may lack them

    def made(loop: Any) -> None:
        with suppress(AttributeError):  # nor may that fail the call
            hear(loop._migrate_checkpoint.__self__)

    for kind in (SyncPregelLoop, AsyncPregelLoop):
        after_each_call(kind, "__init__", made)


def wrap_middleware(graph: Pregel, wrap: Wrap) -> None:
    """Put what `wrap` makes of each hook in its place, unless that has been done."""
    seen: set[int] = set()
    for node in graph.nodes.values():
        attributes = getattr(node.bound, "__dict__", {})
        for name in ("func", "afunc"):
            if _is_the_factorys(attributes.get(name)):
                _wrap_inside(attributes[name], wrap, seen)
        for name in ("_wrap_tool_call", "_awrap_tool_call"):  # of a ToolNode, which takes any function
            if _is_the_factorys(hook := attributes.get(name)):
                _wrap_inside(hook, wrap, seen)
            elif callable(hook):
                attributes[name] = _wrapped(hook, wrap)


def _is_the_factorys(value: Any) -> bool:
    return inspect.isfunction(value) and value.__globals__.get("__name__") == _FACTORY


def _wrap_inside(function: Any, wrap: Wrap, seen: set[int]) -> None:
    if id(function) in seen:
        return
    seen.add(id(function))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that was never set
            if _is_the_factorys(value := cell.cell_contents):
                _wrap_inside(value, wrap, seen)
            elif _middleware_of(value) is not None:
                cell.cell_contents = _wrapped(value, wrap)


def _middleware_of(hook: Any) -> Any:
    """Newer releases put LangSmith's tracing around the method."""
    if not inspect.isroutine(hook):
        return None
    method = inspect.unwrap(hook, stop=inspect.ismethod)
    owner = getattr(method, "__self__", None)
    return owner if any(getattr(owner, name, None) == method for name in _HOOKS) else None


def _wrapped(hook: Any, wrap: Wrap) -> Any:
    if hasattr(hook, _MARK):
        return hook
    middleware = _middleware_of(hook)
    name = getattr(hook, "__name__", type(hook).__name__) if middleware is None else middleware.name
    wrapper = wrap(hook, str(name), inspect.iscoroutinefunction(hook))
    setattr(wrapper, _MARK, True)
    return wrapper
