"""A design's JSON while one edit changes it, and the part of it that is selected."""

import re
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

from loopscope.builder.arrows import Arrow, Path, arrows_of, real_names
from loopscope.designs.designs import to_graph, to_loop
from loopscope.designs.graph.spec import GraphSpec, chooser_names, edge_kind
from loopscope.designs.spec import LoopSpec
from loopscope.model.errors import LoopscopeError

Json = dict[str, Any]
# What a switch has taken out of the design, and is to bring back: by node, and then by hook or kind of edge.
Aside = dict[str, Json]
LOOP = ""  # stands for the node, in a design that is one loop
_Spec = TypeVar("_Spec", LoopSpec, GraphSpec)


@dataclass(frozen=True)
class NodeSelected:
    name: str


@dataclass(frozen=True)
class EdgeSelected:
    index: int
    arrow: int | None = 0  # which of its arrows. None for the node of a model router


Selection = NodeSelected | EdgeSelected | None


class LoopDraft:
    """`design` stays as it was before the edit. Only the JSON changes, and what is set aside."""

    def __init__(self, design: LoopSpec, aside: Aside | None = None) -> None:
        self.design, self.json, self.aside = design, design.model_dump(mode="json"), deepcopy(aside or {})
        self.selected: Selection = None
        self.focus = ""

    def finished(self) -> LoopSpec:
        return _checked(to_loop, self.json)


def _checked(read: Callable[[Json], _Spec], options: Json) -> _Spec:
    try:
        return read(options)
    except LoopscopeError as error:
        text = str(error).removeprefix("The design is not valid. ")
        # It is shown beside the field, so the way to that field in the JSON says nothing.
        raise LoopscopeError(re.sub(r"\b(nodes|edges)\.\d+\.(loop\.)?", "", text)) from None


class Draft:
    """Of a graph. `design` and `arrows` stay as they were before the edit."""

    def __init__(self, design: GraphSpec, selected: Selection = None, aside: Aside | None = None) -> None:
        self.design, self.selected, self.aside = design, selected, deepcopy(aside or {})
        self.arrows = arrows_of(design)
        self.json: Json = design.model_dump(mode="json")
        self.nodes: list[Json] = self.json["nodes"]
        self.edges: list[Json] = self.json["edges"]
        self.focus = ""  # the field that the edit leaves to be filled in

    def finished(self) -> GraphSpec:
        return _checked(to_graph, self.json)

    def edges_aside(self) -> list[Json]:
        """They follow every renaming, so that they fit the design when they return."""
        return [
            thing for things in self.aside.values() for thing in things.values() if isinstance(thing, dict)
        ]

    def node(self, name: str) -> Json | None:
        return next((node for node in self.nodes if node["name"] == name), None)

    def chooser(self, name: str) -> int | None:
        """The index of the model router that this is the node of."""
        return next((index for index, one in chooser_names(self.design).items() if one == name), None)

    def names(self) -> set[str]:
        """Of all that is drawn."""
        return {*real_names(self.design), *(name for arrow in self.arrows for name in arrow.ends)}

    def is_missing(self, name: str) -> bool:
        return name not in real_names(self.design)

    def check_drawn(self, *names: str) -> None:
        for name in set(names) - self.names():
            raise LoopscopeError(f"There is no node named {name} any more.")

    def between(self, source: str, target: str) -> list[Arrow]:
        if found := [arrow for arrow in self.arrows if arrow.ends == (source, target)]:
            return found
        raise LoopscopeError(f"There is no edge from {source} to {target} in the design.")

    def leaving(self, name: str) -> list[Json]:
        return [edge for edge in self.edges if name in sources(edge)]

    def selection_of(self, arrow: Arrow) -> EdgeSelected:
        return EdgeSelected(arrow.edge, [one for one in self.arrows if one.edge == arrow.edge].index(arrow))

    def selected_arrow(self) -> Arrow | None:
        if not isinstance(self.selected, EdgeSelected) or self.selected.arrow is None:
            return None
        own = [arrow for arrow in self.arrows if arrow.edge == self.selected.index]
        return own[min(self.selected.arrow, len(own) - 1)]  # its form may have removed a branch

    def index_of(self, edge: Json) -> int:
        return next(index for index, one in enumerate(self.edges) if one is edge)

    def drop(self, edges: Iterable[Json]) -> None:
        gone = set(map(id, edges))
        self.edges[:] = [edge for edge in self.edges if id(edge) not in gone]

    def point(self, arrow: Arrow, target: str) -> None:
        """Give an arrow another head. The edges must not have been moved yet."""
        edge = self.edges[arrow.edge]
        if arrow.place:
            _put(edge, arrow.place, target)
        elif "targets" in edge:
            edge["targets"].append(target)
        else:
            edge["routes"].append({"to": target})
        for reply in edge.get("replies", ()):  # a scripted router names its route
            reply["text"] = target if reply["text"] == arrow.target else reply["text"]


def sources(edge: Json) -> list[str]:
    return edge["from"] if edge_kind(edge) == "join" else [edge["from"]]


def move_source(edge: Json, old: str, new: str) -> None:
    moved = [new if name == old else name for name in sources(edge)]
    edge["from"] = list(dict.fromkeys(moved)) if edge_kind(edge) == "join" else moved[0]


def fixed(source: str, target: str) -> Json:
    return {"from": source, "to": target}


def _put(holder: Any, place: Path, value: str) -> None:
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] = value


def unused_name(stem: str, taken: Iterable[str]) -> str:
    names = set(taken)
    numbered = (f"{stem}_{number}" for number in range(2, len(names) + 3))
    return next(name for name in (stem, *numbered) if name not in names)
