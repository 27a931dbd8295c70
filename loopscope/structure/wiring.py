"""The nodes, edges and routers of a compiled graph.

`get_graph()` finds edges by simulating a run, so at a router with no path map it invents an edge to END
and loses everything behind it. A StateGraph's compiled writers are read instead.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from loopscope.compat import internals
from loopscope.records.channels import END, JOIN, START, TO_NODE
from loopscope.structure.reach import needs_async, reachable

# unknown: the graph does not say where this goes. observed: not declared, but a run took it.
EdgeKind = Literal["fixed", "conditional", "unknown", "observed"]
STRUCTURED_NODE = "generate_structured_response"
AGENT_MODULES = ("langgraph.prebuilt.chat_agent_executor", "langchain.agents.factory")


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    kind: EdgeKind
    label: str = ""


@dataclass(frozen=True)
class Router:
    name: str
    function: Any
    ends: Mapping[Any, str] | None


class Wiring:
    def __init__(self, graph: Pregel) -> None:
        self.graph = graph
        self.nodes = tuple(name for name in graph.nodes if name != START)
        self._children: dict[str, tuple[Wiring, ...]] = {}

    @cached_property
    def is_async(self) -> bool:
        return needs_async(self.graph)

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        if not isinstance(self.graph, CompiledStateGraph):
            drawn = self.graph.get_graph().edges
            return tuple(Edge(e.source, e.target, "conditional" if e.conditional else "fixed") for e in drawn)
        found: dict[tuple[str, str], Edge] = {}
        for node in self.graph.nodes:
            for edge in self._edges_from(node, self.graph):
                found.setdefault((edge.source, edge.target), edge)
        # A node that nothing leads to is reached by an undeclared route, which any dead end may hold.
        hidden_routes = set(self.nodes) - {target for _, target in found}
        sources = {source for source, _ in found}
        for node in self.nodes:
            if node not in sources:
                found[node, END] = Edge(node, END, "unknown" if hidden_routes else "fixed")
        return tuple(found.values())

    def _edges_from(self, node: str, graph: CompiledStateGraph) -> Iterator[Edge]:
        for channel in internals.fixed_writes(graph.nodes[node]):
            yield Edge(node, channel.rsplit(":", 1)[1], "fixed", "join" * channel.startswith(JOIN))
        for router in self.routers(node):
            if router.ends is None:
                yield Edge(node, END, "unknown")
            for choice, target in (router.ends or {}).items():
                yield Edge(node, target, "conditional", "" if choice == target else str(choice))
        for channel, label in internals.declared_gotos(graph.nodes[node]):
            yield Edge(node, channel.removeprefix(TO_NODE), "conditional", label or "")
        if (node, END) in graph.builder.edges:
            yield Edge(node, END, "fixed")
        if handler := graph.nodes[node].error_handler_node:
            yield Edge(node, handler, "conditional", "on error")

    def declares(self, source: str, target: str) -> bool:
        return (source, target) in self._declared

    @cached_property
    def _declared(self) -> set[tuple[str, str]]:
        return {(edge.source, edge.target) for edge in self.edges if edge.kind != "unknown"}

    def fixed_targets(self, node: str) -> list[str]:
        channels = internals.fixed_writes(self.graph.nodes[node])
        return [name.removeprefix(TO_NODE) for name in channels if name.startswith(TO_NODE)]

    def routers(self, node: str) -> list[Router]:
        return [
            Router(branch.path.get_name(), function_of(branch.path), branch.ends)
            for branch in internals.branches(self.graph.nodes[node])
        ]

    def tools(self, node: str) -> Mapping[str, BaseTool]:
        bound = self.graph.nodes[node].bound if node in self.graph.nodes else None
        return bound.tools_by_name if isinstance(bound, ToolNode) else {}

    @cached_property
    def all_tools(self) -> Mapping[str, BaseTool]:
        """Those of every node, without the subgraphs' own."""
        return {name: tool for node in self.nodes for name, tool in self.tools(node).items()}

    @cached_property
    def tool_names(self) -> frozenset[str]:
        """Of every tool that a node can be seen to reach, in subgraphs too."""
        nodes = [node.bound for _, inner in self.walk() for node in inner.graph.nodes.values()]
        found = (item for node in nodes for item in reachable([node]))
        return frozenset(item.name for item in found if isinstance(item, BaseTool))

    @cached_property
    def direct_tools(self) -> frozenset[str]:
        return frozenset(
            name for node in self.nodes for name, t in self.tools(node).items() if t.return_direct
        )

    @cached_property
    def wants_structured_response(self) -> bool:
        # create_agent has the state key whether or not it was given a response format.
        setting = internals.agent_setting(self.graph, "model", "initial_response_format")
        return STRUCTURED_NODE in self.nodes or setting is not None

    def children(self, node: str) -> tuple["Wiring", ...]:
        """The graphs that a node is, calls, or holds inside its tools."""
        if node not in self._children:
            bound = self.graph.nodes[node].bound if node in self.graph.nodes else None
            found = [item for item in reachable([bound]) if isinstance(item, Pregel)]
            skipped = [self.graph]
            if found and getattr(function_of(bound), "__module__", None) in AGENT_MODULES:
                # An agent's model node holds the tools too, but only to describe them to the model.
                runners = [name for name in self.nodes if self.tools(name)]
                skipped += [child.graph for name in runners for child in self.children(name)]
            self._children[node] = tuple(
                Wiring(item) for item in found if all(item.nodes is not other.nodes for other in skipped)
            )
        return self._children[node]

    def child(self, node: str, channels: Collection[str], name: str | None) -> "Wiring | None":
        """The child graph that wrote a checkpoint with these channels, unless that is ambiguous."""
        fitting = [child for child in self.children(node) if set(channels) <= set(child.graph.channels)]
        fitting = [child for child in fitting if child.graph.name == name] or fitting
        return fitting[0] if len({child.edges for child in fitting}) == 1 else None

    def walk(self, path: tuple[str, ...] = (), depth: int = 5) -> Iterator[tuple[tuple[str, ...], "Wiring"]]:
        """This graph and those inside it, each with the nodes that enclose it."""
        yield path, self
        for node in self.nodes if depth else ():
            for child in self.children(node):
                yield from child.walk((*path, node), depth - 1)


def function_of(runnable: Any) -> Any:
    return (
        getattr(runnable, "func", None)
        or getattr(runnable, "afunc", None)
        or getattr(runnable, "coroutine", None)
    )
