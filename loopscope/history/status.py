"""What a stored step amounts to: paused, waiting for an answer, failed or finished."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt

from loopscope.history.attempts import failed_last
from loopscope.history.history import History
from loopscope.history.questions import questions_at
from loopscope.history.tasks import Task
from loopscope.model.journal import Failure, Remark
from loopscope.model.steps import Step
from loopscope.values.messages import signature


@dataclass(frozen=True)
class Status:
    reason: Literal["step", "interrupt", "error", "finished"]
    interrupts: tuple[Interrupt, ...] = ()
    failure: Failure | None = None
    unknown: str = ""  # why it is not known what runs next, or whether anything does


def status_of(history: History, step: Step) -> Status:
    tasks, went_on = history.tasks(step), history.led_to(step) is not None
    # An answered interrupt still counts: going back to it lets the user answer differently.
    asked = tuple(item for task in tasks if went_on or not task.finished for item in task.interrupts)
    failure = None if went_on else recorded_failure(history, step)
    failed = [task for task in tasks if task.error and not task.handled]
    if failure is None and failed:  # all that another program's database keeps of an exception
        failure = Failure(
            step.id, "", "; ".join(str(task.error) for task in failed), [t.node for t in failed], []
        )
        return Status("error", asked, failure, _unknown_order(history, step, failed))
    if failure:
        return Status("error", asked, failure)
    if asked and not went_on:
        waiting = {question.interrupt_id for question in questions_at(history, step) if question.waiting}
        asked = tuple(item for item in asked if item.id in waiting)
    if asked:
        return Status("interrupt", asked)
    if went_on:
        return Status("step")
    if history.shape and history.next(step):  # stepping needs no state here
        return Status("step")
    state = history.snapshot(step)
    if state.unknown_next:
        return Status("step", unknown=state.unknown_next)
    if state.open_ends and state.unknown_next is None:
        return Status("step", unknown=_open_ended(state.open_ends, bool(state.next)))
    if doubted := history.doubted(step):
        return Status("step", unknown=_may_be_no_nodes(doubted))
    return Status("step" if state.next or state.problem else "finished")


def _unknown_order(history: History, step: Step, failed: list[Task]) -> str:
    """A question that has its answer came before the error."""
    unordered = [task for task in failed if task.interrupts and failed_last(history, step, task.id) is None]
    questions = questions_at(history, step) if unordered else []
    waiting = {question.interrupt_id for question in questions if question.waiting}
    nodes = [task.node for task in unordered if any(one.id in waiting for one in task.interrupts)]
    if not nodes:
        return ""
    return (
        f"It is unknown whether {', '.join(dict.fromkeys(nodes))} has failed or waits for an answer. "
        "One attempt raised and another asked, and the database does not say which came last."
    )


def _open_ended(nodes: tuple[str, ...], has_next: bool) -> str:
    what = "more nodes run next" if has_next else "the thread finished here"
    return (
        f"It is unknown whether {what}. The old LangGraph that wrote it stored no plain edges, and the "
        f"thread never went on from {', '.join(nodes)}."
    )


def _may_be_no_nodes(names: tuple[str, ...]) -> str:
    return (
        f"It is unknown whether the Sends to {', '.join(map(repr, names))} can run. Nothing of that name has "
        "run in this thread, and LangGraph ignores a Send to what is no node."
    )


def recorded_failure(history: History, step: Step) -> Failure | None:
    """The journal's failure at a step, unless something has run since, from there or in its subgraphs."""
    failure = history.journal.last_failure(step.id)
    if failure:
        later = takewhile(lambda record: record is not failure, reversed(history.journal.records))
        work = (record for record in later if not isinstance(record, Remark))
        ran_from = (history.step(one.checkpoint_id) for one in work if one.checkpoint_id in history)
        if any(history.root_of(other) == step for other in ran_from):
            return None
    return failure


def position_of(history: History) -> Step:
    """Where a stored run was last paused, which may be inside a subgraph."""
    newest = next((step for step in reversed(history.order) if history.is_shown(step)), history.head())
    root = history.root_of(newest)
    if history.led_to(root):
        return history.head()
    return newest if newest == root or status_of(history, root).reason == "step" else root


def added_messages(history: History, step: Step) -> list[BaseMessage]:
    """The messages at a step that the step before it lacks."""
    parent = history.parent(step)
    before = history.snapshot(parent).messages if parent else []
    now = history.snapshot(step).messages
    if now[: len(before)] == before:
        return now[len(before) :]
    known = {message.id or signature(message) for message in before}
    return [message for message in now if (message.id or signature(message)) not in known]
