"""Edits of edges: connecting, redirecting, removing, and changing one's kind."""

from collections import defaultdict
from collections.abc import Sequence

from loopscope.builder.arrows import LOOSE, Arrow
from loopscope.builder.draft import Draft, EdgeSelected, Json, fixed, sources
from loopscope.designs.graph.spec import edge_kind, targets_of
from loopscope.model.channels import END, START
from loopscope.model.errors import LoopscopeError

_ROUTERS = ("conditions", "model", "function")


def ways_to_connect(draft: Draft) -> dict[str, list[str]]:
    """How a new edge could stand to those that a node has, for each node where there is a choice."""
    leaving = defaultdict(list)
    for edge in draft.edges:
        for source in sources(edge):
            leaving[source].append(edge_kind(edge))
    loose = {arrow.source for arrow in draft.arrows if arrow.target == LOOSE}
    return {
        source: ["conditions", "model", "parallel", *["instead"] * (kinds.count("fixed") == 1)]
        for source, kinds in leaving.items()
        if source not in loose and not set(kinds) & set(_ROUTERS)
    }


def _loose_end(draft: Draft, source: str) -> Arrow | None:
    return next((arrow for arrow in draft.arrows if arrow.ends == (source, LOOSE)), None)


def check_target(draft: Draft, target: str) -> None:
    if target in (START, LOOSE):
        raise LoopscopeError("An edge must lead to a node, or to the end.")
    if draft.chooser(target) is not None:
        raise LoopscopeError(f"{target} is part of a router. Lead the edge to the node before it.")


def connect(draft: Draft, source: str, target: str, how: str = "") -> None:
    """A node that has a router gets another branch of it. `how` is one of `ways_to_connect`."""
    check_target(draft, target)
    if source == END or draft.is_missing(source):
        raise LoopscopeError("An edge must begin at a node, or at the start.")
    chooser = draft.chooser(source)
    leaving = draft.leaving(source) if chooser is None else [draft.edges[chooser]]
    plain = [edge for edge in leaving if edge_kind(edge) == "fixed"]
    if loose := _loose_end(draft, source):
        draft.point(loose, target)
        draft.selected = draft.selection_of(loose)
    elif router := next((edge for edge in leaving if edge_kind(edge) in _ROUTERS), None):
        add_branch(draft, router, target)
    elif fixed(source, target) in plain:
        raise LoopscopeError("Those two are connected already.")
    elif how == "conditions":
        otherwise = plain[0]["to"] if plain else ""
        add_branch(
            draft, _replace(draft, plain[:1], {"from": source, "cases": [], "else": otherwise}), target
        )
    elif how == "model":
        routes = [{"to": edge["to"]} for edge in plain]
        add_branch(draft, _replace(draft, plain, {"from": source, "routes": routes}), target)
    else:
        edge = _replace(draft, plain[:1] if how == "instead" else [], fixed(source, target))
        draft.selected = EdgeSelected(draft.index_of(edge))


def _replace(draft: Draft, old: Sequence[Json], *new: Json) -> Json:
    """In the place of the first, so that the layout changes little. Gives the first new edge."""
    at = draft.index_of(old[0]) if old else len(draft.edges)
    draft.edges[at:at] = new
    draft.drop(old)
    return new[0]


def add_branch(draft: Draft, router: Json, target: str) -> None:
    index, kind = draft.index_of(router), edge_kind(router)
    if kind == "conditions":
        draft.selected = EdgeSelected(index, len(router["cases"]))
        draft.focus = f"edges.{index}.cases.{len(router['cases'])}.when"
        router["cases"].append({"when": "", "to": target})
    elif target and target in router.get("targets", [route["to"] for route in router.get("routes", ())]):
        raise LoopscopeError("The router has that route already.")
    elif kind == "model":
        draft.selected = EdgeSelected(index, len(router["routes"]) + 1)
        draft.focus = f"edges.{index}.routes.{len(router['routes'])}.description"
        router["routes"].append({"to": target})
    else:
        draft.selected = EdgeSelected(index, len(router["targets"]))
        router["targets"].append(target)


def redirect(draft: Draft, arrows: Sequence[Arrow], target: str) -> None:
    check_target(draft, target)
    if draft.chooser(arrows[0].target) is not None:
        raise LoopscopeError("This edge is part of a router. Move the router's routes instead.")
    if arrows[0].kind == "fixed" and fixed(arrows[0].source, target) in draft.edges:
        raise LoopscopeError("Those two are connected already.")
    for arrow in arrows:
        draft.point(arrow, target)
    draft.selected = draft.selection_of(arrows[0])


