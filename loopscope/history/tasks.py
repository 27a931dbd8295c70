"""The tasks that ran from a step, as its stored writes tell them."""

from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Interrupt

from loopscope.model.namespaces import Namespace
from loopscope.model.steps import Step


@dataclass(frozen=True)
class Trigger:
    """A write that schedules a node."""

    target: str
    how: Literal["signal", "send", "join"]  # an edge, a router and a goto all leave the same signal
    position: int  # among the task's writes


@dataclass(frozen=True)
class Task:
    """One node's work from a step, as its stored writes tell it."""

    id: str
    node: str  # empty for the call of a @task function, and where the database does not say
    path: str  # its place among the step's tasks, which is the same when the step is run again
    keys: tuple[str, ...]  # the state keys that it wrote
    triggers: tuple[Trigger, ...]
    interrupts: tuple[Interrupt, ...]
    error: str | None
    finished: bool
    handled: bool  # it failed, and the graph's error handler took over
    answers: tuple[Any, ...] = ()  # what its interrupts were given, in order

    @property
    def raised(self) -> bool:
        """Async siblings of a failed task are cancelled, and stored as errors too."""
        return self.error is not None and not self.error.startswith("CancelledError")

    def hosts(self, child: Step) -> bool:
        """Whether this task ran the subgraph of a step that its own step owns."""
        return Namespace(child.namespace).is_run_by(self.node, self.id, child.enclosing[-1])
