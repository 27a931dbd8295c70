"""What a compiled graph is made of. The runtime reads this once, and nothing else touches the live graph."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from loopscope.model.channels import ROOT, START
from loopscope.model.live import live

# unknown: the graph does not say where this goes. observed: not declared, but a run took it.
EdgeKind = Literal["fixed", "conditional", "unknown", "observed"]
ChannelKind = Literal["last", "reducer", "delta", "untracked", "managed", "other"]
AGENT_MODULES = ("langgraph.prebuilt.chat_agent_executor", "langchain.agents.factory")
DESIGN_MODULE = "loopscope_design_"  # begins the name of each module that is generated from a design
DRAWN_ROUTER = "route_"  # begins the name of each router in it that is an edge of a graph design


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    line: int
    text: str
    summary: str
    in_library: bool = False


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    kind: EdgeKind
    label: str = ""


@dataclass(frozen=True)
class Router:
    name: str  # as LangChain's callbacks name it
    function: str
    module: str
    ends: dict[str, str] | None  # its path map, with each choice as text
    source: Source | None


@dataclass(frozen=True)
class Tool:
    name: str
    return_direct: bool
    source: Source | None


@dataclass(frozen=True)
class Channel:
    kind: ChannelKind
    computed: bool  # its value is not what a checkpoint holds, so only the graph's own code can give it
    empty: Any = None  # a reducer's value before its first write, as `values.exact` writes it
    reducer: str = ""  # its module and name, such as `_operator.add`
    source: Source | None = None  # the reducer's, if it is the user's own


@dataclass(frozen=True)
class Node:
    triggers: tuple[str, ...]  # the channels that schedule it
    fixed_targets: tuple[str, ...]
    routers: tuple[Router, ...]
    tools: dict[str, Tool]  # if it is a ToolNode
    children: tuple[int, ...]  # the numbers of the graphs that it is, calls, or holds inside its tools
    is_a_graph: bool
    error_handler: str | None
    source: Source | None


@dataclass(frozen=True, eq=False)
class GraphShape:
    """Holds one graph's nodes, edges and channels, and leads to the shapes of the graphs inside it."""

    number: int  # its place among the graphs that were read together. The root's is 0
    name: str
    parts: dict[str, Node]  # by name, with START
    edges: tuple[Edge, ...]
    channels: dict[str, Channel]
    is_state_graph: bool  # and not an @entrypoint, or a bare Pregel
    is_async: bool  # some part of it runs only under `astream`
    recursion_limit: int
    remembers: bool  # it was compiled with checkpointer=True
    rewinds: bool  # its LangGraph forks for a rerun, and takes a subgraph that remembers back too
    stops_before: tuple[str, ...]  # the breakpoints that were compiled into it
    stops_after: tuple[str, ...]
    reached_tools: tuple[str, ...]  # the names of the tools that its own nodes can be seen to reach
    wants_structured_response: bool
    encrypts: bool = False  # it was compiled with a checkpointer that does
    start_runs_own_code: bool = False  # the user's, between any input and the first node
    own_reducers: tuple[str, ...] = ()  # the keys whose reducer is the user's code
    family: Any = live()  # every shape that was read with it, by number. `linked` fills this in

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(name for name in self.parts if name != START)

    @property
    def is_encrypted(self) -> bool:
        """Whether its state, or that of a graph inside it, is meant to be stored only encrypted."""
        return any(shape.encrypts for shape in self.family)

    def runs_own_code_for(self, input: Any) -> bool:
        """Whether taking this input would run the user's code, before any node."""
        keys = input if isinstance(input, dict) and ROOT not in self.channels else self.channels
        return self.start_runs_own_code or any(key in keys for key in self.own_reducers)

    def declares(self, source: str, target: str) -> bool:
        return (source, target) in self._declared

    @cached_property
    def _declared(self) -> set[tuple[str, str]]:
        return {(edge.source, edge.target) for edge in self.edges if edge.kind != "unknown"}

    def keys_of_kind(self, kind: ChannelKind) -> list[str]:
        return [key for key, channel in self.channels.items() if channel.kind == kind]

    def tools(self, node: str) -> dict[str, Tool]:
        return self.parts[node].tools if node in self.parts else {}

    @cached_property
    def all_tools(self) -> dict[str, Tool]:
        """Those of every node, without the subgraphs' own."""
        return {name: tool for node in self.nodes for name, tool in self.tools(node).items()}

    @cached_property
    def tool_names(self) -> frozenset[str]:
        """Of every tool that a node can be seen to reach, in subgraphs too."""
        return frozenset(name for _, inner in self.walk() for name in inner.reached_tools)

    @cached_property
    def direct_tools(self) -> frozenset[str]:
        tools = (tool for node in self.nodes for tool in self.tools(node).values())
        return frozenset(tool.name for tool in tools if tool.return_direct)

    def children(self, node: str) -> tuple["GraphShape", ...]:
        numbers = self.parts[node].children if node in self.parts else ()
        return tuple(self.family[number] for number in numbers)

    def child(self, node: str, channels: Collection[str], name: str | None) -> "GraphShape | None":
        """The child graph that wrote a checkpoint with these channels, unless that is ambiguous."""
        fitting = [child for child in self.children(node) if set(channels) <= set(child.channels)]
        fitting = [child for child in fitting if child.name == name] or fitting
        return fitting[0] if len({child.edges for child in fitting}) == 1 else None

    def walk(
        self, path: tuple[str, ...] = (), depth: int = 5
    ) -> Iterator[tuple[tuple[str, ...], "GraphShape"]]:
        """This graph and those inside it, each with the nodes that enclose it."""
        yield path, self
        for node in self.nodes if depth else ():
            for child in self.children(node):
                yield from child.walk((*path, node), depth - 1)


def linked(shapes: Sequence[GraphShape]) -> GraphShape:
    """The root of shapes that were read together. They travel as a list, because a graph may hold itself."""
    family: list[GraphShape] = []
    family += [replace(shape, family=family) for shape in shapes]
    return family[0]