def remove_arrows(draft: Draft, arrows: Sequence[Arrow]) -> None:
    """A router or a join keeps its other arrows, and becomes a fixed edge if one is enough."""
    before = list(draft.edges)
    for index in sorted({arrow.edge for arrow in arrows}, reverse=True):
        own = [arrow for arrow in arrows if arrow.edge == index]
        draft.edges[index : index + 1] = _without(draft.edges[index], own)
    if draft.edges == before:
        raise LoopscopeError("The router needs this arrow. Lead it to a node, or delete the router's others.")


def _without(edge: Json, arrows: Sequence[Arrow]) -> list[Json]:
    """An arrow that the others cannot do without is left as a loose end."""
    places = {arrow.place for arrow in arrows}
    match edge_kind(edge):
        case "join":
            gone = {arrow.source for arrow in arrows}
            left = [name for name in edge["from"] if (name or LOOSE) not in gone]
            return [{**edge, "from": left if len(left) > 1 else left[0]}] if left else []
        case "conditions":
            cases = [case for at, case in enumerate(edge["cases"]) if ("cases", at, "to") not in places]
            otherwise = "" if ("else",) in places else edge["else"]
            if cases:
                return [{**edge, "cases": cases, "else": otherwise}]
            return [fixed(edge["from"], otherwise)] if otherwise else []
        case "model" if () not in places:
            routes = [route for at, route in enumerate(edge["routes"]) if ("routes", at, "to") not in places]
            return [{**edge, "routes": routes}]
        case "function":
            targets = [name for at, name in enumerate(edge["targets"]) if ("targets", at) not in places]
            return [{**edge, "targets": targets}] if targets else []
        case "fan-out" if edge["else"] and len(places) == 1:
            return [{**edge, str(arrows[0].place[0]): ""}]
    return []


def change_kind(draft: Draft, index: int, kind: str) -> None:
    """No connection is lost: what the new kind has no room for becomes fixed edges.

    A new router takes in the other fixed edges from its node, and a new join those to its target. What was
    typed for the old kind is set aside, and returns with that kind.
    """
    edge = draft.edges[index]
    if kind == edge_kind(edge):
        return
    source, *others = sources(edge) or [""]
    targets = list(dict.fromkeys(filter(None, targets_of(draft.design.edges[index]).values()))) or [""]
    plain = [one for one in draft.edges if edge_kind(one) == "fixed" and one is not edge]
    spare, taken = [fixed(name, targets[0]) for name in others], []
    if kind in _ROUTERS:
        taken = [one for one in plain if one["from"] == source]
        targets = list(dict.fromkeys([*targets, *(one["to"] for one in taken)]))
    else:
        spare += [fixed(source, name) for name in targets[1:]]
    if kind == "join":
        taken = [one for one in plain if one["to"] == targets[0]]
    *tested, otherwise = targets if len(targets) > 1 else [*targets, ""]
    lists = [key.name for key in draft.design.state if (key.type, key.reducer) == ("list", "replace")]
    made: dict[str, Json] = {
        "fixed": {"to": targets[0]},
        "conditions": {"cases": [{"when": "", "to": name} for name in tested], "else": otherwise},
        "model": {"routes": [{"to": name} for name in targets]},
        "function": {"router": "", "targets": list(filter(None, targets))},
        "fan-out": {"each": next(iter(lists), ""), "to": targets[0]},
        "join": {"from": [source, *(one["from"] for one in taken)], "to": targets[0]},
    }
    if kind not in made:
        raise LoopscopeError(f"There is no kind of edge named {kind}. Reload the page.")
    spare = [one for one in spare if one not in plain]
    aside = draft.aside.setdefault(source, {})
    changed = _with_typed(aside.pop(kind, {}), {"from": source, **made[kind]})
    spare = [one for one in spare if one != fixed(source, changed.get("else", ""))]
    if edge_kind(edge) not in ("fixed", "join"):
        aside[edge_kind(edge)] = edge
    draft.selected = EdgeSelected(draft.index_of(_replace(draft, [edge, *taken], changed, *spare)))


def _with_typed(earlier: Json, edge: Json) -> Json:
    """The edge's connections, with the conditions, descriptions and settings that it had earlier."""
    ends: Json = {end: edge[end] for end in ("from", "to", "targets") if end in edge}
    merged = edge | earlier | ends
    for field in {"cases", "routes"} & set(earlier):
        targets = [*(way["to"] for way in edge[field]), *filter(None, [edge.get("else")])]
        kept = {*(way["to"] for way in earlier[field]), earlier.get("else")}
        merged[field] = [*earlier[field], *({"to": name} for name in targets if name not in kept)]
    return merged
