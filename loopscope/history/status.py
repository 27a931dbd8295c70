"""What a stored step amounts to: paused, waiting for an answer, failed or finished."""

from dataclasses import dataclass
from typing import Literal

from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt

from loopscope.history.journal import Failure
from loopscope.history.steps import Step
from loopscope.history.thread import History
from loopscope.messages import signature


@dataclass(frozen=True)
class Status:
    reason: Literal["step", "interrupt", "error", "finished"]
    interrupts: tuple[Interrupt, ...] = ()
    failure: Failure | None = None


def status_of(history: History, step: Step) -> Status:
    tasks, went_on = history.tasks(step), history.outcome(step) is not None
    # An answered interrupt still counts: going back to it lets the user answer differently.
    asked = tuple(item for task in tasks if went_on or not task.finished for item in task.interrupts)
    failure = None if went_on else history.journal.last_failure(step.id)
    failed = [task for task in tasks if task.error and not task.handled]
    if failure is None and failed:  # all that another program's database keeps of an exception
        failure = Failure(
            step.id, "", "; ".join(str(task.error) for task in failed), [t.node for t in failed], []
        )
    if failure:
        return Status("error", asked, failure)
    if asked:
        return Status("interrupt", asked)
    unknown = not history.next(step) and history.snapshot(step).problem
    return Status("step" if history.next(step) or went_on or unknown else "finished")


def added_messages(history: History, step: Step) -> list[BaseMessage]:
    """The messages at a step that the step before it lacks."""
    parent = history.parent(step)
    before = history.snapshot(parent).messages if parent else []
    now = history.snapshot(step).messages
    if now[: len(before)] == before:
        return now[len(before) :]
    known = {message.id or signature(message) for message in before}
    return [message for message in now if (message.id or signature(message)) not in known]
