"""The sidebar's form: for a loop, or for what is selected in a graph, with the state's table under that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from loopscope.builder.arrows import Path
from loopscope.builder.draft import (
    LOOP,
    Draft,
    EdgeSelected,
    Json,
    LoopDraft,
    NodeSelected,
    fixed,
    sources,
    unused_name,
)
from loopscope.builder.forms.common import default_cell, type_cell
from loopscope.builder.forms.edges import edge_items
from loopscope.builder.forms.items import Fields, Item, group, id_of
from loopscope.builder.forms.loop import loop_items
from loopscope.builder.forms.nodes import missing_items, node_items
from loopscope.builder.keys import MESSAGES, key_names, rename_key
from loopscope.designs.designs import default_input
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.designs.graph.problems import Problem
from loopscope.designs.graph.spec import KeyType, Reducer
from loopscope.designs.scenarios import PRESETS
from loopscope.model.channels import END, START
from loopscope.model.shape import GraphShape

BLANK: Json = {"kind": "graph", "edges": [fixed(START, END)]}
_HOW_TO = (
    "Add nodes from the palette, and drag from one to another to connect them. "
    "Select a node or an edge to configure it here. Right-click for more, and for the keys."
)


@dataclass(frozen=True)
class Form:
    title: str
    icon: str
    items: list[Item]

    def item(self, id: str) -> Item | None:
        return next((one for item in self.items for one in item.walk() if one.id == id), None)


def shown_name(name: str) -> str:
    return name.strip("_") if name in (START, END) else name


def form_of(
    draft: Draft | LoopDraft, problems: Sequence[Problem] = (), compiled: GraphShape | None = None
) -> Form:
    top = Item("problems", "note")
    if isinstance(draft, LoopDraft):
        options = loop_items(Fields(draft.json), draft.design, compiled, draft.aside.setdefault(LOOP, {}))
        form = Form("Loop", "agent", [top, *options, _start_from(draft, PRESETS)])
        places: list[tuple[Path, Problem]] = [((), problem) for problem in problems]
    else:
        path, title, icon, items = _of_the_selection(draft, compiled)
        form = Form(title, icon, [top, *items, _state(draft)])
        places = [(_path_of(draft, problem), problem) for problem in problems]
        places = [(place, problem) for place, problem in places if place == path or place[:1] == ("state",)]
    for place, problem in places:
        _put(form, place, problem).problems.append(problem)
    return form if top.problems else replace(form, items=form.items[1:])


def _of_the_selection(draft: Draft, compiled: GraphShape | None) -> tuple[Path, str, str, list[Item]]:
    """Where it is in the design's JSON, its title, its icon and its controls."""
    names = [node["name"] for node in draft.nodes]
    match draft.selected:
        case NodeSelected(name) if name in names:
            index = names.index(name)
            return ("nodes", index), name, draft.nodes[index]["type"], node_items(draft, index, compiled)
        case NodeSelected(name) if draft.is_missing(name):
            return (), name, "missing", missing_items(draft, name)
        case EdgeSelected(index):
            title = f"From {', '.join(map(shown_name, sources(draft.edges[index])))}"
            return ("edges", index), title, "edge", edge_items(draft, index)
    return (), "Graph", "graph", _graph_items(draft)


def _path_of(draft: Draft, problem: Problem) -> Path:
    if problem.part == "edge" and problem.at is not None:
        return ("edges", problem.at)
    where = {"node": "nodes", "key": "state"}.get(problem.part)
    names = [part["name"] for part in draft.json[where]] if where else []
    return (where, names.index(problem.at)) if where and problem.at in names else ()


def _put(form: Form, place: Path, problem: Problem) -> Item:
    """The control that is nearest to a problem, or else the top of the form."""
    full = (*place, *problem.field)
    ids = [id_of(full[:length]) for length in range(len(full), len(place), -1)]
    ids += [id_of((*place, "name"))] * (place[:1] == ("state",))
    found = filter(None, map(form.item, ids))
    return next((item for item in found if item.apply or item.kind == "note"), form.items[0])


def _start_from(draft: Draft | LoopDraft, presets: Mapping[str, Json], *, is_open: bool = False) -> Item:
    def use(preset: Json) -> None:
        draft.json, draft.selected, draft.aside = preset, None, {}

    form = Fields(draft.json)
    buttons = [form.button(f"preset {title}", title, partial(use, one)) for title, one in presets.items()]
    return group("Start from", form.holding("bar", *buttons), is_open=is_open)


def _graph_items(draft: Draft) -> list[Item]:
    form = Fields(draft.json)
    asked = default_input(draft.design)[MESSAGES][-1]["content"]
    return [
        form.note("about", _HOW_TO),
        form.lines("question", "Question", hint=asked, about="The message that a run starts with."),
        _start_from(draft, {"Empty": BLANK, **GRAPH_PRESETS}, is_open=True),
        group("Name and limit", form.line("name", "Name"), form.number("recursion_limit", "Recursion limit")),
    ]


def _state(draft: Draft) -> Item:
    def cells(key: Fields, number: int) -> list[Item]:
        def rename(typed: Any) -> None:
            rename_key(draft, key.owner, str(typed).strip())

        return [
            key.code("name", f"Name of key {number}", apply=rename),
            type_cell(key, f"Type of key {number}", get_args(KeyType)),
            default_cell(key, f"Default of key {number}"),
            key.select("reducer", f"Reducer of key {number}", get_args(Reducer)),
        ]

    form, names = Fields(draft.json), key_names(draft)
    columns = {"key": "8fr", "type": "4fr", "default": "6fr", "reducer": "6fr"}
    table = form.table("state", "key", columns, cells, lambda: {"name": unused_name("key", names)})
    return group("State", *table, is_open=True, summary="messages" + ", and:" * bool(names))
