"""Records timings, routing, output and model calls from LangChain's callbacks."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command, Send

from loopscope.records.channels import START
from loopscope.records.errors import summary_of
from loopscope.records.events import CallEnded, Item, StreamEvent, Timed, Token
from loopscope.records.journal import ModelCall, TaskRecord
from loopscope.records.namespaces import Namespace
from loopscope.records.ranges import pack
from loopscope.runtime.recording import taps
from loopscope.runtime.recording.messages import MessageCache, copied
from loopscope.runtime.recording.output import StreamOutput, TaskOutput
from loopscope.values.exact import to_text
from loopscope.values.redaction import redact


@dataclass
class TimedTask:
    namespace: str  # `node:task id`, after those of the enclosing tasks
    node: str
    started: float
    remaining_steps: int | None
    output: TaskOutput
    choices: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class TimedCall:
    namespace: str
    node: str
    started: float
    details: dict[str, Any]


def task_namespace(name: str | None, tags: list[str] | None, metadata: dict[str, Any] | None) -> str | None:
    """The namespace of the task that a chain run is, or None if it is something inside a task."""
    if (
        metadata
        and name == metadata.get("langgraph_node")
        and any(t.startswith("graph:step:") for t in tags or ())
    ):
        return None if name == START else str(metadata["langgraph_checkpoint_ns"])
    return None


class Recorder(BaseCallbackHandler):
    """Owns the tasks and model calls of one stream while they run, and reports each when it ends."""

    run_inline = True

    def __init__(self, emit: Callable[[StreamEvent], None]) -> None:
        self.tasks: dict[UUID, TimedTask] = {}
        self.calls: dict[UUID, TimedCall] = {}
        self._output = StreamOutput(emit)
        self._emit = emit
        self._lock = threading.Lock()
        self._routers: dict[UUID, tuple[TimedTask, str]] = {}
        self._items: dict[str, int] = {}
        self.messages = MessageCache()
        self._tools: tuple[Any, int] | None = None  # the last set, which most calls repeat

    def restart(self, run_id: UUID) -> None:
        if task := self.tasks.get(run_id):
            task.started = time.time()

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        name, tags = details.get("name"), details.get("tags")
        if namespace := task_namespace(name, tags, details.get("metadata")):
            left = (
                inputs.get("remaining_steps")
                if isinstance(inputs, dict)
                else getattr(inputs, "remaining_steps", None)
            )
            taps.listen()
            output = TaskOutput(self._output, namespace, str(name))
            self.tasks[run_id] = TimedTask(
                namespace, str(name), time.time(), left if type(left) is int else None, output
            )
        elif (task := self.tasks.get(details["parent_run_id"])) and "seq:step:1" not in (tags or ()):
            self._routers[run_id] = (task, str(name))  # the node itself is the task's first step

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if run_id in self._routers:
            task, name = self._routers.pop(run_id)
            task.choices[name] = _targets(outputs)
        self._finish_task(run_id, outputs, from_child=False)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self._routers.pop(run_id, None)
        command = error.args[0] if isinstance(error, ParentCommand) else None
        self._finish_task(run_id, command, from_child=command is not None)

    def _finish_task(self, run_id: UUID, output: Any, *, from_child: bool) -> None:
        if task := self.tasks.pop(run_id, None):
            task.output.end()
            parts = output if isinstance(output, list | tuple) else [output]
            routed = [
                part.goto if isinstance(part, Command) else part
                for part in parts
                if isinstance(part, Command | Send)
            ]
            self._finish(
                task,
                TaskRecord,
                task_id=Namespace(task.namespace).task_id,
                goto=[target for goto in routed for target in _targets(goto)],
                from_child=from_child,
                choices=task.choices,
                remaining_steps=task.remaining_steps,
            )

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **details: Any) -> None:
        metadata, params = details.get("metadata") or {}, details.get("invocation_params") or {}
        tools = params.get("tools") or params.get("functions")
        known = {
            "model": str(metadata.get("ls_model_name") or params.get("_type") or "model"),
            "input": pack(self.messages.get_all(messages[0], self._message_item)),
            "tools": self._tools_item(tools) if tools else None,
        }
        namespace, node = metadata.get("langgraph_checkpoint_ns", ""), metadata.get("langgraph_node", "")
        self.calls[run_id] = TimedCall(namespace, node, time.time(), known)

    def _message_item(self, message: BaseMessage) -> int:
        return self._item({**vars(message), **(message.model_extra or {})})

    def _tools_item(self, tools: Any) -> int:
        last = self._tools
        if last is None or last[0] != tools:
            last = self._tools = copied(tools), self._item(tools)
        return last[1]

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        chunk = getattr(details.get("chunk"), "message", None)
        if (call := self.calls.get(run_id)) and chunk is not None:
            pieces = getattr(chunk, "tool_call_chunks", ())
            calls = "".join(
                (f"\n{piece['name']} " if piece["name"] else "") + (piece["args"] or "") for piece in pieces
            )
            self._emit(Token(str(run_id), call.node, chunk.text + calls))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if call := self._end_call(run_id):
            reply = getattr(response.generations[0][0], "message", None)
            usage = getattr(reply, "usage_metadata", None) or {}
            self._finish(
                call,
                ModelCall,
                **call.details,
                reply=None if reply is None else self.messages.get(reply, self._message_item),
                input_tokens=usage.get("input_tokens"),
                output_tokens=usage.get("output_tokens"),
            )

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if (call := self._end_call(run_id)) and not isinstance(error, GraphBubbleUp):
            self._finish(call, ModelCall, **call.details, error=redact(summary_of(error)))

    def _end_call(self, run_id: UUID) -> TimedCall | None:
        self._emit(CallEnded(str(run_id)))
        return self.calls.pop(run_id, None)

    def _finish(self, work: TimedTask | TimedCall, kind: Any, **fields: Any) -> None:
        timing = {"node": work.node, "started": work.started, "seconds": time.time() - work.started}
        self._emit(Timed(work.namespace, kind("", **timing, **fields)))

    def _item(self, value: Any) -> int:
        """The number of a message or a set of tools. Each distinct one is sent once."""
        body = to_text(value)
        with self._lock:
            if body not in self._items:
                self._items[body] = len(self._items)
                self._emit(Item(self._items[body], body))
            return self._items[body]


def _targets(value: Any) -> list[str]:
    parts = value if isinstance(value, list | tuple) else [value]
    return [
        part.node if isinstance(part, Send) else str.__str__(part) if isinstance(part, str) else str(part)
        for part in parts
    ]
