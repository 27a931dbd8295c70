"""Builds a step's tasks out of their stored writes."""

from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from langgraph.types import Send

from loopscope.history.attempts import failed_last
from loopscope.history.older import as_interrupts, as_send, error_text, named_target
from loopscope.history.tasks import Task, Trigger
from loopscope.model.channels import (
    CONTROL,
    ERROR,
    HANDLED_ERROR,
    HANDLER_PATH,
    INTERRUPT,
    JOIN,
    PULL_PATH,
    PUSH_PATH,
    RESUME,
    SENDS,
    TO_NODE,
    is_state_key,
)
from loopscope.model.steps import Step
from loopscope.stores.thread import WriteRow

if TYPE_CHECKING:
    from loopscope.history.history import History


@dataclass(frozen=True)
class TaskReader:
    history: "History"
    step: Step  # the one that the tasks ran from

    def read(self, rows: list[WriteRow]) -> list[Task]:
        """In the order of their paths. Each task's rows come together."""
        found = (self._task(id, list(own)) for id, own in groupby(rows, key=lambda row: row.task_id))
        return sorted(found, key=lambda task: task.path)

    def _task(self, id: str, rows: list[WriteRow]) -> Task:
        history, step = self.history, self.step
        path = max(row.task_path for row in rows)
        channels = [row.channel for row in rows if row.channel not in CONTROL]
        values = [(row.channel, self._decoded(row.kind, row.data)) for row in rows]
        control = {channel: value for channel, value in values if channel in CONTROL}
        writes = [(channel, value) for channel, value in values if channel not in CONTROL]
        node = self._node_at(path) or ""
        signals = self._old_signals(node, channels)
        triggers = [
            one for position, write in enumerate(writes) for one in _triggers(position, *write, signals)
        ]
        # LangGraph keeps a task's error and interrupt after a later attempt has succeeded.
        has_failed = ERROR in control and not history.led_to(step)
        if has_failed and len(rows) > 1:
            has_failed = failed_last(history, step, id) is not False
        error = error_text(control[ERROR]) if has_failed else None
        return Task(
            id,
            node,
            path,
            tuple(key for key in dict.fromkeys(channels) if is_state_key(key) and key not in signals),
            tuple(triggers),
            as_interrupts(control.get(INTERRUPT)),
            error,
            finished=bool(channels) and error is None,
            handled=HANDLED_ERROR in {row.channel for row in rows},
            answers=tuple(control.get(RESUME) or ()),
        )

    def _old_signals(self, node: str, channels: list[str]) -> dict[str, tuple[str, ...]]:
        """The nodes that a task started through channels which today's LangGraph no longer has."""
        history, step = self.history, self.step
        named: dict[str, tuple[str, ...]] = {
            key: (target,) for key in channels if (target := named_target(key))
        }
        if node not in channels:
            return named
        after = history.led_to(step)
        state = history.snapshot(after or step)
        if node in state.versions:  # a state key, which a node may share its name with today
            return named
        return {**named, node: state.signals.get(node, ()) if after else ()}

    def _node_at(self, path: str) -> str | None:
        history, step = self.history, self.step
        if HANDLER_PATH in path:
            failed, shape = self._node_at(path.split(HANDLER_PATH)[0]), history.shape_of(step)
            handler = shape.parts[failed].error_handler if shape and failed in shape.parts else None
            return handler or f"error handler of {failed}"
        if path.startswith(PULL_PATH):
            return path.removeprefix(PULL_PATH)
        index = path.removeprefix(PUSH_PATH).split(", ")[0]
        nodes = history.next(step)
        if index.isdigit():
            position = int(index) - sum(n < int(index) for n in history.ignored_sends(step))
            return nodes[position] if position < len(nodes) else None
        return None

    def _decoded(self, kind: str, blob: bytes | None) -> Any:
        try:
            return None if blob is None else self.history.reader.serde.loads_typed((kind, bytes(blob)))
        except (ValueError, NotImplementedError):  # the step's own snapshot says what is wrong
            return None


def _triggers(position: int, channel: str, value: Any, signals: dict[str, tuple[str, ...]]) -> list[Trigger]:
    if channel == SENDS and isinstance(send := as_send(value), Send):
        return [Trigger(send.node, "send", position)]
    if channel.startswith((TO_NODE, JOIN)):
        return [
            Trigger(channel.rsplit(":", 1)[1], "join" if channel.startswith(JOIN) else "signal", position)
        ]
    return [Trigger(target, "signal", position) for target in signals.get(channel, ())]
