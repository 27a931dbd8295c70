"""Reads the shape of a compiled graph, and of every graph inside it.

`get_graph()` finds edges by simulating a run, so at a router with no path map it invents an edge to END
and loses everything behind it. A StateGraph's compiled writers are read instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langgraph.channels import (
    AnyValue,
    BaseChannel,
    BinaryOperatorAggregate,
    EphemeralValue,
    LastValue,
    UntrackedValue,
)
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from loopscope.compat import internals
from loopscope.compat.encryption import encrypts
from loopscope.compat.releases import REWINDS, DeltaChannel, error_handler_of
from loopscope.model.channels import END, JOIN, START, TO_NODE, is_state_key
from loopscope.model.shape import AGENT_MODULES, Channel, ChannelKind, Edge, GraphShape, Node, Router, Tool
from loopscope.runtime.shapes.code import function_of, source_of
from loopscope.runtime.shapes.reach import TOOL, TOOL_NODE, is_a, needs_async, reachable
from loopscope.runtime.shapes.starts import own_reducers, start_runs_own_code
from loopscope.values.exact import Writer

_STRUCTURED_NODE = "generate_structured_response"
_KINDS: dict[Any, ChannelKind] = {
    LastValue: "last",
    BinaryOperatorAggregate: "reducer",
    DeltaChannel: "delta",
    UntrackedValue: "untracked",
}
_STORED_AS_THEY_ARE = (LastValue, BinaryOperatorAggregate, UntrackedValue, EphemeralValue, AnyValue)


def read_shapes(root: Pregel) -> tuple[list[Pregel], list[GraphShape]]:
    """Every graph that the root reaches, and the shape of each, by number."""
    graphs: list[Pregel] = [root]
    shapes: list[GraphShape] = []
    while len(shapes) < len(graphs):
        # The root's search covers every graph inside it.
        may_be_async = not shapes or shapes[0].is_async
        shapes.append(_with_plain_names(_shape(len(shapes), graphs, may_be_async)))
    return graphs, shapes


def tools_of(graph: Pregel, node: str) -> dict[str, Any]:
    bound: Any = graph.nodes[node].bound
    return bound.tools_by_name if is_a(bound, TOOL_NODE) else {}


def _shape(number: int, graphs: list[Pregel], may_be_async: bool) -> GraphShape:
    """The graphs that it holds are added to the list."""
    graph = graphs[number]
    reached = {name: list(reachable([node.bound])) for name, node in graph.nodes.items()}
    parts = {}
    for name in graph.nodes:
        children = _children(graph, name, reached)
        graphs += [child for child in children if not any(child is known for known in graphs)]
        numbers = [next(n for n, known in enumerate(graphs) if known is child) for child in children]
        parts[name] = _node(graph, name, numbers)
    # create_agent has the state key whether or not it was given a response format.
    response_format = internals.agent_setting(graph, "model", "initial_response_format")
    return GraphShape(
        number,
        graph.get_name(),
        parts,
        _edges(graph),
        {key: _channel(key, spec) for key, spec in graph.channels.items()},
        is_state_graph=isinstance(graph, CompiledStateGraph),
        is_async=may_be_async and needs_async(graph),
        recursion_limit=(graph.config or {}).get("recursion_limit") or internals.DEFAULT_RECURSION_LIMIT,
        remembers=graph.checkpointer is True,
        rewinds=REWINDS,
        stops_before=_named(graph, graph.interrupt_before_nodes),
        stops_after=_named(graph, graph.interrupt_after_nodes),
        reached_tools=tuple(item.name for items in reached.values() for item in items if is_a(item, TOOL)),
        wants_structured_response=_STRUCTURED_NODE in graph.nodes or response_format is not None,
        encrypts=encrypts(graph.checkpointer),
        start_runs_own_code=number == 0 and start_runs_own_code(graph),
        own_reducers=own_reducers(graph) if number == 0 else (),
    )


def _with_plain_names(shape: GraphShape) -> GraphShape:
    """A node may be named by a member of an Enum. Checkpoints have that as it is formatted."""

    def plain_ends(router: Router) -> Router:
        return replace(router, ends=router.ends and {key: f"{end}" for key, end in router.ends.items()})

    return replace(
        shape,
        parts={
            f"{name}": replace(node, routers=tuple(map(plain_ends, node.routers)))
            for name, node in shape.parts.items()
        },
        edges=tuple(replace(edge, source=f"{edge.source}", target=f"{edge.target}") for edge in shape.edges),
        stops_before=tuple(map(format, shape.stops_before)),
        stops_after=tuple(map(format, shape.stops_after)),
    )


def _named(graph: Pregel, nodes: Any) -> tuple[str, ...]:
    return tuple(name for name in graph.nodes if name != START) if nodes == "*" else tuple(nodes)


def _children(graph: Pregel, node: str, reached: dict[str, list[Any]]) -> list[Pregel]:
    found = [item for item in reached[node] if isinstance(item, Pregel)]
    skipped = [graph]
    if found and getattr(function_of(graph.nodes[node].bound), "__module__", None) in AGENT_MODULES:
        # An agent's model node holds the tools too, but only to describe them to the model.
        runners = [name for name in graph.nodes if tools_of(graph, name)]
        skipped += [item for name in runners for item in reached[name] if isinstance(item, Pregel)]
    return [item for item in found if all(item.nodes is not other.nodes for other in skipped)]


def _node(graph: Pregel, name: str, children: Sequence[int]) -> Node:
    node, tools = graph.nodes[name], tools_of(graph, name)
    is_a_graph = isinstance(node.bound, Pregel)
    signals = (channel for channel in internals.fixed_writes(node) if channel.startswith(TO_NODE))
    return Node(
        tuple(node.triggers),
        tuple(channel.removeprefix(TO_NODE) for channel in signals),
        tuple(map(_router, internals.branches(node))),
        {key: Tool(tool.name, tool.return_direct, _source(tool)) for key, tool in tools.items()},
        tuple(children),
        is_a_graph,
        error_handler_of(graph, name),
        None if tools or is_a_graph or name == START else _source(node.bound),
    )


def _source(runnable: Any) -> Any:
    return source_of(function_of(runnable) or type(runnable))


def _router(branch: Any) -> Router:
    name, function = branch.path.get_name(), function_of(branch.path)
    ends = None if branch.ends is None else {str(choice): end for choice, end in branch.ends.items()}
    known = str(getattr(function, "__name__", name)), str(getattr(function, "__module__", ""))
    return Router(name, *known, ends, source_of(function))


def _is_stored_as_it_is(channel: BaseChannel) -> bool:
    """So is a subclass that reads and stores as its base does, such as one that only adds a default."""
    methods = ("get", "is_available", "checkpoint", "from_checkpoint")
    return any(
        isinstance(channel, base) and all(getattr(type(channel), x) is getattr(base, x) for x in methods)
        for base in _STORED_AS_THEY_ARE
    )


def _channel(key: str, spec: Any) -> Channel:
    if not isinstance(spec, BaseChannel):
        return Channel("managed", computed=False)
    kind: ChannelKind = next((one for cls, one in _KINDS.items() if isinstance(spec, cls)), "other")
    if not _is_stored_as_it_is(spec) or not is_state_key(key):
        return Channel(kind, computed=is_state_key(key))
    unwritten = spec.from_checkpoint(internals.MISSING)
    empty = Writer().write(unwritten.get()) if unwritten.is_available() else None
    if not isinstance(spec, BinaryOperatorAggregate):
        return Channel(kind, False, empty)
    name = ".".join(str(getattr(spec.operator, part, "")) for part in ("__module__", "__name__"))
    source = source_of(spec.operator)
    return Channel(kind, False, empty, name, None if source is None or source.in_library else source)


def _edges(graph: Pregel) -> tuple[Edge, ...]:
    if not isinstance(graph, CompiledStateGraph):
        return _simulated_edges(graph)
    found: dict[tuple[str, str], Edge] = {}
    for node in graph.nodes:
        for edge in _edges_from(node, graph):
            found.setdefault((edge.source, edge.target), edge)
    nodes = _named(graph, "*")
    # A node that nothing leads to is reached by an undeclared route, which any dead end may hold.
    hidden_routes = set(nodes) - {target for _, target in found}
    sources = {source for source, _ in found}
    for node in nodes:
        if node not in sources:
            found[node, END] = Edge(node, END, "unknown" if hidden_routes else "fixed")
    return tuple(found.values())


def _simulated_edges(graph: Pregel) -> tuple[Edge, ...]:
    try:
        drawn = graph.get_graph().edges
    except Exception:  # it feeds None to the graph's own channels. The graph can still be run
        return tuple(Edge(node, END, "unknown") for node in graph.nodes)
    return tuple(Edge(e.source, e.target, "conditional" if e.conditional else "fixed") for e in drawn)


def _edges_from(node: str, graph: CompiledStateGraph) -> Iterator[Edge]:
    for channel in internals.fixed_writes(graph.nodes[node]):
        yield Edge(node, channel.rsplit(":", 1)[1], "fixed", "join" * channel.startswith(JOIN))
    for branch in internals.branches(graph.nodes[node]):
        if branch.ends is None:
            yield Edge(node, END, "unknown")
        for choice, target in (branch.ends or {}).items():
            yield Edge(node, target, "conditional", "" if choice == target else str(choice))
    for channel, label in internals.declared_gotos(graph.nodes[node]):
        yield Edge(node, channel.removeprefix(TO_NODE), "conditional", label or "")
    if (node, END) in graph.builder.edges:
        yield Edge(node, END, "fixed")
    if handler := error_handler_of(graph, node):
        yield Edge(node, handler, "conditional", "on error")
