"""The form for what is selected, or else for the whole graph. The state's table is under each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from loopscope.designs.designs import default_input
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.designs.graph.problems import Problem
from loopscope.designs.graph.spec import KeyType, Reducer
from loopscope.editing.arrows import Path
from loopscope.editing.draft import Draft, EdgeSelected, Json, NodeSelected, fixed, sources, unused_name
from loopscope.editing.forms.common import default_cell, type_cell
from loopscope.editing.forms.edges import edge_items
from loopscope.editing.forms.items import Fields, Item, group, id_of
from loopscope.editing.forms.nodes import missing_items, node_items
from loopscope.editing.keys import MESSAGES, key_names, rename_key
from loopscope.records.channels import END, START
from loopscope.records.shape import GraphShape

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


def form_of(draft: Draft, problems: Sequence[Problem] = (), compiled: GraphShape | None = None) -> Form:
    names = [node["name"] for node in draft.nodes]
    path: Path = ()
    match draft.selected:
        case NodeSelected(name) if name in names:
            path = ("nodes", index := names.index(name))
            title, icon, items = name, draft.nodes[index]["type"], node_items(draft, index, compiled)
        case NodeSelected(name) if draft.is_missing(name):
            title, icon, items = name, "missing", missing_items(draft, name)
        case EdgeSelected(index):
            path, icon, items = ("edges", index), "edge", edge_items(draft, index)
            title = f"From {', '.join(map(shown_name, sources(draft.edges[index])))}"
        case _:
            title, icon, items = "Graph", "graph", _graph_items(draft)
    top, state = Item("problems", "note"), _state(draft)
    form = Form(title, icon, [top, *items, state])
    for problem in problems:
        place = _path_of(draft, problem)
        if place == path or place[:1] == ("state",):
            _put(form, place, problem).problems.append(problem)
    return form if top.problems else Form(title, icon, form.items[1:])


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
    return next((item for id in ids if (item := form.item(id)) and item.apply), form.items[0])


def _graph_items(draft: Draft) -> list[Item]:
    form = Fields(draft.json)

    def start_from(design: Json) -> None:
        draft.json, draft.selected = design, None

    presets = {"Empty": BLANK, **GRAPH_PRESETS}
    buttons = [
        form.button(f"preset {title}", title, partial(start_from, one)) for title, one in presets.items()
    ]
    asked = default_input(draft.design)[MESSAGES][-1]["content"]
    return [
        form.note("about", _HOW_TO),
        form.lines("question", "Question", hint=asked, about="The message that a run starts with."),
        group("Start from", form.holding("bar", *buttons), is_open=True),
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
