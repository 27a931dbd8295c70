"""Pauses subgraphs, and keeps any task from starting once a run is being unwound.

Not pulling from a stream pauses the root graph only: a subgraph runs inside one of the root's tasks. It is
stopped by blocking in the callback that announces each of its own tasks.
"""

import logging
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp

from loopscope.compat import internals
from loopscope.model.events import Spot
from loopscope.model.namespaces import Namespace
from loopscope.runtime.instruments.recorder import Recorder, task_namespace


class Abandoned(GraphBubbleUp):
    """Unwinds a run. LangGraph does not retry, catch or store an exception of this kind."""


class Keeper(Protocol):
    def has_step(self, namespace: str) -> bool: ...
    def is_redirected(self, namespace: str, call_id: str | None, tool: str) -> bool: ...
    def before_task(self, namespace: str, node: str) -> None: ...
    def after_task(self, namespace: str) -> None: ...
    def after_child(self, last_task: str, *, finished: bool) -> None: ...
    def guard(self, namespace: str, spot: Spot) -> None: ...
    def unwind(self, namespace: str) -> None: ...


@dataclass(frozen=True)
class _Within:
    """The node that something runs in."""

    namespace: str  # of the innermost task of this run
    path: tuple[str, ...]  # down to the node itself
    stepless: bool  # an error handler, or a node of a subgraph that stores no steps in this run


class Gate(BaseCallbackHandler):
    raise_error = True
    run_inline = False  # under astream it must block a thread, not the event loop

    def __init__(self, keeper: Keeper, recorder: Recorder, thread_id: str, *, is_async: bool) -> None:
        self._keeper = keeper
        self._recorder = recorder
        self._thread_id = thread_id
        self._is_async = is_async
        self._within: dict[UUID, _Within | None] = {}
        self._tasks: dict[UUID, str] = {}
        self._stepless: set[UUID] = set()
        self._children: dict[UUID, str] = {}

    @property
    def ignore_llm(self) -> bool:
        return self._is_async

    @property
    def ignore_chat_model(self) -> bool:
        return True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        metadata, node = details.get("metadata") or {}, details.get("name", "")
        outer = self._within[run_id] = self._within.get(details["parent_run_id"])
        if not (namespace := task_namespace(node, details.get("tags"), metadata)):
            return
        # A graph invoked with a thread id of its own is a separate run, with namespaces of its own.
        is_ours = metadata.get("thread_id") == self._thread_id
        if is_ours and self._keeper.has_step(namespace):
            self._within[run_id] = _Within(namespace, Namespace(namespace).path, stepless=False)
            if Namespace(namespace).parent:
                self._children[details["parent_run_id"]] = namespace
        elif not internals.is_call(metadata) or internals.is_error_handler(metadata):
            path, host = outer.path if outer else (), outer.namespace if outer and not is_ours else namespace
            self._keeper.guard(host, Spot("before", node, path))
            self._within[run_id] = _Within(host, (*path, node), stepless=True)
            self._stepless.add(run_id)
        if is_ours:
            self._keeper.before_task(namespace, node)
            self._tasks[run_id] = namespace
        self._recorder.restart(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, finished=True)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, finished=False)

    def _end(self, run_id: UUID, *, finished: bool) -> None:
        within = self._within.pop(run_id, None)
        if run_id in self._children:
            self._keeper.after_child(self._children.pop(run_id), finished=finished)
        if run_id in self._tasks:
            self._keeper.after_task(self._tasks.pop(run_id))
        if run_id in self._stepless:
            self._stepless.remove(run_id)
            if within and finished:
                self._keeper.guard(within.namespace, Spot("after", within.path[-1], within.path[:-1]))

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        within = self._within[run_id] = self._within.get(details["parent_run_id"])
        tool, call_id = serialized["name"], details.get("tool_call_id")
        if within and (within.stepless or self._keeper.is_redirected(within.namespace, call_id, tool)):
            self._keeper.guard(within.namespace, Spot("tool", tool))

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        self._within.pop(run_id, None)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        if call := self._recorder.calls.get(run_id):  # the one point at which a sync node can be stopped
            self._keeper.unwind(call.namespace)


# LangChain logs every exception from a callback as a warning, this deliberate one included. So does asyncio,
# if the callback's task was cancelled while it waited.
for _name in ("langchain_core.callbacks.manager", "asyncio"):
    logging.getLogger(_name).addFilter(lambda record: repr(Abandoned()) not in record.getMessage())
