"""Compiles a design by running the same source that export writes."""

import hashlib
import linecache
import sys
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from types import ModuleType
from typing import Any

from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.warnings import LangGraphDeprecatedSinceV10

from loopscope.designs.code import wiring_source
from loopscope.designs.designs import references
from loopscope.designs.linking import with_parts_imported
from loopscope.designs.providers import chat_model
from loopscope.designs.spec import SAMPLE_TOOLS, STORE_TOOLS, LoopSpec, OptionError, real_models
from loopscope.designs.support import TOOL_LISTS, why_unused, without_stops
from loopscope.files.environment import LOCAL_ENV, load_env_file
from loopscope.records.errors import LoopscopeError
from loopscope.runtime.loading.importing import import_object, user_code
from loopscope.runtime.parts.toolbox import as_tools
from loopscope.structure.wiring import Wiring

_MODULE_PREFIX = "loopscope_design_"
_MODULES_KEPT = 64
# Choosing the prebuilt engine is deliberate, and the page says that it is deprecated.
warnings.filterwarnings("ignore", category=LangGraphDeprecatedSinceV10, module=_MODULE_PREFIX)


def build(spec: LoopSpec, model: Any = None, tools: Sequence[Any] | None = None) -> Pregel:
    """Compile a design into a plain LangGraph graph. `model` and `tools` replace the design's own."""
    if not isinstance(spec, LoopSpec):
        raise LoopscopeError(
            f"build() needs a LoopSpec, not a {type(spec).__name__}. Use LoopSpec(**options)."
        )
    if isinstance(model, str):
        named = {"model": model, "context_models": dict.fromkeys(spec.context_models, model)}
        spec, model = spec.model_copy(update=named), None
    if tools is not None and not isinstance(tools, Sequence):
        raise LoopscopeError("tools must be a list. For a ToolNode of your own, set the design's tool_node.")
    if tools is not None:
        builtin = [*spec.builtin_tools, *(one for one in tools if isinstance(one, dict))]
        spec = spec.model_copy(update={"builtin_tools": builtin})
        tools = [one for one in tools if not isinstance(one, dict)]
    if real_models(spec):
        load_env_file(LOCAL_ENV)
    for reference, option in references(spec).items():
        if not (option == "tools" and tools is not None):
            _check_reference(reference, option)
    try:
        graph = _compiled(spec, model, tools)
    except LoopscopeError:
        if spec.interrupt_before or spec.interrupt_after:
            _check_node_names(spec, Wiring(_compiled(without_stops(spec), model, tools)))
        raise
    _check_tool_names(spec, Wiring(graph))
    return graph


def _compiled(spec: LoopSpec, model: Any, tools: Sequence[Any] | None) -> Pregel:
    module = _module(wiring_source(spec, other_tools=tools is not None))
    with user_code("Building the loop"):
        graph: Pregel = module.build_graph(model, tools, *[InMemoryStore()] * spec.store)
    return graph


def _check_reference(reference: str, option: str) -> None:
    try:
        found = import_object(reference)
        if option == "tools":
            with user_code(f"Making a tool of {reference}"):
                as_tools([found])
    except LoopscopeError as error:
        raise OptionError(option, str(error)) from error.__cause__
    if option == "tool_node" and not isinstance(found, ToolNode):
        raise OptionError(
            option, f"{reference} is not a ToolNode. If it is a tool, add it to the tools instead."
        )


def _check_node_names(spec: LoopSpec, wiring: Wiring) -> None:
    for option in ("interrupt_before", "interrupt_after"):
        for name in getattr(spec, option):
            if name not in wiring.nodes:
                nodes = ", ".join(wiring.nodes)
                raise OptionError(
                    option, f"{option} names {name!r}, which is no node. The nodes are: {nodes}."
                )


def _check_tool_names(spec: LoopSpec, wiring: Wiring) -> None:
    """A mistyped name would silently switch an option off."""
    tools = wiring.all_tools
    known = f"which is no tool. The tools are: {', '.join(tools)}."
    for rule in () if why_unused(spec, "deny") else spec.deny:
        matched = [name for name in (*tools, *SAMPLE_TOOLS) if fnmatchcase(name, rule.tool)]
        if not matched:
            raise OptionError("deny", f"deny names {rule.tool!r}, {known}")
        arguments = [argument for name in matched if name in tools for argument in tools[name].args]
        if rule.argument and arguments and rule.argument not in arguments:
            raise OptionError(
                "deny",
                f"deny names the argument {rule.argument!r}, which {rule.tool} lacks. "
                f"Its arguments are: {', '.join(dict.fromkeys(arguments))}.",
            )
    for option in TOOL_LISTS:
        for name in () if why_unused(spec, option) else getattr(spec, option):
            if name not in (*tools, *SAMPLE_TOOLS, *STORE_TOOLS):
                raise OptionError(option, f"{option} names {name!r}, {known}")


@lru_cache(_MODULES_KEPT)
def _module(wiring: str) -> ModuleType:
    source = with_parts_imported(wiring)
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    module, file = ModuleType(_MODULE_PREFIX + digest), f"design-{digest}.py"
    # Registered so that schemas resolve, and so that tracebacks and the node panel can show the lines.
    sys.modules[module.__name__] = module
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    module.__file__ = file
    exec(compile(source, file, "exec"), vars(module))
    vars(module).update(init_chat_model=chat_model, load_object=import_object)
    for old in [name for name in list(sys.modules) if name.startswith(_MODULE_PREFIX)][: -_MODULES_KEPT * 2]:
        linecache.cache.pop(str(sys.modules.pop(old).__file__), None)
    return module
