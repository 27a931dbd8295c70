"""Finds the graphs, tools and middleware that a node can reach.

LangGraph lists only subgraphs that a node names directly. An agent inside a tool, or middleware inside
create_agent, is held in closures, so those are followed too.
"""

import contextlib
import functools
import inspect
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.pregel import Pregel

from loopscope.compat import internals
from loopscope.compat.releases import node_timeout
from loopscope.files.sources import is_library_file

# By module and name. Importing them would slow a project that uses none, and it may not have langchain.
TOOL = "langchain_core.tools.base", "BaseTool"
TOOL_NODE = "langgraph.prebuilt.tool_node", "ToolNode"
_MODEL = "langchain_core.language_models.base", "BaseLanguageModel"
_MIDDLEWARE = "langchain.agents.middleware.types", "AgentMiddleware"
_FUNCTION_TOOLS = (
    ("langchain_core.tools.structured", "StructuredTool"),
    ("langchain_core.tools.simple", "Tool"),
)

_SCALARS = str | int | float | None
_CONTAINERS = dict | list | tuple

_MOST_OBJECTS = 5000
_LARGEST_CONTAINER = 500


def is_a(item: Any, *classes: tuple[str, str]) -> bool:
    """Nothing is an instance of a class whose module was never imported."""
    return isinstance(item, tuple(map(_loaded, classes)))


def _loaded(kind: tuple[str, str]) -> Any:
    return getattr(sys.modules.get(kind[0]), kind[1], ())


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    """Everything the roots refer to, nearest first. Graphs are reported but not entered."""
    queue, seen = deque(roots), dict[int, Any]()
    while queue and len(seen) < _MOST_OBJECTS:
        item = queue.popleft()
        if id(item) in seen or isinstance(item, _SCALARS):
            continue
        seen[id(item)] = item
        yield item
        queue.extend(_references(item))


def _references(item: Any) -> Iterable[Any]:
    if inspect.isfunction(item):
        return _function_references(item)
    if isinstance(item, _CONTAINERS):
        return () if len(item) > _LARGEST_CONTAINER else item.values() if isinstance(item, dict) else item
    if isinstance(item, Pregel | type) or is_a(item, _MODEL):
        return ()
    if inspect.ismethod(item):
        return (item.__self__, item.__func__)
    if isinstance(item, functools.partial):
        return (item.func, item.args, item.keywords)
    if isinstance(item, Runnable) or is_a(item, _MIDDLEWARE) or _is_users(type(item)):
        return list(getattr(item, "__dict__", {}).values())
    return ()


def _is_users(kind: type) -> bool:
    file = getattr(inspect.getmodule(kind), "__file__", None)
    return file is not None and not is_library_file(file)


def _function_references(function: Any) -> list[Any]:
    found = [getattr(function, "__wrapped__", None)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that was never assigned
            found.append(cell.cell_contents)
    if not is_library_file(function.__code__.co_filename):
        found += [function.__globals__.get(name) for name in _names(function.__code__)]
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def needs_async(graph: Pregel, seen: set[int] | None = None) -> bool:
    """Whether some part of the graph runs only under `astream`. Otherwise `stream` is the safe choice."""
    seen = seen if seen is not None else set()
    if id(graph) in seen:
        return False
    seen.add(id(graph))
    if internals.agent_setting(graph, "agent", "is_async_dynamic_model"):
        return True
    for name, node in graph.nodes.items():
        if node_timeout(graph, name) is not None:  # LangGraph refuses node timeouts under stream()
            return True
        for item in reachable([node.bound, *(branch.path for branch in internals.branches(node))]):
            if needs_async(item, seen) if isinstance(item, Pregel) else _is_async_only(item):
                return True
    return False


def _is_async_only(item: Any) -> bool:
    if is_a(item, _MIDDLEWARE):
        return any(
            _overrides(item, _MIDDLEWARE, "a" + hook) and not _overrides(item, _MIDDLEWARE, hook)
            for hook in ("wrap_model_call", "wrap_tool_call")
        )
    return isinstance(item, Runnable) and _has_no_sync_way(item)


def _has_no_sync_way(item: Any) -> bool:
    if isinstance(item, internals.RunnableCallable | RunnableLambda) or is_a(item, *_FUNCTION_TOOLS):
        return getattr(item, "func", None) is None
    return is_a(item, TOOL) and _overrides(item, TOOL, "_arun") and _only_refuses(type(item)._run)


def _overrides(item: Any, base: tuple[str, str], method: str) -> bool:
    return getattr(type(item), method) is not getattr(_loaded(base), method)


def _only_refuses(method: Any) -> bool:
    """BaseTool demands a `_run`, so an async-only tool has one that just raises NotImplementedError."""
    return inspect.isfunction(method) and method.__code__.co_names == ("NotImplementedError",)
