"""Edits of nodes: adding, renaming and removing. Each keeps the edges around it whole."""

from collections.abc import Iterable, Sequence

from loopscope.builder.arrows import LOOSE, Arrow
from loopscope.builder.draft import Draft, Json, NodeSelected, fixed, move_source, unused_name
from loopscope.builder.edges import connect, remove_arrows
from loopscope.designs.graph.spec import edge_kind
from loopscope.model.channels import END, START
from loopscope.model.errors import LoopscopeError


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
    draft.aside[new] = draft.aside.pop(old, {})
    _lead(draft, old, new)
    for edge in draft.edges:
        move_source(edge, old, new)
    for edge in draft.edges_aside():
        for part in (edge, *edge.get("cases", ()), *edge.get("routes", ()), *edge.get("replies", ())):
            part.update({end: new for end in ("to", "else", "text") if part.get(end) == old})


def _lead(draft: Draft, old: str, new: str) -> None:
    """Lead all that went to one node to another."""
    for arrow in draft.arrows:
        if arrow.target == old:
            draft.point(arrow, new)


def remove(draft: Draft, name: str) -> None:
    """Its edges go to the node before or after it, if only one fixed edge leads there. Otherwise they stay,
    around a missing node that is shown as a problem. Removing that removes them."""
    node, draft.selected = draft.node(name), None
    if node is None and name in (START, END):
        raise LoopscopeError("Every graph has a start and an end. Delete their edges instead.")
    if node is None:
        remove_arrows(draft, [arrow for arrow in draft.arrows if name in arrow.ends])
        return
    draft.nodes.remove(node)
    if draft.node(name):
        return
    draft.aside.pop(name, None)
    own = [arrow for arrow in draft.arrows if name in arrow.ends]
    plain = {arrow: draft.edges[arrow.edge] for arrow in own if edge_kind(draft.edges[arrow.edge]) == "fixed"}
    between = [arrow for arrow in own if not (arrow in plain and arrow.source == arrow.target)]
    leaving = [arrow for arrow in between if arrow.source == name]
    entering = [arrow for arrow in between if arrow.target == name and arrow not in leaving]
    if not (leaving and entering):
        draft.drop(plain.values())
    elif len(leaving) == 1 and leaving[0] in plain and leaving[0].target != LOOSE:
        _lead(draft, name, leaving[0].target)
        draft.drop(edge for arrow, edge in plain.items() if arrow.source == name)
        _drop_needless(draft, plain.values())
    elif len(entering) == 1 and entering[0] in plain and not draft.is_missing(entering[0].source):
        draft.drop(edge for arrow, edge in plain.items() if arrow.target == name)
        _hand_over(draft, name, entering[0].source)


def _hand_over(draft: Draft, old: str, new: str) -> None:
    """Let all that left one node leave another. A join then waits for that, unless it is the start."""
    for edge in (leaving := draft.leaving(old)):
        move_source(edge, old, new)
        if edge_kind(edge) == "join":
            awaited = [name for name in edge["from"] if name != START] or [START]
            edge["from"] = awaited if len(awaited) > 1 else awaited[0]
    _drop_needless(draft, leaving)


def _drop_needless(draft: Draft, bridges: Iterable[Json]) -> None:
    """A bridge that repeats another edge, or that would make a node run itself for ever."""
    for edge in bridges:
        if edge_kind(edge) == "fixed" and (edge["from"] == edge["to"] or draft.edges.count(edge) > 1):
            draft.drop([edge])
