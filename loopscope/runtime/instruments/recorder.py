"""Records tasks, routers and subgraphs from LangChain's callbacks."""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseRunManager
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Command, PregelExecutableTask, Send

from loopscope.compat.internals import is_call, is_error_handler
from loopscope.compat.node_cache import hear_of_cache_hits
from loopscope.compat.patches import ability
from loopscope.model.channels import START, is_state_key
from loopscope.model.events import StreamEvent
from loopscope.model.namespaces import Namespace
from loopscope.model.outcomes import STRAY_CALL
from loopscope.model.spans import NodeSpan, Span
from loopscope.runtime.instruments import arguments, effects, interrupts, middleware, taps
from loopscope.runtime.instruments.calls import CallRecorder
from loopscope.runtime.instruments.output import StreamOutput, TaskOutput
from loopscope.runtime.instruments.scopes import Scope, current_scope, scope_in_its_lane
from loopscope.runtime.instruments.spans import Inside, Spans
from loopscope.runtime.instruments.threads import follow_work
from loopscope.runtime.instruments.updates import entries_of, handed_back, update_of
from loopscope.runtime.instruments.values import StreamValues
from loopscope.runtime.instruments.watcher import Watch, Watcher
from loopscope.runtime.outside import hooks
from loopscope.runtime.outside.notebooks import Notebooks

_NAMELESS = "RunnableCallable"  # what the graph calls a lambda. In an async run, callbacks are told None


