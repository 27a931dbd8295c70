"""The rules for going on from a stored step."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt

from loopscope.errors import LoopscopeError
from loopscope.history.saver import address
from loopscope.history.steps import Step
from loopscope.history.thread import History
from loopscope.plain import plain
from loopscope.structure.wiring import Wiring


def resume_address(history: History, root: Step, *, afresh: bool) -> RunnableConfig:
    """With a checkpoint id LangGraph reruns every task, on a new branch; without, it keeps finished ones."""
    begun = bool(history.tasks(root) or history.child_heads(root))
    # A subgraph compiled with checkpointer=True is rewound to this branch only when the id is given.
    remembering = history.wiring and any(
        inner.graph.checkpointer is True for _, inner in history.wiring.walk()
    )
    addressed = afresh or root != history.head() or (remembering and not begun)
    return address(history.thread_id, "", root.id if addressed else None)


def is_open(history: History, step: Step) -> bool:
    """Whether the task that runs a step's subgraph is still unfinished, on the newest branch."""
    owner = history.owner(step)
    if owner is None:
        return not step.namespace
    done = any(task.finished and task.id in step.namespace for task in history.tasks(owner))
    moved_on = done or _is_followed(history, step, owner)
    return not moved_on and owner == history.head(owner.namespace) and is_open(history, owner)


def _is_followed(history: History, step: Step, owner: Step) -> bool:
    """Whether the task called another subgraph after this one returned. That one would keep its old input."""
    head, task = history.head(step.namespace), _task_of(step)
    later = [other for other in history.child_heads(owner) if other != head and _task_of(other) == task]
    return not history.next(head) and any(history.branch(other)[0].id > head.id for other in later)


def _task_of(step: Step) -> list[str]:
    return [part for part in step.namespace.split("|") if not part.isdigit()]


def can_edit(history: History, step: Step) -> Wiring:
    """The graph to edit a step with. Raises if LangGraph would drop the edit."""
    wiring = history.wiring_of(step)
    if problem := history.snapshot(step).problem:
        raise LoopscopeError(problem)
    if wiring is None:
        raise LoopscopeError(
            "This subgraph is built while its node runs, so its edges are unknown and it cannot be edited. "
            "Edit the step before it, or build the subgraph at import."
        )
    if not is_open(history, step):
        raise LoopscopeError(
            f"LangGraph would restart the whole subgraph in {step.path[0]} and drop this edit, "
            "because the subgraph "
            "has returned. Rerun from the step before it, step into it, and edit while it is paused."
        )
    return wiring


def check_pending_nodes(history: History, step: Step) -> None:
    """LangGraph would skip a node that the code no longer has, and the run would seem to finish."""
    wiring = history.wiring_of(step)
    if wiring and (gone := [node for node in history.next(step) if node not in wiring.graph.nodes]):
        raise LoopscopeError(
            f"This step is waiting to run {', '.join(dict.fromkeys(gone))}, "
            "which no longer exists in the graph. "
            "Go back to an earlier step and rerun from there."
        )


def answers_by_id(asked: Sequence[Interrupt], value: Any) -> dict[str, Any]:
    """Always a map: a bare None would mean no answer, and a bare value is refused for several questions."""
    ids = [question.id for question in asked]
    if not ids:
        raise LoopscopeError("Nothing is waiting for an answer here. Step or continue to an interrupt first.")
    if isinstance(value, Mapping) and value and set(value) <= set(ids):
        return dict(value)
    if len(ids) > 1:
        raise LoopscopeError(
            f"{len(ids)} interrupts are waiting. Answer with a dict keyed by their ids: {', '.join(ids)}."
        )
    return {ids[0]: value}


def carried_over(
    answers: Mapping[str, Any], asked: Sequence[Interrupt], again: Sequence[Interrupt]
) -> dict[str, Any] | None:
    """The answers under the ids of a rerun's questions, or None if those are not the same questions."""
    if [plain(question.value) for question in asked] != [plain(question.value) for question in again]:
        return None
    return {new.id: answers[old.id] for old, new in zip(asked, again) if old.id in answers}
