"""Pauses subgraphs, and keeps any task from starting once a run is being unwound.

Not pulling from a stream pauses the root graph only: a subgraph runs inside one of the root's tasks. It is
stopped by blocking in the callback that announces each of its own tasks.
"""

import logging
from typing import Any, Protocol
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp

from loopscope import internals
from loopscope.debugger.recorder import Recorder, task_namespace


class Abandoned(GraphBubbleUp):
    """Unwinds a run. LangGraph does not retry, catch or store an exception of this kind."""


class Keeper(Protocol):
    def unwind(self, namespace: str) -> None: ...
    def before_task(self, namespace: str, node: str) -> None: ...
    def after_task(self, namespace: str) -> None: ...
    def after_child(self, namespace: str, *, finished: bool) -> None: ...


class Gate(BaseCallbackHandler):
    raise_error = True
    run_inline = False  # under astream it must block a thread, not the event loop

    def __init__(self, keeper: Keeper, recorder: Recorder, thread_id: str, *, is_async: bool) -> None:
        self._keeper = keeper
        self._recorder = recorder
        self._thread_id = thread_id
        self._is_async = is_async
        self._tasks: dict[UUID, str] = {}
        self._children: dict[UUID, str] = {}

    @property
    def ignore_llm(self) -> bool:
        return self._is_async

    @property
    def ignore_chat_model(self) -> bool:
        return True

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        metadata = details.get("metadata") or {}
        namespace = task_namespace(details.get("name"), details.get("tags"), metadata)
        # A graph invoked with a thread id of its own is a separate run, and this stream hears nothing of it.
        if not namespace or metadata.get("thread_id") != self._thread_id:
            return
        if "|" in namespace and not (internals.is_call(metadata) or internals.is_error_handler(metadata)):
            self._children[details["parent_run_id"]] = namespace.rpartition("|")[0]
        self._keeper.before_task(namespace, details["name"])
        self._tasks[run_id] = namespace
        self._recorder.restart(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, finished=True)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._end(run_id, finished=False)

    def _end(self, run_id: UUID, *, finished: bool) -> None:
        if run_id in self._children:
            self._keeper.after_child(self._children.pop(run_id), finished=finished)
        if run_id in self._tasks:
            self._keeper.after_task(self._tasks.pop(run_id))

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        if call := self._recorder.calls.get(run_id):  # the one point at which a sync node can be stopped
            self._keeper.unwind(call.namespace)


# LangChain logs every exception from a callback as a warning, this deliberate one included.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: repr(Abandoned()) not in record.getMessage()
)
