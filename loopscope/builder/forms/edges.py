"""The form of each kind of edge."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from loopscope.builder import edges
from loopscope.builder.arrows import Arrow
from loopscope.builder.draft import Draft
from loopscope.builder.forms.common import model_group, prompts
from loopscope.builder.forms.items import Fields, Item, group, id_of
from loopscope.builder.keys import key_names
from loopscope.designs.graph.spec import edge_kind
from loopscope.model.channels import END, START

EDGE_KINDS = {
    "fixed": "Always",
    "conditions": "Router: conditions",
    "model": "Router: a model picks",
    "function": "Router: your function",
    "fan-out": "Fan-out over a list",
    "join": "Join: wait for all",
}


def edge_items(draft: Draft, index: int) -> list[Item]:
    form = Fields(draft.edges[index], ("edges", index))
    kind = edge_kind(form.owner)
    change = partial(edges.change_kind, draft, index)
    chosen = Fields({"kind": kind}, form.path).select("kind", "Kind", EDGE_KINDS, apply=change)
    if kind == "join":
        return [
            chosen,
            form.chips("from", "Wait for", _names(draft)),
            form.select("to", "To", _targets(draft)),
        ]
    source = form.select("from", "From", {START: "start", **_names(draft)})
    return [chosen, source, *_ITEMS[kind](draft, form)]


def card_of(arrow: Arrow) -> str | None:
    """The id of the part of a router's form that is about this one of its arrows."""
    if arrow.place == ("else",):
        return id_of(("edges", arrow.edge, "else"))
    return id_of(("edges", arrow.edge, *arrow.place[:2], "card")) if len(arrow.place) == 3 else None


def _names(draft: Draft) -> dict[str, str]:
    return {node["name"]: node["name"] for node in draft.nodes}


def _targets(draft: Draft) -> dict[str, str]:
    return {**_names(draft), END: "end"}


def _fixed(draft: Draft, form: Fields) -> list[Item]:
    return [form.select("to", "To", _targets(draft))]


def _branches(
    draft: Draft, form: Fields, key: str, noun: str, head: Callable[[Fields, int], Item]
) -> list[Item]:
    """A card for each way of a router."""
    entries: list[Any] = form[key]

    def move_up(index: int) -> None:
        entries.insert(index - 1, entries.pop(index))

    def card(index: int) -> Item:
        row, number = form.inside(key, index), index + 1
        up = row.button("up", f"Move {noun} {number} up", partial(move_up, index), "↑", disabled=not index)
        remove = row.button("remove", f"Remove {noun} {number}", partial(entries.pop, index), "✕")
        target = row.select("to", f"Target {number}", _targets(draft))
        return row.holding("card", head(row, number), row.holding("bar", target, up, remove))

    add = form.button(f"{key}.add", f"Add a {noun}", partial(edges.add_branch, draft, form.owner, ""))
    return [*map(card, range(len(entries))), add]


def _conditions(draft: Draft, form: Fields) -> list[Item]:
    def condition(row: Fields, number: int) -> Item:
        return row.expression("when", f"Condition {number}", hint="'refund' in messages[-1].text")

    about = "The first condition that holds is taken. They read the state, as a breakpoint's does."
    cards = _branches(draft, form, "cases", "condition", condition)
    return [form.note("about", about), *cards, form.select("else", "Else", _targets(draft))]


def _model(draft: Draft, form: Fields) -> list[Item]:
    def description(row: Fields, number: int) -> Item:
        return row.line("description", f"Route {number} is for", blank="", hint="questions about billing")

    routes: Sequence[str] = [route["to"] for route in form["routes"] if route["to"]]
    cards = _branches(draft, form, "routes", "route", description)
    return [*cards, group("Prompt", *prompts(form)), model_group(form, routes)]


def _function(draft: Draft, form: Fields) -> list[Item]:
    about = "It is given the state, and returns the name of a target."
    return [
        form.code("router", "Function", hint="file.py:name", about=about),
        form.chips("targets", "Targets", _targets(draft)),
    ]


def _fan_out(draft: Draft, form: Fields) -> list[Item]:
    about = "Each task gets the state, with its item under this name."
    return [
        form.code("each", "For each of", key_names(draft), hint="A list, or an expression"),
        form.code("as", "As", blank="item", about=about),
        form.select("to", "Run", _names(draft)),
        form.select("else", "If the list is empty", {"": "Stop here", **_targets(draft)}),
    ]


_ITEMS = {
    "fixed": _fixed,
    "conditions": _conditions,
    "model": _model,
    "function": _function,
    "fan-out": _fan_out,
}
