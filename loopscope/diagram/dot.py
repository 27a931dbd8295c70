"""A topology as DOT. Nodes get generated ids, because Graphviz reads `a:b` as a port and `<b>` as HTML."""

import graphviz

from loopscope.diagram.topology import Node, Topology
from loopscope.diagram.trail import Trail
from loopscope.model.channels import END, START

_FONT = "Helvetica,Arial,sans-serif"
_INK, _LINE, _TAKEN = "#1f2430", "#7a8294", "#2456d6"
_STYLES = {"fixed": "solid", "conditional": "dashed", "unknown": "dotted", "observed": "solid"}


def _text(label: str) -> str:
    return str(graphviz.escape(label.replace("&", "&amp;")))


def to_dot(drawn: Topology, trail: Trail | None = None) -> str:
    """Node `i` gets the id `n<i>`, and edge `i` the id `e<i>`: the page finds them in the SVG by those."""
    trail = trail or Trail()
    ids = {node.id: f"n{number}" for number, node in enumerate(drawn.nodes)}
    graph = graphviz.Digraph(
        graph_attr={
            "fontname": _FONT,
            "fontsize": "11",
            "ranksep": "0.42",
            "nodesep": "0.4",
            "pad": "0.25",
            "outputorder": "edgesfirst",
        },
        node_attr={"fontname": _FONT, "fontsize": "13", "fontcolor": _INK, "color": _LINE},
        edge_attr={"fontname": _FONT, "fontsize": "10", "fontcolor": _LINE, "arrowsize": "0.7"},
    )

    def draw(into: graphviz.Digraph, scope: str) -> None:
        for node in drawn.nodes:
            if node.scope == scope:
                into.node(ids[node.id], id=ids[node.id], **_node_style(node, trail))
        for number, group in enumerate(drawn.groups):
            if group.owner in (node.id for node in drawn.nodes if node.scope == scope):
                with into.subgraph(name=f"cluster{number}") as box:
                    box.attr(
                        label=graphviz.nohtml(_text(group.label)), labeljust="l", style="rounded", color=_LINE
                    )
                    draw(box, group.scope)

    draw(graph, "")
    if drawn.steady:  # a node that is not connected yet stays between the start and the end
        for name, rank in ((START, "source"), (END, "sink")):
            if name in ids:
                with graph.subgraph(graph_attr={"rank": rank}) as row:
                    row.node(ids[name])
    order = {node.id: number for number, node in enumerate(drawn.nodes)}
    for number, edge in enumerate(drawn.edges):
        taken = (edge.source, edge.target) in trail.edges
        label = "unknown" if edge.kind == "unknown" else edge.label
        graph.edge(
            ids[edge.source],
            ids[edge.target],
            graphviz.nohtml(_text(f" {label} ")) if label else None,
            id=f"e{number}",
            style=_STYLES[edge.kind],
            arrowhead="empty" if edge.kind == "observed" else "normal",
            color=_TAKEN if taken else _LINE,
            penwidth="2.2" if taken else "1",
            weight="3" if edge.kind == "fixed" and order[edge.source] < order[edge.target] else "1",
        )
    for group in drawn.groups:
        graph.edge(ids[group.owner], ids[group.scope + START], style="dotted", arrowhead="none", color=_LINE)
    return str(graph.source)


def _node_style(node: Node, trail: Trail) -> dict[str, str]:
    if node.is_terminal:
        return {"label": node.label, "height": "0.3", "width": "0.7", "margin": "0.03", "fontsize": "11"}
    visits, upcoming = trail.visits[node.id], node.id in trail.next
    label = node.label + (f"  ×{visits}" if visits else "") + "  (next)" * upcoming
    return {
        "label": graphviz.nohtml(_text(label)),
        "shape": "box",
        "style": "rounded,filled",
        "height": "0.44",
        "width": "1.15",
        "margin": "0.2,0.06",
        "fillcolor": "#fff3d1" if upcoming else "#e4ecff" if visits else "#f5f6f9",
        "penwidth": "2.2" if upcoming else "1",
    }
