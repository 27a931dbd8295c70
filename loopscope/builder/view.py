"""What the page shows of a design: its parts with their problems, the selection, and the form."""

from collections.abc import Sequence
from typing import Any

from loopscope.builder.arrows import Arrow
from loopscope.builder.builder import Builder
from loopscope.builder.draft import Draft, EdgeSelected, NodeSelected
from loopscope.builder.edges import ways_to_connect
from loopscope.builder.forms.edges import card_of
from loopscope.builder.forms.form import form_of, shown_name
from loopscope.builder.forms.items import Item, Option
from loopscope.builder.forms.nodes import NODE_TYPES, traits_of
from loopscope.designs.graph.problems import Problem
from loopscope.designs.graph.spec import chooser_names
from loopscope.model.channels import END, START
from loopscope.model.shape import GraphShape

_WAYS = (
    Option("conditions", "Only if…", "A condition decides"),
    Option("model", "If a model picks it", "It chooses among routes that you describe"),
    Option("parallel", "As well", "Both run, in parallel"),
    Option("instead", "Instead", "The edge that it has goes"),
)


def view_of(editor: Builder, problems: Sequence[Problem], compiled: GraphShape | None) -> dict[str, Any]:
    draft = editor.draft()
    form = form_of(draft, problems, compiled)
    notice = [Item("notice", "notice", editor.notice, [])] if editor.notice else []
    return {
        "form": {"title": form.title, "icon": form.icon, "items": list(map(_item, [*notice, *form.items]))},
        "can_undo": bool(editor.versions.past),
        "can_redo": bool(editor.versions.future),
        **(_diagram(draft, problems) if isinstance(draft, Draft) else {}),
    }


def _diagram(draft: Draft, problems: Sequence[Problem]) -> dict[str, Any]:
    ways = ways_to_connect(draft)
    placed = [(problem, _part_of(draft, problem)) for problem in problems]
    at: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for problem, part in placed:
        at.setdefault(tuple((part or {}).values()), []).append(_problem(problem))
    return {
        "types": list(map(vars, NODE_TYPES)),
        "nodes": [
            {
                "name": name,
                "type": type,
                "traits": traits,
                "problems": at.get((name,), []),
                "ways": [vars(way) for way in _WAYS if way.value in ways.get(name, ())],
            }
            for name, type, traits in _nodes(draft)
        ],
        "arrows": [{**_ends(one), "problems": at[one.ends]} for one in draft.arrows if one.ends in at],
        "selected": _selected(draft),
        "problems": [
            {"text": problem.text, "place": _place(problem, part), "part": part}
            for problem, part in placed
            if problem.blocks
        ],
        "card": card_of(arrow) if (arrow := draft.selected_arrow()) else None,
    }


def _nodes(draft: Draft) -> list[tuple[str, str, list[str]]]:
    own = [(node.name, node.type, traits_of(node.defer, node.retries)) for node in draft.design.nodes]
    real = [(START, "start", []), *own, (END, "end", [])]
    real += [(name, "router", []) for name in chooser_names(draft.design).values()]
    return [*real, *((name, "missing", []) for name in sorted(draft.names() - {one[0] for one in real}))]


def _item(item: Item) -> dict[str, Any]:
    shown = {name: value for name, value in vars(item).items() if name not in ("apply", "focus")}
    return shown | {
        "options": list(map(vars, item.options)),
        "problems": list(map(_problem, item.problems)),
        "items": list(map(_item, item.items)),
    }


def _problem(problem: Problem) -> dict[str, Any]:
    return {"text": problem.text, "blocks": problem.blocks}


def _ends(arrow: Arrow) -> dict[str, str]:
    return {"source": arrow.source, "target": arrow.target}


def _selected(draft: Draft) -> dict[str, str] | None:
    match draft.selected:
        case NodeSelected(name):
            return {"node": name}
        case EdgeSelected(index):
            arrow = draft.selected_arrow()
            return _ends(arrow) if arrow else {"node": chooser_names(draft.design)[index]}
    return None


def _part_of(draft: Draft, problem: Problem) -> dict[str, str] | None:
    if problem.part == "node":
        return {"node": str(problem.at)}
    arrows = [arrow for arrow in draft.arrows if arrow.edge == problem.at] if problem.part == "edge" else []
    named = [arrow for arrow in arrows if arrow.place and arrow.place[:2] == problem.field[:2]]
    return _ends((named or arrows)[0]) if arrows else None


def _place(problem: Problem, part: dict[str, str] | None) -> str:
    if part:
        return " → ".join(map(shown_name, part.values()))
    return f"State: {problem.at}" if problem.part == "key" else "Graph"
