"""A graph as the server draws it. That is less than its code says, so no finding about edges rests on it."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from loopscope.model.channels import END, START
from loopscope.model.shape import Edge, GraphShape, Node, linked
from loopscope.sources.agent_server.records import Drawing

Path = tuple[str, ...]  # the nodes around a subgraph


@dataclass
class DrawnGraph:
    nodes: dict[str, None] = field(default_factory=dict)
    edges: dict[tuple[str, str], Edge] = field(default_factory=dict)
    deferred: set[str] = field(default_factory=set)

    def fixed_targets(self, node: str) -> list[str]:
        return [one.target for one in self.edges.values() if one.source == node and one.kind == "fixed"]

    @cached_property
    def meetings(self) -> dict[str, frozenset[str]]:
        """The nodes that several fixed edges lead to, with their sources. A join is drawn like that too."""
        sources = defaultdict(set)
        for edge in self.edges.values():
            if edge.kind == "fixed":
                sources[edge.target].add(edge.source)
        return {node: frozenset(names) for node, names in sources.items() if len(names) > 1}

    def shape(self, name: str) -> GraphShape:
        """Only for drawing."""
        parts = dict.fromkeys([START, *self.nodes], Node((), (), (), {}, (), False, None, None))
        shape = GraphShape(
            0,
            name,
            parts,
            tuple(self.edges.values()),
            channels={},
            is_state_graph=True,
            is_async=False,
            recursion_limit=0,
            remembers=False,
            rewinds=False,
            stops_before=(),
            stops_after=(),
            reached_tools=(),
            wants_structured_response=False,
        )
        return linked([shape])


def graphs_in(drawing: Drawing) -> dict[Path, DrawnGraph]:
    """The root and each subgraph. The server names a node inside one as `outer:inner`."""
    graphs: dict[Path, DrawnGraph] = defaultdict(DrawnGraph)
    for node in drawing.nodes:
        path = str(node.id).split(":")
        for depth, name in enumerate(path):
            if name not in (START, END):
                graphs[tuple(path[:depth])].nodes[name] = None
        if (node.metadata or {}).get("defer"):
            graphs[tuple(path[:-1])].deferred.add(path[-1])
    for edge in drawing.edges:
        source, target = str(edge.source).split(":"), str(edge.target).split(":")
        shortest = min(len(source), len(target))
        depth = next((n for n in range(shortest) if source[n] != target[n]), shortest - 1)
        ends, label = (source[depth], target[depth]), str(edge.data or "")
        # A router with no path map, and a goto that is not declared, are drawn as a fixed edge to the end.
        if edge.conditional or ends[1] != END:
            kind = Edge(*ends, "conditional", label) if edge.conditional else Edge(*ends, "fixed")
            graphs[tuple(source[:depth])].edges[ends] = kind
    return dict(graphs)
