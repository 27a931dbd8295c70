"""Compiles a design by running the source that the host wrote for it."""

import hashlib
import linecache
import sys
import warnings
from functools import lru_cache
from types import ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.warnings import LangGraphDeprecatedSinceV10

from loopscope.compat.agents import why_lacking
from loopscope.model.commands import BuildDesign
from loopscope.model.errors import LoopscopeError, OptionError
from loopscope.model.shape import DESIGN_MODULE
from loopscope.runtime.loader.graphs import LiveGraph, expect_a_checkpointer
from loopscope.runtime.loader.models import chat_model
from loopscope.runtime.loader.user_code import import_object, user_code
from loopscope.runtime.memory import Memories
from loopscope.runtime.shapes.reach import TOOL_NODE, is_a

_MODULES_KEPT = 64
_RUNS = {"function": (Runnable, StateGraph), "router": ()}  # what will do in place of a function

# Choosing the prebuilt engine is deliberate, and the page says that it is deprecated.
warnings.filterwarnings("ignore", category=LangGraphDeprecatedSinceV10, module=DESIGN_MODULE)


def build_design(command: BuildDesign, memories: Memories) -> LiveGraph:
    feature: Any
    for option, feature in command.features.items():
        if why := why_lacking(feature):
            name = option.rpartition(".")[2]
            raise OptionError(option, f"{name} cannot be used in the project's environment. {why}")
    for reference, option in command.references.items():
        _check_reference(reference, option)
    store = [memories.store(command.store, InMemoryStore(), command.stored)] if command.store else []
    with user_code("Building the design"):
        graph = _module(command.source).build_graph(command.model, command.tools, *store)
    expect_a_checkpointer(graph)
    return LiveGraph(graph, command.store)


def _check_reference(reference: str, option: str) -> None:
    role = option.rpartition(".")[2]  # in a graph design, an option is a path
    try:
        found = import_object(reference)
        if role == "tools":
            from loopscope.runtime.parts.toolbox import as_tools  # LangChain's tools are slow to import

            with user_code(f"Making a tool of {reference}"):
                as_tools([found])
    except LoopscopeError as error:
        raise OptionError(option, str(error)) from error.__cause__
    if role == "tool_node" and not is_a(found, TOOL_NODE):
        raise OptionError(
            option, f"{reference} is not a ToolNode. If it is a tool, add it to the tools instead."
        )
    if role in _RUNS and not (callable(found) or isinstance(found, _RUNS[role])):
        kind = type(found).__name__
        raise OptionError(option, f"{reference} is of type {kind}, which cannot be run. Name a function.")


@lru_cache(_MODULES_KEPT)
def _module(source: str) -> ModuleType:
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    module, file = ModuleType(DESIGN_MODULE + digest), f"design-{digest}.py"
    # Registered so that schemas resolve, and so that tracebacks and the node panel can show the lines.
    sys.modules[module.__name__] = module
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    module.__file__ = file
    exec(compile(source, file, "exec"), vars(module))
    vars(module).update(init_chat_model=chat_model, load_object=import_object)
    for old in [name for name in list(sys.modules) if name.startswith(DESIGN_MODULE)][: -_MODULES_KEPT * 2]:
        linecache.cache.pop(str(sys.modules.pop(old).__file__), None)
    return module
