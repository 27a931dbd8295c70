"""Edits of the state's keys."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import get_args

from loopscope.builder.draft import Draft, Json
from loopscope.designs.designs import to_graph
from loopscope.designs.graph import expressions, renames, templates
from loopscope.designs.graph.outline import Outline, written_by
from loopscope.designs.graph.problems import problems_of
from loopscope.designs.graph.spec import AgentNode, KeyType, StateKey
from loopscope.model.errors import LoopscopeError

MESSAGES = "messages"
_EXPRESSIONS = ("when", "value", "each")  # the fields that hold one


def key_names(draft: Draft) -> list[str]:
    return [key["name"] for key in draft.json["state"]]


def declare(draft: Draft, *names: str) -> None:
    """A key that a node is told to write joins the state, if neither the table nor an agent has it."""
    for name in names:
        if str(name).isidentifier() and name not in (*Outline(draft.design).keys, *key_names(draft)):
            draft.json["state"].append({"name": name})


def guess_type(draft: Draft, row: Json) -> None:
    """A key that is still as it was declared takes the type of the only expression that is written to it."""
    design, name = draft.finished(), row["key"]
    written = [key for node in design.nodes for key in written_by(node).values()]
    if StateKey(name=name) not in design.state or written.count(name) > 1:
        return
    key, kinds = draft.json["state"][key_names(draft).index(name)], Outline(design).kinds
    for type in get_args(KeyType):  # the expression may read the key itself, as count + 1 does
        with suppress(LoopscopeError):
            if expressions.to_python(row["value"], {**kinds, name: type}).kind == type:
                key["type"] = type
                return


def rename_key(draft: Draft, key: Json, new: str) -> None:
    """Every condition, prompt and node that uses it follows."""
    old = key["name"]
    if new == old:
        return
    parts = [*draft.nodes, *draft.edges, *draft.edges_aside()]
    rows = [row for part in parts for field in ("cases", "values", "fields") for row in part.get(field, ())]
    _check_name(draft, [*parts, *rows], old, new)
    key["name"] = new
    if old in (MESSAGES, *key_names(draft)):  # a file had the name twice
        return

    def follow(name: str) -> str:
        return new if name == old else name

    _rewrite(parts, ("system", "prompt", "task"), lambda text: templates.renamed(text, old, new))
    _rewrite([*parts, *rows], _EXPRESSIONS, lambda text: renames.renamed(text, old, new))
    _rewrite([*parts, *rows], ("key", "as"), follow)
    outline = Outline(draft.design)
    for node, was in zip(draft.nodes, draft.design.nodes):
        if isinstance(was, AgentNode) and old in outline.keys_in_the_prompt(was):
            prompt = templates.renamed(node["loop"]["prompt"], old, new)
            node["loop"]["prompt"] = templates.without_key(prompt, old)
        _rewrite(node.get("loop", {}).get("state_keys", ()), ("name",), follow)
        if "writes" in node:
            node["writes"] = list(map(follow, node["writes"]))
        for reply in node.get("replies", ()):
            reply["structured"] = {follow(name): value for name, value in reply["structured"].items()}


def _check_name(draft: Draft, parts: Sequence[Json], old: str, new: str) -> None:
    """A bad name is not left as a problem: once it is in a condition, the key cannot be found there again."""
    if new in Outline(draft.design).keys:
        raise LoopscopeError(f"The state has a key named {new} already. Choose another name.")
    for problem in problems_of(to_graph({"state": [{"name": new}]})):
        if problem.part == "key":
            raise LoopscopeError(problem.text)
    if any(part.get("as") == new for part in parts):
        raise LoopscopeError(f"{new} is the name of a fan-out's item. Choose another.")
    for text in (part[field] for part in parts for field in _EXPRESSIONS if field in part):
        if renames.would_hide(text, old, new):
            raise LoopscopeError(f"The loop in `{text}` has a variable {new}. Choose another name.")


def _rewrite(parts: Iterable[Json], fields: Iterable[str], change: Callable[[str], str]) -> None:
    for part in parts:
        part.update({field: change(part[field]) for field in fields if part.get(field)})
