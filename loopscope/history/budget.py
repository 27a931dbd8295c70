"""How much of its recursion limit a run has left at a step."""

from collections.abc import Mapping
from typing import Any

from loopscope.history.history import History
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step


def steps_left(history: History, step: Step, limit: int) -> int:
    """The `remaining_steps` that the tasks of this step get.

    Edits and reruns add checkpoints but run nothing, so they cost nothing. An input starts a new budget,
    and so does the answer to an interrupt, as `invoke(Command(resume=...))` does.
    """
    spent = 0
    for earlier in history.ancestors(step):
        if earlier.source == "input":
            break
        if earlier.source == "loop":
            spent += 1
            parent = history.parent(earlier)
            if parent and any(task.interrupts for task in history.tasks(parent)):
                return limit + 1 - spent
    return limit - spent


def recursion_limit(config: Mapping[str, Any], shape: GraphShape) -> int:
    return int(config.get("recursion_limit") or shape.recursion_limit)
