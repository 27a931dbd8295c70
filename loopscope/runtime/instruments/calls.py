"""Records the calls of models and tools from LangChain's callbacks."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, GenerationChunk, LLMResult
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from loopscope.model.events import CallEnded, StreamEvent, Token
from loopscope.model.outcomes import STREAMED
from loopscope.model.spans import TOKEN_KINDS, Call, ModelSpan, Ref, ToolSpan, tokens_in
from loopscope.runtime.instruments.arguments import without_a_runtime
from loopscope.runtime.instruments.attempts import Attempts
from loopscope.runtime.instruments.requests import TOOL_OPTIONS, raised_of, request_of
from loopscope.runtime.instruments.scopes import Scope, scope_in_its_lane
from loopscope.runtime.instruments.spans import Spans
from loopscope.runtime.outside.callers import is_in_a_model_call
from loopscope.values.chunks import grouped, splits_a_secret
from loopscope.values.exact import is_data


@dataclass
class OpenCall:
    span: Call
    scope: Scope | None  # a tool has one of its own
    arguments: Collection[str] = ()  # the names of those that a tool's caller gave
    was_asked: bool = False  # for its outcome, in a served stream
    chunks: list[BaseMessage] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return self.span.task

    def so_far(self) -> Call:
        return self.span.changed(seconds=time.time() - self.span.started)


class CallRecorder(BaseCallbackHandler):
    """Owns the calls of one stream while they run."""

    run_inline = True

    def __init__(self, emit: Callable[[StreamEvent], None], spans: Spans) -> None:
        self.calls: dict[UUID, OpenCall] = {}
        self.spans = spans
        self.values = spans.values
        self.outcomes: Any = None  # of a served stream
        self.retriever_names: dict[UUID, str] = {}  # of those that run
        self.attempts = Attempts()
        self._emit = emit

    @cached_property
    def for_calls_alone(self) -> "CallRecorder":
        """Shares this one's calls. It is given to a model or tool that has other callbacks than its node."""
        other = _CallsAlone(self._emit, self.spans)
        other.calls, other.retriever_names = self.calls, self.retriever_names
        other.attempts = self.attempts
        return other

    def __deepcopy__(self, memo: Any) -> "CallRecorder":
        return self  # a node may copy its config

    def _begin(
        self, form: type[Call], name: str, run_id: UUID, scope: Scope | None, details: Any, **fields: Any
    ) -> Call:
        if scope and scope.recorder.calls is self.calls:
            fields["place"] = scope.place
        else:  # on a thread that was handed the config, and not the context
            metadata = details.get("metadata") or {}
            node = metadata.get("langgraph_node", "")
            fields |= {"task": metadata.get("langgraph_checkpoint_ns", ""), "node": node, "place": [node]}
        span = self.spans.begin(form, name, details.get("parent_run_id"), **fields)
        self.calls[run_id] = OpenCall(span, scope)
        return span

    def _fail(self, call: OpenCall, error: BaseException, streamed: BaseMessage | None = None) -> None:
        if isinstance(error, GraphBubbleUp):
            return self.spans.end_unwound(call.span)
        raised = raised_of(error)
        if streamed is not None:
            raised["fields"][STREAMED] = streamed
        return self.spans.end(call.span, error, raised=self.values.exact(raised))

    # Models

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **details: Any) -> None:
        metadata, params = details.get("metadata") or {}, details.get("invocation_params") or {}
        tools, values = params.get("tools") or params.get("functions"), self.values
        options = {name: value for name, value in params.items() if name not in TOOL_OPTIONS}
        schema = ((details.get("options") or {}).get("ls_structured_output_format") or {}).get("schema")
        is_in_a_model_call.set(partial(self.calls.__contains__, run_id))
        self._begin(
            ModelSpan,
            str(metadata.get("ls_model_name") or params.get("_type") or "model"),
            run_id,
            scope_in_its_lane(),
            details,
            nostream=TAG_NOSTREAM in (details.get("tags") or ()),
            provider=str(metadata.get("ls_provider") or ""),
            input=values.messages(messages[0]),
            tools=values.repeated("tools", tools) if tools else None,
            request=values.repeated("request", [serialized or {}, options], request_of),
            schema=values.repeated("schema", schema) if schema else None,
        )

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **details: Any) -> None:
        """A model that completes text. Its prompt is kept as one message."""
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **details)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **details: Any) -> None:
        chunk = getattr(details.get("chunk"), "message", None)
        if (call := self.calls.get(run_id)) and chunk is None and isinstance(token, str):
            chunk = AIMessageChunk(content=token)
        if call and chunk is not None:
            pieces = getattr(chunk, "tool_call_chunks", ())
            calls = "".join(
                (f"\n{piece['name']} " if piece["name"] else "") + (piece["args"] or "") for piece in pieces
            )
            call.chunks.append(chunk)
            self._emit(Token(str(run_id), call.span.node, chunk.text + calls))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if call := self._model_call_ended(run_id):
            generation = response.generations[0][0]
            self._replied(call, getattr(generation, "message", None) or AIMessage(generation.text))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if not (call := self._model_call_ended(run_id)):
            return
        partial = getattr(details.get("response"), "generations", None)
        first = partial[0][0] if partial and partial[0] else None
        reply = None if first is None else getattr(first, "message", None) or AIMessage(first.text)
        if isinstance(error, GeneratorExit) and reply is not None:  # the node stopped reading its stream
            call.span = call.span.changed(note="its caller stopped reading")
            self._replied(call, reply)
        else:  # anything but a chunk describes the error
            self._fail(
                call, error, reply if isinstance(first, ChatGenerationChunk | GenerationChunk) else None
            )

    def _replied(self, call: OpenCall, reply: BaseMessage) -> None:
        usage, said = getattr(reply, "usage_metadata", None) or {}, reply.response_metadata
        is_cached = usage.get("total_cost") == 0  # LangChain's cache adds this, and keeps the old counts
        self.spans.end(
            call.span,
            output=self.values.message(reply),
            tokens=dict.fromkeys(TOKEN_KINDS, 0) if is_cached or call.span.served else tokens_in(usage),
            answered_as=str(said.get("model_name") or said.get("model") or ""),
            served=is_cached or call.span.served,
            note="from LangChain's cache" if is_cached else call.span.note,
        )

    def _model_call_ended(self, run_id: UUID) -> OpenCall | None:
        call = self.calls.pop(run_id, None)
        if call and call.chunks:
            if not splits_a_secret(groups := grouped(call.chunks)):  # or else it is served as one chunk
                call.span = call.span.changed(chunks=self.values.exact(groups))
            self._emit(CallEnded(str(run_id)))
        return call

    # Tools

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **details: Any) -> None:
        name, call_id, given = serialized["name"], details.get("tool_call_id"), details.get("inputs")
        outer = scope_in_its_lane()
        scope = outer.enter(f"{name}({call_id or ''})") if outer else None
        given, note = without_a_runtime(given)
        arguments = self.values.exact(input_str if given is None else given)
        span = self._begin(
            ToolSpan, name, run_id, scope, details, call_id=call_id, input=arguments, note=note
        )
        self.spans.of_runs[run_id], self.calls[run_id].arguments = span.id, set(given or ())
        if scope:
            scope.tool, scope.run_id = (name, call_id), run_id
            scope.span = span.id if scope.recorder.spans is self.spans else scope.span

    def on_tool_end(self, output: Any, *, run_id: UUID, **details: Any) -> None:
        is_an_error = type(output) is ToolMessage and output.status == "error"
        if not (call := self._tool_call_ended(run_id, has_failed=is_an_error)):
            return
        if type(output) is ToolMessage:  # one that handles its own errors gives them back as its result
            status = "error" if is_an_error else "ok"
            if is_data(output.artifact):
                self.spans.end(call.span, output=self.values.message(output), status=status)
            else:
                self.spans.end(call.span, output=self._result(call, dict(output)), status=status)
        else:
            self.spans.end(call.span, output=self._result(call, {"returned": output}))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if not (call := self._tool_call_ended(run_id, has_failed=not isinstance(error, ParentCommand))):
            return
        if isinstance(error, GraphInterrupt) and error.args[0]:
            self.spans.end(call.span, error, asked=self.values.exact(error.args[0][0].value))
        elif isinstance(error, ParentCommand):
            self.spans.end(call.span, output=self._result(call, {"returned": error.args[0]}))
        else:
            self._fail(call, error)

    def _result(self, call: OpenCall, result: dict[str, Any]) -> Ref:
        return self.values.result(result, call.scope.note_unrecorded if call.scope else lambda what: None)

    def _tool_call_ended(self, run_id: UUID, *, has_failed: bool) -> OpenCall | None:
        self.spans.of_runs.pop(run_id, None)
        call = self.calls.pop(run_id, None)
        if call and not call.span.served:
            notes = self.attempts.ended(call.span, has_failed=has_failed), call.span.note
            call.span = call.span.changed(note="; ".join(filter(None, notes)))
        if call and (scope := call.scope):
            scope.end()
            if splits_a_secret([one["streamed"] for one in scope.effects if "streamed" in one]):
                scope.effects = [one for one in scope.effects if "streamed" not in one]
                scope.note_unrecorded("a secret in the events")
            effects = self.values.of_data(scope.effects) if scope.effects else None
            call.span = call.span.changed(ran_a_graph=scope.ran_a_graph, effects=effects)
        return call

    # Retrievers. Their spans are made by `outside.methods`, which is not told the names of their runs.

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **details: Any) -> None:
        self.retriever_names[run_id] = str(details.get("name") or "")

    def on_retriever_end(self, documents: Any, *, run_id: UUID, **details: Any) -> None:
        self.retriever_names.pop(run_id, None)

    def on_retriever_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        self.retriever_names.pop(run_id, None)


class _CallsAlone(CallRecorder):
    ignore_chain = True
