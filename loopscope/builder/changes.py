"""What an edit means for a run, told from the designs before and after it, so that it holds for Undo too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.designs.designs import Design, default_input, is_same, with_question_of
from loopscope.designs.graph import renames
from loopscope.designs.graph.spec import GraphSpec, chooser_names
from loopscope.designs.providers import is_real
from loopscope.designs.support import supported
from loopscope.model.errors import LoopscopeError


def design_of_run(edited: Design, running: Design, input: Any) -> Design:
    """What a builder is to hold while it shows a run: the run's design, with the run's question.

    That is `edited` itself, with the options that its engine lacks, if it builds the same.
    """
    unasked = {"question": None}
    builds_the_same = is_same(
        supported(edited).model_copy(update=unasked), running.model_copy(update=unasked)
    )
    design = edited if builds_the_same else running
    with suppress(LoopscopeError):  # an input that is more than a question stays with its run
        asking = with_question_of(design, input or {})
        return design if default_input(asking) == default_input(design) else asking
    return design


def input_that_stays(input: Any, old: Design, new: Design) -> dict[str, Any]:
    """The keys of a run's input whose defaults the edit has left as they were."""
    was, now = default_input(old), default_input(new)
    return {key: value for key, value in (input or {}).items() if repr(was.get(key)) == repr(now.get(key))}


def renamed_nodes(old: Design, new: Design) -> dict[str, str]:
    """A model router's node is named after the node before it, and so changes with that."""
    if not (isinstance(old, GraphSpec) and isinstance(new, GraphSpec)):
        return {}
    if not _renamed([node.name for node in old.nodes], [node.name for node in new.nodes]):
        return {}
    was, now = ([*(node.name for node in one.nodes), *chooser_names(one).values()] for one in (old, new))
    return {a: b for a, b in zip(was, now) if a != b}


def _renamed(old: list[str], new: list[str]) -> tuple[str, str] | None:
    changed = [(a, b) for a, b in zip(old, new) if a != b]
    return changed[0] if len(old) == len(new) and len(changed) == 1 else None


def moved_breakpoint(point: Breakpoint, old: Design, new: Design) -> Breakpoint:
    """It stays with a node that is renamed, and its condition with a key."""
    if not (isinstance(old, GraphSpec) and isinstance(new, GraphSpec)):
        return point
    nodes = renamed_nodes(old, new)
    if point.path:
        return replace(point, path=(nodes.get(point.path[0], point.path[0]), *point.path[1:]))
    if point.kind in ("before", "after"):
        point = replace(point, target=nodes.get(point.target, point.target))
    key = _renamed([key.name for key in old.state], [key.name for key in new.state])
    return replace(point, when=renames.renamed(point.when, *key)) if key and point.when else point


def only_reaches_otherwise(old: Design, new: Design, *, has_failed: bool) -> bool:
    """How a model is reached can be corrected in mid-run, and so can a real model's name after a failure."""
    if old == new:
        return is_same(old, new)
    return all(
        field in ("timeout", "base_url") or (has_failed and field == "model" and is_real(a) and is_real(b))
        for field, a, b in _differences(old, new)
    )


def _differences(old: Any, new: Any, field: str = "") -> Iterator[tuple[str, Any, Any]]:
    """By the names of the design's own fields. A dict is the user's data, whose keys may be anything."""
    if isinstance(old, BaseModel) and type(old) is type(new):
        for name, value in old:
            yield from _differences(value, getattr(new, name), name)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for a, b in zip(old, new):
            yield from _differences(a, b, field)
    elif old != new:
        yield field, old, new
