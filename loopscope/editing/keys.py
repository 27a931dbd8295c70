"""Edits of the state's keys."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import get_args

from loopscope.designs.designs import to_graph
from loopscope.designs.graph import expressions, templates
from loopscope.designs.graph.outline import Outline, written_by
from loopscope.designs.graph.problems import problems_of
from loopscope.designs.graph.spec import KeyType, StateKey
from loopscope.editing.draft import Draft, Json
from loopscope.records.errors import LoopscopeError

MESSAGES = "messages"


def key_names(draft: Draft) -> list[str]:
    return [key["name"] for key in draft.json["state"]]


def declare(draft: Draft, *names: str) -> None:
    """A key that a node is told to write joins the state, if it is new."""
    for name in names:
        if str(name).isidentifier() and name not in (MESSAGES, *key_names(draft)):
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
    if new in (MESSAGES, *key_names(draft)):
        raise LoopscopeError(f"The state has a key named {new} already. Choose another name.")
    # Not left as a problem: once a name such as True is in a condition, it cannot be found there again.
    for problem in problems_of(to_graph({"state": [{"name": new}]})):
        if problem.part == "key":
            raise LoopscopeError(problem.text)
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
