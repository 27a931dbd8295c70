"""A design's edges as the arrows that are drawn. A router is one edge, with an arrow for each of its ways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopscope.designs.graph.spec import (
    ConditionEdge,
    Edge,
    FanOutEdge,
    FunctionEdge,
    GraphSpec,
    JoinEdge,
    ModelEdge,
    chooser_names,
    sources_of,
    targets_of,
)
from loopscope.diagram.topology import Node, Topology, printable
from loopscope.model import shape
from loopscope.model.channels import END, START

LOOSE = "?"  # stands in the drawing for a target that has not been chosen
Path = tuple[str | int, ...]
_LONGEST_LABEL = 30


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    edge: int  # its index in the design
    place: Path  # where the edge's JSON names the target. Empty if it does not, as for a model router's node
    kind: shape.EdgeKind = "fixed"
    label: str = ""

    @property
    def ends(self) -> tuple[str, str]:
        return self.source, self.target


def arrows_of(design: GraphSpec) -> list[Arrow]:
    choosers = chooser_names(design)
    return [arrow for at, edge in enumerate(design.edges) for arrow in _arrows(edge, at, choosers.get(at))]


def _arrows(edge: Edge, index: int, chooser: str | None) -> Iterator[Arrow]:
    sources = [name or LOOSE for name in sources_of(edge) or [""]]
    if chooser:
        yield Arrow(sources[0], chooser, index, ())
    is_chosen = isinstance(edge, ConditionEdge | ModelEdge | FunctionEdge | FanOutEdge)
    for source in [chooser] if chooser else sources:
        for place, target in (targets_of(edge) or {(): ""}).items():
            label = _label(edge, place)
            yield Arrow(source, target or LOOSE, index, place, "conditional" if is_chosen else "fixed", label)


def _label(edge: Edge, place: Path) -> str:
    match edge, place:
        case ConditionEdge(), ("cases", int(index), _):
            return edge.cases[index].when or "if …"
        case ConditionEdge(), _:
            return "else"
        case ModelEdge(), ("routes", int(index), _):
            return edge.routes[index].description
        case FunctionEdge(), _:
            return edge.router.rpartition(":")[2]
        case FanOutEdge(), ("to",):
            return f"each of {edge.each or '…'}"
        case FanOutEdge(), _:
            return "if empty"
        case JoinEdge(), _:
            return "join"
    return ""


def real_names(design: GraphSpec) -> list[str]:
    """Of the nodes that the compiled graph has, or will have."""
    return [START, *(node.name for node in design.nodes), *chooser_names(design).values(), END]


def _merged(arrows: Sequence[Arrow]) -> dict[tuple[str, str], shape.Edge]:
    """Arrows with the same ends are drawn as one."""
    alike: dict[tuple[str, str], list[Arrow]] = {}
    for arrow in arrows:
        alike.setdefault(arrow.ends, []).append(arrow)
    return {ends: shape.Edge(*ends, same[0].kind, _shortened(same)) for ends, same in alike.items()}


def _shortened(arrows: Sequence[Arrow]) -> str:
    label = printable(", ".join(filter(None, (arrow.label for arrow in arrows))))
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1].rstrip() + "…"


def draft_topology(design: GraphSpec) -> Topology:
    """For a design that does not compile. A name that only an edge has is drawn too."""
    edges = _merged(arrows_of(design))
    names = dict.fromkeys([*real_names(design)[:-1], *(name for ends in edges for name in ends), END])
    nodes = tuple(Node("", name) for name in sorted(names, key=lambda name: name == END))
    return Topology(nodes, tuple(edges.values()), (), steady=True)


def labelled(compiled: Topology, design: GraphSpec) -> Topology:
    """The compiled graph's own nodes and edges, with the design's labels and in the order of its draft."""
    drawn = _merged(arrows_of(design))
    order: dict[object, int] = {part: at for at, part in enumerate([*real_names(design), *drawn])}
    nodes = sorted(compiled.nodes, key=lambda node: order.get(node.id, len(order)))
    edges = [
        replace(edge, label=drawn.get((edge.source, edge.target), edge).label)
        for edge in sorted(compiled.edges, key=lambda edge: order.get((edge.source, edge.target), len(order)))
    ]
    return Topology(tuple(nodes), tuple(edges), compiled.groups, steady=True)