@dataclass
class OpenTask:
    span: NodeSpan
    output: TaskOutput
    scope: Scope
    state: Any
    given: dict[Any, Any]  # its entries, before the node could change them
    watch: Watch | None
    choices: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class _Chain:
    """Something that runs inside a task. It is known to be a graph only once a task of its own begins."""

    name: str
    given: Any
    parent: UUID | None
    started: float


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
    """It also owns the tasks of the stream while they run."""

    def __init__(
        self, emit: Callable[[StreamEvent], None], values: StreamValues, watcher: Watcher | None = None
    ) -> None:
        super().__init__(emit, Spans(emit, values))
        self._watcher = watcher
        self.tasks: dict[UUID, OpenTask] = {}
        self.notebooks = Notebooks(emit)
        self._output = StreamOutput(emit)
        self._chains: dict[UUID | None, _Chain] = {}
        self._others: dict[UUID, Span] = {}  # of subgraphs, and of the calls of @task functions
        self._routers: dict[UUID, tuple[OpenTask | None, str, Inside]] = {}
        self._scopes: dict[UUID, Scope] = {}  # of those calls, and of the graph's start
        self._starts: dict[UUID | None, TaskOutput | None] = {}
        follow_work(CallRecorder)
        for module in (arguments, effects, hooks, interrupts, middleware):
            module.listen()
        _listen_for_cache_hits()

    def restart(self, run_id: UUID) -> None:
        if task := self.tasks.get(run_id):
            task.span = task.span.changed(started=time.time())

    def note_a_stray_call(self) -> None:
        """It is not known which of the running tasks it was made for."""
        for task in list(self.tasks.values()):
            if notebook := task.scope.notebook:
                notebook.note_unrecorded(STRAY_CALL, task.scope.innermost_tool())

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        name, tags, parent = details.get("name"), details.get("tags"), details["parent_run_id"]
        metadata, of_runs = details.get("metadata") or {}, self.spans.of_runs
        namespace, is_a_start = (
            task_namespace(name, tags, metadata),
            name == START == metadata.get("langgraph_node"),
        )
        if (namespace or is_a_start) and not is_call(metadata):
            self._note_a_graph(parent)
        if parent in of_runs:
            of_runs[run_id] = of_runs[parent]
        if namespace:
            self._start_task(run_id, parent, namespace, str(name), inputs, metadata)
            return
        scope = current_scope() if is_a_start else scope_in_its_lane()
        if is_a_start:
            self._start_graph(run_id, metadata["langgraph_checkpoint_ns"], scope)
        elif scope and _is_a_task_function(name, metadata):
            inner = self._scopes[run_id] = scope.enter(_label(str(name), metadata))
            span = self.spans.begin(Span, str(name), parent, kind="node", input=self.values.shown(inputs))
            self._others[run_id], of_runs[run_id], inner.span = span, span.id, span.id
        elif (parent in self.tasks or parent in self._starts) and "seq:step:1" not in (tags or ()):
            self._start_router(run_id, parent, str(name or _NAMELESS), inputs)  # the node is the first step
        elif scope or parent in of_runs:
            self._chains[run_id] = _Chain(str(name), inputs, parent, time.time())

    def _note_a_graph(self, run_id: UUID) -> None:
        if chain := self._chains.pop(run_id, None):
            known = {"kind": "graph", "started": chain.started, "input": self.values.shown(chain.given)}
            span = self._others[run_id] = self.spans.begin(Span, chain.name, chain.parent, **known)
            self.spans.of_runs[run_id] = span.id

    def _start_graph(self, run_id: UUID, namespace: str, scope: Scope | None) -> None:
        """The start's router may make calls, and print. In a subgraph, that is the outer task's work."""
        self._starts[run_id] = None
        if not (scope and scope.recorder is self):
            self.notebooks.begin_task(own := Scope(None, START, self, namespace, START))
            self._scopes[run_id] = own
            self._starts[run_id] = self._listen_to(namespace, START)

    def _start_router(self, run_id: UUID, parent: UUID, name: str, state: Any) -> None:
        task = self.tasks.get(parent)
        inside = self.spans.enter("router", "(lambda)" if name == _NAMELESS else name, state, parent)
        self._routers[run_id] = task, name, inside
        if task and task.watch:
            task.watch.router_begins(name, state)

    def _start_task(
        self, run_id: UUID, parent: UUID, namespace: str, node: str, state: Any, metadata: Any
    ) -> None:
        given = dict(entries_of(state))
        left = given.get("remaining_steps")
        known = {"task": namespace, "node": node, "remaining_steps": left if type(left) is int else None}
        span = self.spans.begin(NodeSpan, node, parent, input=self.values.shown(state), **known)
        scope = Scope(current_scope(), _label(node, metadata), self, namespace, node)
        scope.note_a_graph()
        self.notebooks.begin_task(scope)
        scope.span = self.spans.of_runs[run_id] = span.id
        watch = self._watcher.watch(Namespace(namespace).task_id, state) if self._watcher else None
        self.tasks[run_id] = OpenTask(span, self._listen_to(namespace, node), scope, state, given, watch)

    def note_a_cache_hit(self, graph_run: UUID, task: PregelExecutableTask) -> None:
        self._note_a_graph(graph_run)
        place = {"task": task.config["metadata"]["langgraph_checkpoint_ns"], "node": task.name}
        given = self.values.shown(task.input)
        span = self.spans.begin(Span, task.name, graph_run, kind="node", input=given, **place)
        writes = [write for write in task.writes if is_state_key(write[0])]
        self.spans.end(
            span, output=self.values.shown(dict(writes)), served=True, note="from the graph's cache"
        )

    def _listen_to(self, namespace: str, node: str) -> TaskOutput:
        taps.listen()
        return TaskOutput(self._output, namespace, node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, outputs, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, error.args[0] if isinstance(error, ParentCommand) else None, error)

    def _end(self, run_id: UUID, output: Any, error: BaseException | None) -> None:
        self.spans.of_runs.pop(run_id, None)
        if self._chains.pop(run_id, None):
            return
        if scope := self._scopes.pop(run_id, None):
            scope.end()
        if start := self._starts.pop(run_id, None):
            start.end()
        if task := self.tasks.pop(run_id, None):
            self._end_task(task, output, error)
        elif span := self._others.pop(run_id, None):
            self.spans.end(span, error, output=self._shown(output, error))
        elif run_id in self._routers:
            (task, name, inside), targets = self._routers.pop(run_id), [] if error else _targets(output)
            if task and not error:
                task.choices[name] = targets
            self.spans.leave(inside, output, error, note=", ".join(targets))

    def _shown(self, output: Any, error: BaseException | None) -> str | None:
        return None if error and output is None else self.values.shown(output)

    def _end_task(self, task: OpenTask, output: Any, error: BaseException | None) -> None:
        if isinstance(error, asyncio.CancelledError):
            task.scope.cancelled_on = threading.get_ident()
        task.output.end()
        task.scope.end()
        self.attempts.task_ended(task.span.task, has_failed=not isinstance(error, GraphBubbleUp | None))
        from_child, update = isinstance(error, ParentCommand), update_of(output)
        parts = output if isinstance(output, list | tuple) else [output]
        routed = [
            one.goto if isinstance(one, Command) else one for one in parts if isinstance(one, Command | Send)
        ]
        self.spans.end(
            task.span,
            error,
            output=self._shown(_question_in(error) or output, error),
            goto=[target for goto in routed for target in _targets(goto)],
            from_child=from_child,
            choices=task.choices,
            new_keys=[f"{key}" for key in update if key not in task.given],
            handed_back=handed_back(update, task.given, is_the_state=update is entries_of(task.state)),
            changes=task.watch.end(update) if task.watch else [],
            interrupts=interrupts.interrupts_of(task.scope, None if from_child else error),
        )
        if self._watcher and (
            error is None or isinstance(error, GraphBubbleUp)
        ):  # a retry reads the same state
            self._watcher.forget(task.span.task_id)


@cache
def _listen_for_cache_hits() -> None:
    def hear(run: BaseRunManager, task: PregelExecutableTask) -> None:
        for handler in run.inheritable_handlers:
            if isinstance(handler, Recorder):
                handler.note_a_cache_hit(run.run_id, task)

    with ability("A node that the graph's cache answers gets no span."):
        hear_of_cache_hits(hear)


def _is_a_task_function(name: str | None, metadata: Any) -> bool:
    """The function itself, and not a chain inside it."""
    return name == metadata.get("langgraph_node") and is_call(metadata) and not is_error_handler(metadata)


def _question_in(error: BaseException | None) -> dict[str, Any] | None:
    asked = error.args[0] if isinstance(error, GraphInterrupt) else ()
    return {"question": asked[0].value} if asked else None


def _label(node: str, metadata: Any) -> str:
    numbers = [part for part in metadata.get("langgraph_path", ()) if type(part) is int]
    return f"{node}{numbers or ''}"


def _targets(value: Any) -> list[str]:
    parts = value if isinstance(value, list | tuple) else [value]
    return [
        part.node if isinstance(part, Send) else str.__str__(part) if isinstance(part, str) else str(part)
        for part in parts
    ]
