"""The nodes and edges to draw, with subgraphs opened up as asked."""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass

from loopscope.model.channels import END, START
from loopscope.model.shape import Edge, GraphShape

# A scope is one graph in the drawing. The root's is empty, and a child's is `<node id>|<which child>:`.
# A node's id is its scope and its name. LangGraph allows neither `|` nor `:` in a name.
Observed = Mapping[str, Collection[tuple[str, str]]]  # scope -> the transitions that a run made
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Node:
    scope: str
    name: str
    expandable: bool = False
    expanded: bool = False

    @property
    def id(self) -> str:
        return self.scope + self.name

    @property
    def is_terminal(self) -> bool:
        return self.name in (START, END)

    @property
    def label(self) -> str:
        return self.name.strip("_") if self.is_terminal else printable(self.name)


@dataclass(frozen=True)
class Group:
    scope: str
    owner: str  # the id of the node that runs it
    label: str


@dataclass(frozen=True)
class Topology:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]  # between node ids
    groups: tuple[Group, ...]
    steady: bool = False  # it is being edited, so its layout must change little when a part is added


def printable(text: str) -> str:
    text = "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def child_scope(node_id: str, which: int | str) -> str:
    return f"{node_id}|{which}:"


def owner_of(scope: str) -> str:
    return scope.rpartition("|")[0]


def path_of(scope: str) -> tuple[str, ...]:
    return tuple(part.partition("|")[0] for part in scope.split(":")[:-1])


def shape_at(root: GraphShape | None, scope: str) -> GraphShape | None:
    for part in scope.split(":")[:-1]:
        node, _, which = part.partition("|")
        children = root.children(node) if root else ()
        root = children[int(which)] if which.isdigit() and int(which) < len(children) else None
    return root


def topology(
    shape: GraphShape | None, observed: Observed | None = None, expanded: Container[str] = ()
) -> Topology:
    """Without the graph's shape, only what was observed is drawn."""
    parts = list(_parts(shape, "", observed or {}, expanded))
    return Topology(
        tuple(part for part in parts if isinstance(part, Node)),
        tuple(part for part in parts if isinstance(part, Edge)),
        tuple(part for part in parts if isinstance(part, Group)),
    )


def _parts(
    shape: GraphShape | None, scope: str, observed: Observed, expanded: Container[str]
) -> Iterator[Node | Edge | Group]:
    edges = {(edge.source, edge.target): edge for edge in shape.edges} if shape else {}
    for source, target in observed.get(scope, ()):
        edges.setdefault((source, target), Edge(source, target, "observed"))
    names = dict.fromkeys(
        [START, *(shape.nodes if shape else ()), *(name for pair in edges for name in pair)]
    )
    for name in sorted(names, key=lambda name: name == END):
        id = scope + name
        children: dict[str, GraphShape | None] = {
            inner: None for inner in observed if inner and owner_of(inner) == id
        }
        children |= {child_scope(id, i): one for i, one in enumerate(shape.children(name) if shape else ())}
        yield Node(scope, name, bool(children), bool(children) and id in expanded)
        for inner, child in children.items() if id in expanded else ():
            own_name = child.name if child and child.name not in ("LangGraph", name) else None
            yield Group(inner, id, printable(own_name or name))
            yield from _parts(child, inner, observed, expanded)
    for edge in edges.values():
        yield Edge(scope + edge.source, scope + edge.target, edge.kind, printable(edge.label))
