"""What the checks of the state compare: the state before and after some tasks, and those tasks."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.history.writes import Write, writes_from
from loopscope.model.namespaces import Namespace
from loopscope.model.shape import Channel, GraphShape
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step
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
    records: dict[str, NodeSpan]  # of each task's last attempt, by its id

    def channel(self, key: str) -> Channel | None:
        return self.shape.channels.get(key) if self.shape else None

    def writers(self, key: str) -> list[Task]:
        return [task for task in self.tasks if key in task.keys]

    def writes(self, key: str) -> list[Write]:
        return self._writes.get((key, None), [])

    def writes_of(self, task: Task, key: str) -> list[Write]:
        return self._writes.get((key, task.id), [])

    def subgraph_steps(self, task: Task) -> list[Step]:
        candidates = (child for name in (task.id, task.node) for child in self._children.get(name, ()))
        return list(filter(task.hosts, candidates))

    def is_a_graph(self, node: str) -> bool:
        return bool(self.shape and node in self.shape.parts and self.shape.parts[node].is_a_graph)

    def subject(self, *parts: object) -> str:
        return repr((self.start.path, *parts))

    # A step may have thousands of tasks, and each is asked about.

    @cached_property
    def _writes(self) -> dict[tuple[str, str | None], list[Write]]:
        found: dict[tuple[str, str | None], list[Write]] = defaultdict(list)
        for write in writes_from(self.history, self.start):
            found[write.channel, None].append(write)
            found[write.channel, write.task_id].append(write)
        return found

    @cached_property
    def _children(self) -> dict[str, list[Step]]:
        found = defaultdict(list)
        for child in self.history.children(self.start):
            for task_id in set(Namespace(child.namespace).task_ids):
                found[task_id].append(child)
        return found


def superstep_into(history: History, step: Step) -> Superstep | None:
    """None for an input, an edit or a rerun, and where the state before cannot be read."""
    parent = history.parent(step)
    if parent is None or not history.ran(step) or history.snapshot(parent).problem:
        return None
    records = {record.task_id: record for record in history.journal.of(parent.id, NodeSpan)}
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
