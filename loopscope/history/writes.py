"""The values that the tasks of a step wrote. They are read only when asked for, because they can be large."""

from dataclasses import dataclass
from typing import Any

from loopscope.history.history import History
from loopscope.history.routes import Route
from loopscope.model.channels import TO_NODE
from loopscope.model.steps import Step


@dataclass(frozen=True)
class Write:
    task_id: str
    channel: str
    value: Any  # as in a snapshot, the user's types arrive as their fields


def writes_from(history: History, step: Step, channel: str | None = None) -> list[Write]:
    """To one channel, or to all."""
    return [Write(*write) for write in history.writes(step) if channel in (None, write[1])]


def was_ignored(history: History, step: Step, route: Route) -> bool:
    """LangGraph stores the write that leads to what is no node, and has no channel to apply it to."""
    state, parent, channel = history.snapshot(step), history.parent(step), TO_NODE + route.target
    if route.is_send:
        return route.target in state.ignored.values()
    if route.trigger is None or route.kind in ("edge", "join") or channel in state.versions or parent is None:
        return False
    return bool(writes_from(history, parent, channel))
