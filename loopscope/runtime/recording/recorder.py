"""Records the timing, routing and output of tasks from LangChain's callbacks."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Command, Send

from loopscope.compat.internals import is_call, is_error_handler
from loopscope.records.channels import START
from loopscope.records.events import StreamEvent, Timed
from loopscope.records.journal import Ending, TaskRecord
from loopscope.records.namespaces import Namespace
from loopscope.runtime.recording import interrupts, taps
from loopscope.runtime.recording.calls import CallRecorder
from loopscope.runtime.recording.items import Items
from loopscope.runtime.recording.output import StreamOutput, TaskOutput
from loopscope.runtime.recording.scopes import Scope, current_scope, follow_work, scope_in_its_lane
from loopscope.runtime.recording.updates import entries_of, handed_back, update_of
from loopscope.runtime.recording.watching import Watch, Watcher

_NAMELESS = "RunnableCallable"  # what the graph calls a lambda. In an async run, callbacks are told None


@dataclass
class TimedTask:
    namespace: str  # `node:task id`, after those of the enclosing tasks
    node: str
    started: float
    remaining_steps: int | None
    output: TaskOutput
    scope: Scope
    state: Any
    given: dict[Any, Any]  # its entries, before the node could change them
    watch: Watch | None
    choices: dict[str, list[str]] = field(default_factory=dict)


def task_namespace(name: str | None, tags: list[str] | None, metadata: dict[str, Any] | None) -> str | None:
    """The namespace of the task that a chain run is, or None if it is something inside a task."""
    if (
        metadata
        and name == metadata.get("langgraph_node")
        and any(t.startswith("graph:step:") for t in tags or ())
    ):
        return None if name == START else str(metadata["langgraph_checkpoint_ns"])
    return None


class Recorder(CallRecorder):
    """It also owns the tasks of the stream while they run, and reports each when it ends."""

    def __init__(
        self, emit: Callable[[StreamEvent], None], watcher: Watcher | None = None, items: Items | None = None
    ) -> None:
        super().__init__(emit, items)
        self._watcher = watcher
        self.tasks: dict[UUID, TimedTask] = {}
        self._output = StreamOutput(emit)
        self._routers: dict[UUID, tuple[TimedTask, str]] = {}
        self._functions: dict[UUID, Scope] = {}  # calls of @task functions, which count as their node's work
        self._starts: dict[UUID, TaskOutput] = {}
        follow_work(CallRecorder)
        interrupts.listen()

    def restart(self, run_id: UUID) -> None:
        if task := self.tasks.get(run_id):
            task.started = time.time()

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        name, tags = details.get("name"), details.get("tags")
        if namespace := task_namespace(name, tags, details.get("metadata")):
            self._start_task(run_id, namespace, str(name), inputs, details["metadata"])
            return
        scope, metadata = scope_in_its_lane(), details.get("metadata") or {}
        if name == START == metadata.get("langgraph_node") and not (scope and scope.recorder is self):
            namespace = metadata["langgraph_checkpoint_ns"]  # the start's router may make calls, and print
            self._functions[run_id] = Scope(None, START, self, namespace, START)
            self._starts[run_id] = self._listen_to(namespace, START)
        elif scope and _is_a_task_function(name, metadata):
            self._functions[run_id] = scope.enter(_label(str(name), metadata))
        if (task := self.tasks.get(details["parent_run_id"])) and "seq:step:1" not in (tags or ()):
            router = str(name or _NAMELESS)  # the node itself is the task's first step
            self._routers[run_id] = (task, router)
            if task.watch:
                task.watch.router_begins(router, inputs)

    def _start_task(self, run_id: UUID, namespace: str, node: str, state: Any, metadata: Any) -> None:
        left = (
            state.get("remaining_steps")
            if isinstance(state, dict)
            else getattr(state, "remaining_steps", None)
        )
        scope = Scope(current_scope(), _label(node, metadata), self, namespace, node)
        scope.note_a_graph()
        output = self._listen_to(namespace, node)
        watch = self._watcher.watch(Namespace(namespace).task_id, state) if self._watcher else None
        given = state, dict(entries_of(state)), watch
        self.tasks[run_id] = TimedTask(
            namespace, node, time.time(), left if type(left) is int else None, output, scope, *given
        )

    def _listen_to(self, namespace: str, node: str) -> TaskOutput:
        taps.listen()
        return TaskOutput(self._output, namespace, node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if run_id in self._routers:
            task, name = self._routers.pop(run_id)
            task.choices[name] = _targets(outputs)
        self._finish_task(run_id, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._routers.pop(run_id, None)
        if isinstance(error, ParentCommand):
            self._finish_task(run_id, error.args[0], from_child=True)
        else:
            self._finish_task(run_id, None, error=error)

    def _finish_task(
        self, run_id: UUID, output: Any, *, from_child: bool = False, error: BaseException | None = None
    ) -> None:
        if scope := self._functions.pop(run_id, None):
            scope.ended = True
        if start := self._starts.pop(run_id, None):
            start.end()
        if task := self.tasks.pop(run_id, None):
            task.output.end()
            task.scope.ended = True
            parts = output if isinstance(output, list | tuple) else [output]
            routed = [
                part.goto if isinstance(part, Command) else part
                for part in parts
                if isinstance(part, Command | Send)
            ]
            goto = [target for goto in routed for target in _targets(goto)]
            task_id, seconds = Namespace(task.namespace).task_id, time.time() - task.started
            ended, asked = _ending(error), interrupts.interrupts_of(task.scope, error)
            routing = goto, from_child, task.choices, task.remaining_steps, ended
            record = TaskRecord(
                "", task_id, task.node, task.started, seconds, *routing, *_wrote(task, output), asked
            )
            if self._watcher and ended != "failed":  # a retry reads the same state
                self._watcher.forget(task_id)
            self._emit(Timed(task.namespace, record))


def _is_a_task_function(name: str | None, metadata: Any) -> bool:
    """The function itself, and not a chain inside it."""
    return name == metadata.get("langgraph_node") and is_call(metadata) and not is_error_handler(metadata)


def _label(node: str, metadata: Any) -> str:
    numbers = [part for part in metadata.get("langgraph_path", ()) if type(part) is int]
    return f"{node}{numbers or ''}"


def _wrote(task: TimedTask, output: Any) -> tuple[list[str], list[str], list[dict[str, Any]]]:
    update = update_of(output)
    return (
        [f"{key}" for key in update if key not in task.given],
        handed_back(update, task.given, is_the_state=update is entries_of(task.state)),
        task.watch.end(update) if task.watch else [],
    )


def _ending(error: BaseException | None) -> Ending:
    if error is None or isinstance(error, GraphInterrupt):
        return "" if error is None else "asked"
    return "unwound" if isinstance(error, GraphBubbleUp) else "failed"


def _targets(value: Any) -> list[str]:
    parts = value if isinstance(value, list | tuple) else [value]
    return [
        part.node if isinstance(part, Send) else str.__str__(part) if isinstance(part, str) else str(part)
        for part in parts
    ]
