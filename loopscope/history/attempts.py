"""Tells whether a task's error is that of its last attempt. LangGraph keeps it beside what a retry wrote."""

from typing import TYPE_CHECKING

from loopscope.model.channels import ERROR, HANDLED_ERROR, INTERRUPT, RESUME
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step

if TYPE_CHECKING:
    from loopscope.history.history import History


def failed_last(history: "History", step: Step, task_id: str) -> bool | None:
    """For a task with a stored error. None if the order of its attempts is unknown."""
    endings = [one.status for one in history.journal.of(step.id, NodeSpan) if one.task_id == task_id]
    if endings:
        return endings[-1] != "waiting"
    written = history.stored.channels_as_written(step, task_id)
    channels = [channel for channel in written if channel not in (RESUME, HANDLED_ERROR)]
    if ERROR not in channels:
        return None
    if channels[-1] == ERROR:
        return True
    # An error that comes with a node's writes does not replace the stored one, so it keeps its old place.
    came_with_writes = any(channel != INTERRUPT for channel in channels[: channels.index(ERROR)])
    return None if came_with_writes else False
