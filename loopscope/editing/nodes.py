"""Edits of nodes: adding, renaming and removing. Each keeps the edges around it whole."""

from collections.abc import Sequence

from loopscope.designs.graph.spec import edge_kind
from loopscope.editing.arrows import LOOSE, Arrow
from loopscope.editing.draft import Draft, Json, NodeSelected, fixed, move_source, unused_name
from loopscope.editing.edges import connect, remove_arrows
from loopscope.records.channels import END, START
from loopscope.records.errors import LoopscopeError


def _new(draft: Draft, type: str, after: str | None = None, name: str = "") -> str:
    """It is listed after the node before it, so that the code reads in the order of the drawing."""
    name = name or unused_name(type, draft.names())
    listed = [START, *(node["name"] for node in draft.nodes)]
    draft.nodes.insert(listed.index(after) if after in listed else len(listed), {"name": name, "type": type})
    draft.selected = NodeSelected(name)
    return name


def add_alone(draft: Draft, type: str) -> None:
    """The first node of a design goes between the start and the end."""
    if draft.nodes:
        _new(draft, type)
    elif draft.edges:
        add_at(draft, type, END)
    else:
        name = _new(draft, type)
        draft.edges += [fixed(START, name), fixed(name, END)]


def add_into(draft: Draft, type: str, arrows: Sequence[Arrow]) -> None:
    """The arrows have the same ends."""
    source, target = arrows[0].ends
    name = _new(draft, type, source)
    for arrow in arrows:
        edge = draft.edges[arrow.edge]
        if edge_kind(edge) == "join" or draft.chooser(target) is not None:
            move_source(edge, source, name)
            added = fixed(source, name)
        else:
            draft.point(arrow, name)
            added = fixed(name, target)
        if added["to"] != LOOSE and added not in draft.edges:
            draft.edges.append(added)


def add_at(draft: Draft, type: str, node: str) -> None:
    """After a node, whose edges it takes over. Or before the end, or in the place of a missing node."""
    entering = [arrow for arrow in draft.arrows if arrow.target == node]
    if draft.chooser(node) is not None:
        add_branch(draft, type, node)
    elif node in (END, LOOSE):
        name = _new(draft, type)
        for arrow in entering:
            draft.point(arrow, name)
        draft.edges += [fixed(name, END)] * (node == END)
    elif draft.is_missing(node):
        _new(draft, type, name=node)
    else:
        name = _new(draft, type, node)
        for edge in draft.leaving(node):
            move_source(edge, node, name)
        draft.edges.append(fixed(node, name))


def add_branch(draft: Draft, type: str, source: str, how: str = "") -> None:
    """A node at the end of a new edge. If that edge has something to fill in, it is selected instead."""
    if draft.is_missing(source):
        add_at(draft, type, source)
        return
    name = _new(draft, type)
    connect(draft, source, name, how)
    if not draft.focus:
        draft.selected = NodeSelected(name)


def rename(draft: Draft, old: str, new: str) -> None:
    node = draft.node(old)
    if node is None:
        raise LoopscopeError("Only a node that you added can be renamed.")
    if new == old:
        return
    if new in ("", LOOSE, START, END):
        raise LoopscopeError("A node needs a name of its own, such as review.")
    if draft.node(new):
        raise LoopscopeError(f"There is a node named {new} already. Choose another name.")
    node["name"], draft.selected = new, NodeSelected(new)
    if draft.node(old):  # a file gave two nodes this name, and the edges stay with the other
        return
    _lead(draft, old, new)
    for edge in draft.edges:
        move_source(edge, old, new)


def _lead(draft: Draft, old: str, new: str) -> None:
    """Lead all that went to one node to another."""
    for arrow in draft.arrows:
        if arrow.target == old:
            draft.point(arrow, new)


def remove(draft: Draft, name: str) -> None:
    """A node with one fixed way out is bridged. Otherwise a router that led to it keeps that branch, with
    its condition, and shows it as a problem."""
    node, draft.selected = draft.node(name), None
    if node is None and name in (START, END):
        raise LoopscopeError("Every graph has a start and an end. Delete their edges instead.")
    if node is None:
        remove_arrows(draft, [arrow for arrow in draft.arrows if name in arrow.ends])
        return
    draft.nodes.remove(node)
    if draft.node(name):
        return
    leaving = [arrow for arrow in draft.arrows if arrow.source == name]
    entering = [arrow for arrow in draft.arrows if arrow.target == name and arrow.source != name]
    ways_out = [edge_kind(draft.edges[arrow.edge]) for arrow in leaving]
    if ways_out == ["fixed"] and leaving[0].target not in (name, LOOSE):
        _lead(draft, name, leaving[0].target)
        bridges = [draft.edges[arrow.edge] for arrow in entering]
        remove_arrows(draft, leaving)
        _drop_needless(draft, bridges)
    else:
        remove_arrows(draft, [*leaving, *(arrow for arrow in entering if arrow.kind == "fixed")])


def _drop_needless(draft: Draft, bridges: Sequence[Json]) -> None:
    """A bridge that repeats another edge, or that would make a node run itself for ever."""
    for edge in bridges:
        if edge_kind(edge) == "fixed" and (edge["from"] == edge["to"] or draft.edges.count(edge) > 1):
            draft.drop([edge])
