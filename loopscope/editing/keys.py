"""Edits of the state's keys."""

from collections.abc import Callable, Iterable

from loopscope.designs.graph import expressions, templates
from loopscope.editing.draft import Draft, Json
from loopscope.records.errors import LoopscopeError

MESSAGES = "messages"


def key_names(draft: Draft) -> list[str]:
    return [key["name"] for key in draft.json["state"]]


def declare(draft: Draft, name: str) -> None:
    """A key that a node is told to write joins the state, if it is new."""
    if name.isidentifier() and name not in (MESSAGES, *key_names(draft)):
        draft.json["state"].append({"name": name})


def rename_key(draft: Draft, key: Json, new: str) -> None:
    """Every condition, prompt and node that uses it follows."""
    old = key["name"]
    if new == old:
        return
    if new in (MESSAGES, *key_names(draft)):
        raise LoopscopeError(f"The state has a key named {new} already. Choose another name.")
    if not new.isidentifier():
        raise LoopscopeError("A key's name is one word of letters, digits and _, such as draft_count.")
    key["name"] = new
    if old in (MESSAGES, *key_names(draft)):  # a file had the name twice
        return
    parts = [*draft.nodes, *draft.edges]
    rows = [row for part in parts for field in ("cases", "values", "fields") for row in part.get(field, ())]
    _rewrite(parts, ("system", "prompt", "task"), lambda text: templates.renamed(text, old, new))
    _rewrite([*parts, *rows], ("when", "value", "each"), lambda text: expressions.renamed(text, old, new))
    _rewrite([*parts, *rows], ("key", "as"), lambda name: new if name == old else name)
    for part in parts:
        if "writes" in part:
            part["writes"] = [new if name == old else name for name in part["writes"]]
        for reply in part.get("replies", ()):
            reply["structured"] = {new if k == old else k: value for k, value in reply["structured"].items()}


def _rewrite(parts: Iterable[Json], fields: Iterable[str], change: Callable[[str], str]) -> None:
    for part in parts:
        part.update({field: change(part[field]) for field in fields if part.get(field)})
