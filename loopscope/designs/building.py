"""Compiles a design by running the same source that export writes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from langgraph.pregel import Pregel

from loopscope.designs.code import wiring_source
from loopscope.designs.designs import references
from loopscope.designs.linking import with_parts_imported
from loopscope.designs.spec import SAMPLE_TOOLS, STORE_TOOLS, LoopSpec, real_models
from loopscope.designs.support import TOOL_LISTS, features_of, why_unused, without_stops
from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.drivers.in_process import InProcessDriver
from loopscope.files.environment import LOCAL_ENV, read_env_file, set_variables
from loopscope.records.commands import BuildDesign, ListArguments
from loopscope.records.errors import LoopscopeError, OptionError, WorkerGone
from loopscope.records.shape import GraphShape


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
        set_variables(read_env_file(LOCAL_ENV))
    driver = InProcessDriver()
    return driver.live(load_design(spec, driver, "store", model=model, tools=tools)).compiled


def load_design(spec: LoopSpec, driver: Driver, store: str, **given: Any) -> LoadedGraph:
    """`store` names the store, if the design has one. `given` are further fields of BuildDesign."""
    other_tools = given.get("tools") is not None
    used = {
        name: option for name, option in references(spec).items() if not (other_tools and option == "tools")
    }

    def load(design: LoopSpec) -> LoadedGraph:
        source = _linked(wiring_source(design, other_tools=other_tools))
        return driver.load(BuildDesign(source, used, features_of(design), store * design.store, **given))

    try:
        graph = load(spec)
    except (OptionError, WorkerGone):
        raise
    except LoopscopeError:
        if spec.interrupt_before or spec.interrupt_after:
            _check_node_names(spec, load(without_stops(spec)).shape)
        raise
    _check_tool_names(spec, graph)
    return graph


_linked = lru_cache(64)(with_parts_imported)


def _check_node_names(spec: LoopSpec, shape: GraphShape) -> None:
    for option in ("interrupt_before", "interrupt_after"):
        for name in getattr(spec, option):
            if name not in shape.nodes:
                nodes = ", ".join(shape.nodes)
                raise OptionError(
                    option, f"{option} names {name!r}, which is no node. The nodes are: {nodes}."
                )


def _check_tool_names(spec: LoopSpec, graph: LoadedGraph) -> None:
    """A mistyped name would silently switch an option off."""
    tools = graph.shape.all_tools
    known = f"which is no tool. The tools are: {', '.join(tools)}."
    for rule in () if why_unused(spec, "deny") else spec.deny:
        matched = [name for name in (*tools, *SAMPLE_TOOLS) if fnmatchcase(name, rule.tool)]
        if not matched:
            raise OptionError("deny", f"deny names {rule.tool!r}, {known}")
        by_tool = graph.driver.ask(ListArguments(graph.number)) if rule.argument else {}
        arguments = [argument for name in matched for argument in by_tool.get(name, ())]
        if arguments and rule.argument not in arguments:
            raise OptionError(
                "deny",
                f"deny names the argument {rule.argument!r}, which {rule.tool} lacks. "
                f"Its arguments are: {', '.join(dict.fromkeys(arguments))}.",
            )
    for option in TOOL_LISTS:
        for name in () if why_unused(spec, option) else getattr(spec, option):
            if name not in (*tools, *SAMPLE_TOOLS, *STORE_TOOLS):
                raise OptionError(option, f"{option} names {name!r}, {known}")
