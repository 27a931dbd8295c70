"""Compiles a design by running the same source that export writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any

from langgraph.pregel import Pregel

from loopscope.designs.code import wiring_source
from loopscope.designs.designs import Design, has_store, real_models, references
from loopscope.designs.graph.problem import DesignProblems, Problem
from loopscope.designs.graph.spec import AgentNode, GraphSpec, ModelUser, agents_of
from loopscope.designs.linker import with_parts_imported
from loopscope.designs.spec import SAMPLE_TOOLS, STORE_TOOLS, LoopSpec
from loopscope.designs.support import TOOL_LISTS, features_of, supported, why_unused, without_stops
from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.drivers.in_process import InProcessDriver
from loopscope.files.environment import LOCAL_ENV, read_env_file, set_variables
from loopscope.model.commands import BuildDesign, ListArguments
from loopscope.model.errors import LoopscopeError, OptionError, WorkerGone
from loopscope.model.shape import GraphShape


def build(spec: Design, model: Any = None, tools: Sequence[Any] | None = None) -> Pregel:
    """Compile a design into a plain LangGraph graph. `model` and `tools` replace all of the design's own."""
    if not isinstance(spec, Design):
        raise LoopscopeError(
            f"build() needs a LoopSpec or a GraphSpec, not a {type(spec).__name__}. "
            "Use LoopSpec(**options) or GraphSpec(**options)."
        )
    if isinstance(model, str):
        spec, model = _with_model(spec, model), None
    if tools is not None and not isinstance(tools, Sequence):
        raise LoopscopeError("tools must be a list. For a ToolNode of your own, set the design's tool_node.")
    if tools is not None:
        spec = _with_builtin_tools(spec, [one for one in tools if isinstance(one, dict)])
        tools = [one for one in tools if not isinstance(one, dict)]
    if real_models(spec):
        set_variables(read_env_file(LOCAL_ENV))
    driver = InProcessDriver()
    return driver.live(load_design(spec, driver, "store", model=model, tools=tools)).compiled


def _with_model(part: Any, name: str) -> Any:
    """Of a design, or any part of one."""
    changes: dict[str, Any] = {}
    match part:
        case GraphSpec():
            changes = {key: [_with_model(x, name) for x in getattr(part, key)] for key in ("nodes", "edges")}
        case AgentNode():
            changes = {"loop": _with_model(part.loop, name)}
        case LoopSpec():
            changes = {"model": name, "context_models": dict.fromkeys(part.context_models, name)}
        case ModelUser():
            changes = {"model": name}
    return part.model_copy(update=changes)


def _with_builtin_tools(spec: Design, builtin: list[dict[str, Any]]) -> Design:
    if isinstance(spec, LoopSpec):
        return spec.model_copy(update={"builtin_tools": [*spec.builtin_tools, *builtin]})
    if builtin:
        raise LoopscopeError("A provider's tool belongs to one agent. Add it to that loop's builtin_tools.")
    return spec


def load_design(spec: Design, driver: Driver, store: str, **given: Any) -> LoadedGraph:
    """`store` names the store, if the design has one. `given` are further fields of BuildDesign."""
    if isinstance(spec, GraphSpec):
        return _load_graph(spec, driver, store, given)
    try:
        graph = _load(spec, driver, store, given)
    except (OptionError, WorkerGone):
        raise
    except LoopscopeError:
        if spec.interrupt_before or spec.interrupt_after:
            _check_node_names(spec, _load(without_stops(spec), driver, store, given).shape)
        raise
    _check_tool_names(spec, graph.shape, lambda: graph)
    return graph


def _load(spec: Design, driver: Driver, store: str, given: dict[str, Any]) -> LoadedGraph:
    other_tools = given.get("tools") is not None
    used = {
        name: option
        for name, option in references(spec).items()
        if not (other_tools and option.rpartition(".")[2] == "tools")
    }
    source = _linked(wiring_source(spec, other_tools=other_tools))
    return driver.load(BuildDesign(source, used, features_of(spec), store * has_store(spec), **given))


def _load_graph(spec: GraphSpec, driver: Driver, store: str, given: dict[str, Any]) -> LoadedGraph:
    """What goes wrong is told as a problem of the node or edge that causes it."""

    def alone(agent: AgentNode) -> LoadedGraph:
        return load_design(supported(agent.loop), driver, store, **given)

    try:
        graph = _load(spec, driver, store, given)
    except (DesignProblems, WorkerGone):
        raise
    except OptionError as error:
        part, index, *field = error.option.split(".")
        at = spec.nodes[int(index)].name if part == "nodes" else int(index)
        problem = Problem("node" if part == "nodes" else "edge", at, str(error), tuple(field))
        raise DesignProblems(spec, [problem]) from error.__cause__
    except LoopscopeError as error:
        for agent in agents_of(spec):
            with _blamed_on(spec, agent):
                alone(agent)
        raise DesignProblems(spec, [Problem("graph", None, str(error))]) from error.__cause__
    for agent in agents_of(spec):
        with _blamed_on(spec, agent):
            _check_tool_names(
                supported(agent.loop), graph.shape.children(agent.name)[0], partial(alone, agent)
            )
    return graph


@contextmanager
def _blamed_on(spec: GraphSpec, agent: AgentNode) -> Iterator[None]:
    try:
        yield
    except WorkerGone:
        raise
    except LoopscopeError as error:
        field = ("loop", error.option) if isinstance(error, OptionError) else ("loop",)
        raise DesignProblems(spec, [Problem("node", agent.name, str(error), field)]) from error.__cause__


_linked = lru_cache(64)(with_parts_imported)


def _check_node_names(spec: LoopSpec, shape: GraphShape) -> None:
    for option in ("interrupt_before", "interrupt_after"):
        for name in getattr(spec, option):
            if name not in shape.nodes:
                nodes = ", ".join(shape.nodes)
                raise OptionError(
                    option, f"{option} names {name!r}, which is no node. The nodes are: {nodes}."
                )


def _check_tool_names(spec: LoopSpec, shape: GraphShape, loaded: Callable[[], LoadedGraph]) -> None:
    """A mistyped name would silently switch an option off. `loaded` gives the loop as a graph of its own."""
    tools = shape.all_tools
    known = f"which is no tool. The tools are: {', '.join(tools)}."
    for rule in () if why_unused(spec, "deny") else spec.deny:
        matched = [name for name in (*tools, *SAMPLE_TOOLS) if fnmatchcase(name, rule.tool)]
        if not matched:
            raise OptionError("deny", f"deny names {rule.tool!r}, {known}")
        graph = loaded() if rule.argument else None
        by_tool = graph.driver.ask(ListArguments(graph.number)) if graph else {}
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
