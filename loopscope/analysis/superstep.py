"""What the checks of the state compare: the state before and after some tasks, and those tasks."""

from dataclasses import dataclass, field
from typing import Any

from loopscope.history.tasks import Task
from loopscope.history.thread import History
from loopscope.history.writes import Write, writes_from
from loopscope.records.journal import TaskRecord
from loopscope.records.shape import Channel, GraphShape
from loopscope.records.steps import Step
from loopscope.values.plain import same
from loopscope.values.snapshots import Snapshot


@dataclass(frozen=True)
class Superstep:
    history: History
    start: Step
    shape: GraphShape | None
    before: Snapshot
    after: Snapshot
    tasks: list[Task]
    records: dict[str, TaskRecord]  # of each task's last attempt, by its id
    _writes: list[Write] = field(default_factory=list)

    def channel(self, key: str) -> Channel | None:
        return self.shape.channels.get(key) if self.shape else None

    def writers(self, key: str) -> list[Task]:
        return [task for task in self.tasks if key in task.keys]

    def writes(self, key: str) -> list[Write]:
        if not self._writes:
            self._writes.extend(writes_from(self.history, self.start))
        return [write for write in self._writes if write.channel == key]

    def subgraph_steps(self, task: Task) -> list[Step]:
        return [child for child in self.history.children(self.start) if task.hosts(child)]

    def is_a_graph(self, node: str) -> bool:
        return bool(self.shape and node in self.shape.parts and self.shape.parts[node].is_a_graph)

    def subject(self, *parts: object) -> str:
        return repr((self.start.path, *parts))


def superstep_into(history: History, step: Step) -> Superstep | None:
    """None for an input, an edit or a rerun, and where the state before cannot be read."""
    parent = history.parent(step)
    if parent is None or not history.ran(step) or history.snapshot(parent).problem:
        return None
    records = {record.task_id: record for record in history.journal.of(parent.id, TaskRecord)}
    states = history.snapshot(parent), history.snapshot(step)
    return Superstep(history, parent, history.shape_of(step), *states, history.tasks(parent), records)


def alike(one: Any, other: Any) -> bool:
    """Quick for what is equal, and safe for arrays and NaN."""
    try:
        if one == other:
            return True
    except ValueError:
        return same(one, other)
    return type(one) is type(other) and _length(one) == _length(other) and same(one, other)


def _length(value: Any) -> int | None:
    return len(value) if isinstance(value, list | dict | str) else None
