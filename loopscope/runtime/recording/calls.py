"""Records model calls and tool calls from LangChain's callbacks."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, GenerationChunk, LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from loopscope.records.errors import summary_of
from loopscope.records.events import CallEnded, StreamEvent, Timed, Token
from loopscope.records.journal import Call, ModelCall, ToolCall
from loopscope.records.serving import STREAMED
from loopscope.runtime.recording.items import Items
from loopscope.runtime.recording.requests import TOOL_OPTIONS, raised_of, request_of
from loopscope.runtime.recording.scopes import Scope, scope_in_its_lane
from loopscope.values.results import result_data


@dataclass
class OpenCall:
    kind: Any  # ModelCall or ToolCall
    namespace: str
    node: str
    started: float
    details: dict[str, Any]
    scope: Scope | None  # a tool has one of its own
    was_asked: bool = False  # for its outcome, in a served stream
    has_streamed: bool = False

    def record(self, **outcome: Any) -> Call:
        timing = {"started": self.started, "seconds": time.time() - self.started}
        record: Call = self.kind("", self.node, task=self.namespace, **timing, **self.details, **outcome)
        return record


class CallRecorder(BaseCallbackHandler):
    """Owns the calls of one stream while they run, and reports each when it ends."""

    run_inline = True

    def __init__(self, emit: Callable[[StreamEvent], None], items: Items | None = None) -> None:
        self.calls: dict[UUID, OpenCall] = {}
        self.items = items or Items(emit)
        self._emit = emit

    @cached_property
    def for_calls_alone(self) -> "CallRecorder":
        """Shares this one's calls. It is given to a model or tool that has other callbacks than its node."""
        other = _CallsAlone(self._emit, self.items)
        other.calls = self.calls
        return other

    def __deepcopy__(self, memo: Any) -> "CallRecorder":
        return self  # a node may copy its config

    def _begin(self, kind: Any, run_id: UUID, scope: Scope | None, metadata: Any, **details: Any) -> OpenCall:
        if scope and scope.recorder.calls is self.calls:
            namespace, node, place = scope.task, scope.node, scope.place
        else:  # on a thread that was handed the config, and not the context
            namespace, node = metadata.get("langgraph_checkpoint_ns", ""), metadata.get("langgraph_node", "")
            place = [node]
        call = self.calls[run_id] = OpenCall(
            kind, namespace, node, time.time(), {**details, "place": place}, scope
        )
        return call

    def _end(self, call: OpenCall, **outcome: Any) -> None:
        self._emit(Timed(call.namespace, call.record(**outcome)))

    def _failure(self, error: BaseException, streamed: BaseMessage | None = None) -> dict[str, Any]:
        raised = raised_of(error)
        if streamed is not None:
            raised["fields"][STREAMED] = streamed
        return {"error": summary_of(error), "raised": self.items.of(raised)}

    # Models

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **details: Any) -> None:
        metadata, params = details.get("metadata") or {}, details.get("invocation_params") or {}
        tools = params.get("tools") or params.get("functions")
        options = {name: value for name, value in params.items() if name not in TOOL_OPTIONS}
        schema = ((details.get("options") or {}).get("ls_structured_output_format") or {}).get("schema")
        self._begin(
            ModelCall,
            run_id,
            scope_in_its_lane(),
            metadata,
            model=str(metadata.get("ls_model_name") or params.get("_type") or "model"),
            input=self.items.of_messages(messages[0]),
            tools=self.items.of_repeated("tools", tools) if tools else None,
            request=self.items.of_repeated("request", [serialized or {}, options], request_of),
            schema=self.items.of_repeated("schema", schema) if schema else None,
        )

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any) -> None:
        """A model that completes text. Its prompt is kept as one message."""
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **details)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        chunk = getattr(details.get("chunk"), "message", None)
        if (call := self.calls.get(run_id)) and chunk is not None:
            pieces = getattr(chunk, "tool_call_chunks", ())
            calls = "".join(
                (f"\n{piece['name']} " if piece["name"] else "") + (piece["args"] or "") for piece in pieces
            )
            call.has_streamed = True
            self._emit(Token(str(run_id), call.node, chunk.text + calls))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if call := self._model_call_ended(run_id):
            generation = response.generations[0][0]
            reply = getattr(generation, "message", None) or AIMessage(generation.text)
            usage = getattr(reply, "usage_metadata", None) or {}
            tokens = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
            self._end(call, reply=self.items.of_message(reply), **tokens)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if not (call := self._model_call_ended(run_id)) or isinstance(error, GraphBubbleUp):
            return
        partial = getattr(details.get("response"), "generations", None)
        first = partial[0][0] if partial and partial[0] else None
        reply = None if first is None else getattr(first, "message", None) or AIMessage(first.text)
        if isinstance(error, GeneratorExit) and reply is not None:  # the node stopped reading its stream
            self._end(call, reply=self.items.of_message(reply))
        elif isinstance(first, ChatGenerationChunk | GenerationChunk):  # anything else describes the error
            self._end(call, **self._failure(error, reply))
        else:
            self._end(call, **self._failure(error))

    def _model_call_ended(self, run_id: UUID) -> OpenCall | None:
        call = self.calls.pop(run_id, None)
        if call and call.has_streamed:
            self._emit(CallEnded(str(run_id)))
        return call

    # Tools

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        name, call_id, given = serialized["name"], details.get("tool_call_id"), details.get("inputs")
        outer = scope_in_its_lane()
        scope = outer.enter(f"{name}({call_id or ''})") if outer else None
        if scope:
            scope.tool = name, call_id
        known = {
            "tool": name,
            "call_id": call_id,
            "input": self.items.of(input_str if given is None else given),
        }
        self._begin(ToolCall, run_id, scope, details.get("metadata") or {}, **known)

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        if call := self._tool_call_ended(run_id):
            is_a_message = type(output) is ToolMessage
            self._end(call, result=self.items.of_message(output) if is_a_message else self._result(output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if not (call := self._tool_call_ended(run_id)):
            return
        if isinstance(error, GraphInterrupt) and error.args[0]:
            self._end(call, asked=self.items.of(error.args[0][0].value))
        elif isinstance(error, ParentCommand):
            self._end(call, result=self._result(error.args[0]))
        elif not isinstance(error, GraphBubbleUp):
            self._end(call, **self._failure(error))

    def _result(self, output: Any) -> int:
        return self.items.of(result_data(output))

    def _tool_call_ended(self, run_id: UUID) -> OpenCall | None:
        call = self.calls.pop(run_id, None)
        if call and call.scope:
            call.scope.ended, call.details["ran_a_graph"] = True, call.scope.ran_a_graph
        return call


class _CallsAlone(CallRecorder):
    ignore_chain = True
