"""A topology as ASCII art: a column of nodes, with a lane beside it for each edge that skips or returns."""

import unicodedata
from collections import defaultdict

from loopscope.diagram.topology import Node, Topology, path_of, printable
from loopscope.model.channels import END
from loopscope.model.shape import Edge

_STROKES = {"fixed": "-|", "conditional": ".:", "unknown": "??", "observed": "=!"}


def to_text(drawn: Topology) -> str:
    nodes = _in_flow_order(drawn)
    names = {node.id: "/".join([*map(printable, path_of(node.scope)), node.label]) for node in nodes}
    place = {node.id: number for number, node in enumerate(nodes)}
    straight = {edge.source: edge for edge in drawn.edges if place[edge.target] == place[edge.source] + 1}
    detours = [edge for edge in drawn.edges if straight.get(edge.source) is not edge]
    detours.sort(key=lambda edge: abs(place[edge.target] - place[edge.source]))
    width = max(map(_width, names.values())) + 4
    boxes: list[str] = []
    rows: dict[tuple[Edge, int], int] = {}  # (edge, 0 for its tail or 1 for its head) -> row
    for node in nodes:
        ports = [(e, end) for end in (1, 0) for e in detours if (e.source, e.target)[end] == node.id]
        rows |= {port: len(boxes) + 1 + number for number, port in enumerate(ports)}
        border, room = "+" + "-" * (width - 2) + "+", width - 2 - _width(names[node.id])
        label = "|" + " " * (room // 2) + names[node.id] + " " * (room - room // 2) + "|"
        boxes += [border, label, *["|" + " " * (width - 2) + "|"] * (len(ports) - 1), border]
        down = _STROKES[straight[node.id].kind][1] + "v" if node.id in straight else " "
        boxes += [mark.center(width) for mark in down]
    picture = [(box + side).rstrip() for box, side in zip(boxes, _lanes(detours, rows, len(boxes)))]
    legend = [
        f"{names[e.source]} {_STROKES[e.kind][0] * 2}> {names[e.target]}"
        f"  ({e.kind}{e.label and ': '}{e.label})"
        for e in drawn.edges
    ]
    return "\n".join([*picture, *legend]) + "\n"


def _lanes(edges: list[Edge], rows: dict[tuple[Edge, int], int], height: int) -> list[str]:
    cells: dict[int, dict[int, str]] = defaultdict(dict)
    busy: dict[int, set[int]] = defaultdict(set)
    for edge in edges:
        tail, head = rows[edge, 0], rows[edge, 1]
        span = set(range(min(tail, head), max(tail, head) + 1))
        column = next(column for column in range(3, 3 * len(edges) + 4, 3) if not busy[column] & span)
        busy[column] |= span
        across, along = tuple(_STROKES[edge.kind])
        for row in span:
            cells[row][column] = along
        for row in (tail, head):
            cells[row] = {**dict.fromkeys(range(column), across), **cells[row], column: "+"}
        cells[head][0] = "<"
    return [
        "".join(cells[row].get(c, " ") for c in range(max(cells[row], default=-1) + 1))
        for row in range(height)
    ]


def _in_flow_order(drawn: Topology) -> list[Node]:
    by_id, following = {node.id: node for node in drawn.nodes}, defaultdict(list)
    for edge in drawn.edges:
        following[edge.source].append(edge.target)
    order: dict[str, Node] = {}
    for first in drawn.nodes:
        queue = [first.id]
        for id in queue:
            if id not in order:
                order[id] = by_id[id]
                queue += following[id]
    scopes = list(dict.fromkeys(node.scope for node in drawn.nodes))
    return sorted(order.values(), key=lambda node: (scopes.index(node.scope), node.name == END))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
