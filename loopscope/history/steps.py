"""The records that a thread's checkpoints are read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt, Send

from loopscope.internals import DELTA_COUNTERS
from loopscope.messages import MODEL_INPUT_KEY, message_lists


def namespaces_around(namespace: str) -> list[str]:
    """The namespace itself, and each shorter one that it begins with."""
    parts = namespace.split("|")
    return ["|".join(parts[:end]) for end in range(1, len(parts) + 1)]


def names_of_task(namespace: str) -> tuple[str, str]:
    """A task's namespace as its subgraphs have it. One that remembers has it without task ids."""
    return namespace, "|".join(part.split(":")[0] for part in namespace.split("|"))


def without_call_numbers(namespace: str) -> str:
    """LangGraph adds `|1` for the second subgraph that one task calls."""
    return "|".join(part for part in namespace.split("|") if not part.isdigit())


def path_of(namespace: str) -> tuple[str, ...]:
    """The nodes in a namespace, which is `node:task|node:task`."""
    return tuple(part.split(":")[0] for part in without_call_numbers(namespace).split("|") if part)


def is_inside(namespace: str, task_namespace: str) -> bool:
    return not set(namespaces_around(namespace)).isdisjoint(names_of_task(task_namespace))


@dataclass(frozen=True)
class Step:
    """One checkpoint, without its state."""

    id: str
    namespace: str  # empty at the root
    parent: str | None
    number: int  # LangGraph's own step number
    source: str  # input, loop, update (an edit) or fork (a rerun)
    owner: str | None  # in a subgraph: the checkpoint of the enclosing graph whose task ran it
    enclosing: tuple[str, ...]  # the namespaces around this one
    agent_name: str | None
    delta_keys: tuple[str, ...]

    @classmethod
    def from_metadata(
        cls, id: str, namespace: str, parent: str | None, metadata: Mapping[str, Any]
    ) -> "Step":
        def entry(name: str, kind: type, default: Any) -> Any:  # another program may have stored anything
            return metadata[name] if isinstance(metadata.get(name), kind) else default

        owners = entry("parents", dict, {})
        enclosing = tuple(sorted((name for name in owners if name != namespace), key=len))
        return cls(
            id,
            namespace,
            parent,
            entry("step", int, -1),
            entry("source", str, "loop"),
            owners[enclosing[-1]] if enclosing else None,
            enclosing,
            entry("lc_agent_name", str, None),
            tuple(entry(DELTA_COUNTERS, dict, {})),
        )

    @property
    def depth(self) -> int:
        return len(self.enclosing)

    @property
    def task_namespace(self) -> str:
        """The same for all subgraphs that one task calls."""
        return without_call_numbers(self.namespace)

    @cached_property
    def path(self) -> tuple[str, ...]:
        """The enclosing nodes."""
        return path_of(self.namespace)


@dataclass(frozen=True)
class Snapshot:
    """The state at one step."""

    values: dict[str, Any] = field(default_factory=dict)
    next: tuple[str, ...] = ()  # Sends first, in order, as LangGraph schedules them
    sends: tuple[Send, ...] = ()
    problem: str | None = None  # why it could not be read
    joined: tuple[str, ...] = ()  # the next nodes that a full join schedules

    @cached_property
    def message_lists(self) -> dict[str, list[BaseMessage]]:
        return message_lists(self.values)

    @cached_property
    def messages_key(self) -> str | None:
        return next((key for key in self.message_lists if key != MODEL_INPUT_KEY), None)

    @property
    def messages(self) -> list[BaseMessage]:
        return self.message_lists[self.messages_key] if self.messages_key else []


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
        around = child.enclosing[-1].count("|") + 1 if child.enclosing[-1] else 0
        parts = child.namespace.split("|")[around:]
        # A subgraph that remembers has no task id in its namespace.
        return any(part == self.node or part.endswith(f":{self.id}") for part in parts)
